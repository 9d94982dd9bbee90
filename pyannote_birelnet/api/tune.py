"""Tune a pipeline's hyperparameters on labelled recordings."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import optuna

from pyannote_birelnet import identity
from pyannote_birelnet.api.run_directory import open_run
from pyannote_birelnet.api.run_identity import (
    DatasetDigests,
    describe_networks,
    read_inherited_audio,
)
from pyannote_birelnet.cache import get_cache_directory
from pyannote_birelnet.data.dataset import Dataset, DatasetLike, complete_split, open_datasets
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.migrations import fingerprints
from pyannote_birelnet.migrations import runs as released_runs
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.directory import PipelineLike, as_pipeline
from pyannote_birelnet.tuning.network_cache import CACHE_NAME
from pyannote_birelnet.tuning.objective import Objective, validate_collar
from pyannote_birelnet.tuning.search import search
from pyannote_birelnet.tuning.selection import Selection, keep_start
from pyannote_birelnet.tuning.significance import DERChange, compare_scores
from pyannote_birelnet.tuning.storage import open_storage


def tune(
    dataset: DatasetLike,
    output: str | Path | None = None,
    pipeline: PipelineLike = None,
    trials: int = 200,
    held_out: float = 0.3,
    collar: float = 0.0,
    seed: int = 0,
    storage: str | Path | None = None,
    cache: str | Path | None = None,
    channel: int | None = None,
    database: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = False,
    pipeline_directory: str | Path | None = None,
) -> optuna.Study:
    """Search the hyperparameters, and write the tuned pipeline to `output`.

    `pipeline` is not modified. Changes are kept as far as cross-validation supports them, and not
    at all if they raise the DER on the held-out recordings. The study's `user_attrs` has:

    - "settings": the hyperparameters that were kept.
    - "der": the DER before and after, on the "tuned" and on the "held_out" recordings.
    - "cross_validation": the same on the validation folds, or None for a single recording.
    - "rejected": the held-out DER of changes that were discarded because of it, or None.

    Args:
        trials: The total number of trials. Calling again with more extends the study.
        held_out: The ratio of recordings to hold out, if the dataset has no test split.
        storage: An Optuna database URL or a journal file. By default, a file in `output`.
        cache: A directory for the network outputs. With `output`, the default is the user's cache.
        pipeline_directory: The directory that an already loaded `pipeline` came from, which lists
            the audio that it was trained or tuned on.
    """
    _validate_arguments(trials, held_out, collar, seed)
    datasets = [
        _split_dataset(opened, held_out, seed)
        for opened in open_datasets(dataset, channel, database)
    ]
    start = as_pipeline(pipeline)
    start = start.with_hyperparameters(start.get_hyperparameters())  # accepts untuned defaults

    def run_study(storage: str | Path | None, cache: str | Path | None) -> optuna.Study:
        opened_storage = open_storage(storage)  # fails before the networks run
        tuning = Objective(start, datasets, "train", collar, cache, progress=progress)
        test = None
        if any(split_dataset.subset("test") for split_dataset in datasets):
            test = Objective(start, datasets, "test", collar, cache, progress=progress)
        study, selection = search(tuning, trials, seed, opened_storage, progress=progress)
        for key, value in _verify_selection(selection, tuning, test).items():
            study.set_user_attr(key, value)
        return study

    if output is None:
        return run_study(storage, cache)
    digests = DatasetDigests(datasets)
    seen_audio = read_inherited_audio(pipeline, pipeline_directory)
    seen_audio |= digests.get_audio_digests({"train"})
    run_id, released_run_id = _identify_run(start, digests, collar, seed)
    with open_run(output, run_id, [released_run_id], overwrite, extendable=True) as run:
        study = run_study(storage or run.journal_path, cache or get_cache_directory(CACHE_NAME))
        run.finish(start.with_hyperparameters(study.user_attrs["settings"]), seen_audio)
    return study


def _validate_arguments(trials: int, held_out: float, collar: float, seed: int) -> None:
    validate_collar(collar)
    if trials < 1:
        raise BirelnetError(f"trials must be at least 1, got {trials}")
    if not 0 <= held_out < 1:
        raise BirelnetError(f"held_out must be at least 0 and less than 1, got {held_out}")
    if seed < 0:
        raise BirelnetError(f"seed must be at least 0, got {seed}")


def _split_dataset(dataset: Dataset, held_out: float, seed: int) -> Dataset:
    """Label the recordings to tune on as "train": the dev split or, without one, all but test."""
    not_test = [recording for recording in dataset.recordings if recording.split != "test"]
    pool = [replace(recording, split="train") for recording in dataset.subset("dev") or not_test]
    if not pool:
        raise BirelnetError(f"{dataset.name} has only test recordings, and those are not tuned on")
    dataset = replace(dataset, recordings=pool + dataset.subset("test"))
    return complete_split(dataset, {"test": held_out}, seed) if held_out else dataset


def _identify_run(
    start: BasePipeline, digests: DatasetDigests, collar: float, seed: int
) -> tuple[str, str]:
    """Return the run's identifier, and the one that release 0.1.0 gave to it."""
    values = start.get_hyperparameters()
    networks = describe_networks(start)
    config = {"collar": float(collar), "seed": seed, "hyperparameters": values, **networks}
    released_run_id = released_runs.compute_tune_run_id(
        digests.datasets,
        fingerprints.compute_released_fingerprint(networks["options"], networks["models"]),
        fingerprints.get_released_hyperparameters(values),
        collar,
        seed,
    )
    return identity.identify_run("tune", config, digests.describe()), released_run_id


def _verify_selection(
    selection: Selection, tuning: Objective, test: Objective | None
) -> dict[str, Any]:
    """Return the study's `user_attrs`, reverting to the start if the held-out DER rises."""
    changes = {}
    rejected = None
    if test is not None:
        start_scores = test.score_recordings()
        tuned_scores = test.score_recordings(selection.hyperparameters)
        changes["held_out"] = compare_scores(test, start_scores, tuned_scores)
        if changes["held_out"].after > changes["held_out"].before:
            rejected = asdict(changes["held_out"])
            changes["held_out"] = compare_scores(test, start_scores, start_scores)
            selection = keep_start(tuning, tuning.score_recordings())
    changes = {"tuned": selection.in_sample, **changes}
    return {
        "der": {name: asdict(change) for name, change in changes.items()},
        "cross_validation": selection.cross_validated and asdict(selection.cross_validated),
        "rejected": rejected,
        "settings": selection.hyperparameters,
    }


def format_tuning_report(study: optuna.Study) -> str:
    """Describe the result of `tune` in a few lines."""
    attributes = study.user_attrs
    tuned = DERChange(**attributes["der"]["tuned"])
    lines = [
        ", ".join(f"{name} {value:.3g}" for name, value in attributes["settings"].items()),
        f"DER on {tuned.recordings} recordings tuned on: {tuned.before:.1f} before, "
        f"{tuned.after:.1f} after",
    ]
    if attributes["cross_validation"]:
        lines.append(f"DER by cross-validation: {DERChange(**attributes['cross_validation'])}")
    if "held_out" in attributes["der"]:
        held_out = DERChange(**attributes["der"]["held_out"])
        lines.append(f"DER on {held_out.recordings} held-out recordings: {held_out}")
    if attributes["rejected"]:
        lines.append(
            f"The selected changes raised the held-out DER to {attributes['rejected']['after']:.1f}"
            ", so the starting hyperparameters were kept."
        )
    elif tuned.before == tuned.after:
        lines.append("No change gave a reliable gain, so the starting hyperparameters were kept.")
    return "\n".join(lines)
