"""Score a grid or an Optuna study of hyperparameters, as a pandas DataFrame."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.trial import TrialState
from tqdm.auto import tqdm

from pyannote_birelnet.data.dataset import DatasetLike
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.hyperparameters import GROUPS, flatten_hyperparameters
from pyannote_birelnet.pipelines.directory import PipelineLike, as_pipeline
from pyannote_birelnet.tuning.objective import Objective

METRICS = (
    *("der", "missed", "false_alarm", "confusion", "jer", "speaker_count_error"),
    *("found_speakers", "reference_speakers", "speech_seconds"),
)
OVERALL = "overall"  # the `recording` of the rows that combine all recordings
MAX_GRID_SIZE = 100_000
DEFAULT_STUDY_TRIALS = 50


def sweep(
    dataset: "DatasetLike | Objective",
    grid: Mapping[str, Any] | optuna.Study,
    pipeline: PipelineLike = None,
    trials: int | None = None,
    hyperparameters: Sequence[str] | None = None,
    split: str | None = None,
    collar: float = 0.0,
    cache: str | Path | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Run the networks once, and score each combination of hyperparameters.

    Each trial has one row whose `recording` is "overall", then one row for each recording. The
    columns are `trial`, the swept hyperparameters, `is_start`, `recording` and `METRICS`. Trial 0
    is the pipeline's own values, and the only one with `is_start`.

    Args:
        dataset: A dataset, or an `Objective`, whose network outputs are then reused.
        grid: Lists of values under flat, dotted or nested keys; or an Optuna study, whose finished
            trials are scored.
        trials: For a study, the total that its sampler extends it to, minimizing the DER. By
            default an empty study gets 50 trials, and any other none.
        hyperparameters: For a study, the names that new trials vary. By default, all.
        pipeline, split, collar, cache: See `Objective`.
    """
    if isinstance(dataset, Objective):
        if (pipeline, split, collar, cache) != (None, None, 0.0, None):
            raise BirelnetError("an Objective has its own pipeline, split, collar and cache")
        pipeline = dataset.pipeline
    pipeline = as_pipeline(pipeline)
    start = pipeline.get_hyperparameters()
    if isinstance(grid, optuna.Study):
        if grid.directions != [optuna.study.StudyDirection.MINIMIZE]:
            raise BirelnetError('the study must have direction="minimize"')
        finished = grid.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        points = [flatten_hyperparameters(trial.params, start) for trial in finished]
        trials = (len(points) or DEFAULT_STUDY_TRIALS) if trials is None else trials
        new_trial_count = max(0, trials - len(points))
        names = list(flatten_hyperparameters(dict.fromkeys(hyperparameters or (), 1.0), start))
    elif trials is not None or hyperparameters is not None:
        raise BirelnetError("trials and hyperparameters apply to an Optuna study, not to a grid")
    else:
        points = _expand_grid(grid, start)
        new_trial_count = 0

    objective = dataset
    if not isinstance(objective, Objective):
        objective = Objective(pipeline, objective, split, collar, cache, progress=progress)
    results: Iterable[tuple[dict[str, float], Any]] = (
        (point, objective.score_recordings(point)) for point in [{}, *points]
    )
    if isinstance(grid, optuna.Study):
        results = itertools.chain(results, _extend_study(grid, objective, names, new_trial_count))
    total = 1 + len(points) + new_trial_count
    results = tqdm(results, "sweeping", total, disable=not progress, leave=False)
    return _build_table(objective, list(results))


def _expand_grid(grid: Mapping[str, Any], known: Mapping[str, float]) -> list[dict[str, float]]:
    """List all combinations. Early stages vary slowest, so that later ones reuse their results."""
    if not isinstance(grid, Mapping) or not grid:
        raise BirelnetError(f"grid must be a non-empty mapping or an Optuna study, got {grid!r}")
    axes: dict[str, list[float]] = {}
    for key, values in _flatten_keys(grid):
        if isinstance(values, Real | str) or not isinstance(values, Iterable):
            values = [values]
        for value in itertools.islice(values, MAX_GRID_SIZE + 1):
            for name, number in flatten_hyperparameters({key: value}, known).items():
                axes.setdefault(name, []).append(number)
        if key.rpartition(".")[2] not in axes:
            raise BirelnetError(f"grid has no values for {key}")
    size = math.prod(map(len, axes.values()))
    if size > MAX_GRID_SIZE:
        raise BirelnetError(f"grid has {size} combinations, and the limit is {MAX_GRID_SIZE}")
    order = [name for name in (*GROUPS["clustering"], *GROUPS["segmentation"]) if name in axes]
    combinations = itertools.product(*(dict.fromkeys(axes[name]) for name in order))
    return [{name: values[order.index(name)] for name in axes} for values in combinations]


def _flatten_keys(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, values in grid.items():
        if isinstance(values, Mapping):
            yield from _flatten_keys(values, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", values


def _extend_study(
    study: optuna.Study, objective: Objective, names: Sequence[str], trial_count: int
) -> Iterator[tuple[dict[str, float], Any]]:
    """Ask the study's sampler for `trial_count` points, and tell it their DER."""
    space = objective.pipeline.get_search_space()
    if frozen := set(names) - space.keys():
        raise BirelnetError(f"hyperparameters includes {min(frozen)}, which is frozen")
    declarations = [space[name] for name in names or space]
    for _ in range(trial_count):
        trial = study.ask()
        point = {
            d.name: trial.suggest_float(d.name, d.low, d.high, log=d.log) for d in declarations
        }
        scores = objective.score_recordings(point)
        study.tell(trial, objective.summarize_scores(scores)["der"])
        yield point, scores


def _build_table(
    objective: Objective, results: Sequence[tuple[dict[str, float], Any]]
) -> pd.DataFrame:
    start = objective.pipeline.get_hyperparameters()
    swept_names = dict.fromkeys(name for point, _ in results for name in point)
    recording_names = [OVERALL, *_name_recordings(objective)]
    rows = []
    for number, (point, scores) in enumerate(results):
        values = {name: point.get(name, start[name]) for name in swept_names}
        summaries = [objective.summarize_scores(scores), *(score.summary() for score in scores)]
        rows += [
            {"trial": number, **values, "is_start": number == 0, "recording": name}
            | {metric: summary[metric] for metric in METRICS}
            for name, summary in zip(recording_names, summaries, strict=True)
        ]
    return pd.DataFrame(rows)


def _name_recordings(objective: Objective) -> list[str]:
    """Return the recordings' names, prefixed by their dataset's if any would be ambiguous."""
    names = [cached.recording.name for cached in objective.recordings]
    if len({OVERALL, *names}) == len(names) + 1:
        return names
    datasets = objective.get_datasets()
    return [f"{datasets[c.dataset_index].name}/{c.recording.name}" for c in objective.recordings]
