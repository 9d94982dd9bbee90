"""Adapt a pipeline to a domain, and keep the result only if it is better."""

import json
import logging
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pyannote.audio import Model

from pyannote_birelnet import identity
from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.api.adapt_candidates import (
    FINE_TUNED,
    HALF_FINE_TUNED,
    STARTING_PIPELINE,
    AdaptationResult,
    Objectives,
    choose_candidate,
    generate_candidates,
)
from pyannote_birelnet.api.run_directory import RunDirectory, is_global_zero, open_run
from pyannote_birelnet.api.run_identity import (
    DatasetDigests,
    describe_networks,
    read_inherited_audio,
)
from pyannote_birelnet.data.dataset import Dataset, DatasetLike, complete_split, open_datasets
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import write_text
from pyannote_birelnet.inference.plda import StoredPLDA
from pyannote_birelnet.migrations import runs as released_runs
from pyannote_birelnet.migrations.fingerprints import compute_released_fingerprint
from pyannote_birelnet.models.checkpoint import average_models, copy_model, load_model
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.directory import PipelineLike, as_pipeline
from pyannote_birelnet.training.budget import TimeBudget
from pyannote_birelnet.training.data import TrainingData
from pyannote_birelnet.training.plda import MIN_ADAPTATION_SPEAKERS, adapt_plda, embed_labelled
from pyannote_birelnet.training.recipe import Recipe, load_recipe
from pyannote_birelnet.training.stages import StageRunner
from pyannote_birelnet.tuning.objective import Objective

logger = logging.getLogger(__name__)

MIN_RECORDINGS_FOR_DEV = 12  # with fewer, a dev split would leave too little to train on
# Ratios of the remaining time budget.
NETWORK_TIME_RATIO = 0.06  # for each pass of the networks over one split
SEARCH_TIME_RATIO = 0.02  # for each hyperparameter search
SAVE_SECONDS = 5.0


@dataclass(frozen=True)
class _Baseline:
    """What is computed from the starting pipeline before fine-tuning."""

    objectives: Objectives
    has_dev: bool
    adapted_plda: StoredPLDA | None
    search_timeout: float | None
    reserved_seconds: float  # the estimated duration of everything after fine-tuning


def adapt(
    dataset: DatasetLike,
    output: str | Path,
    pipeline: PipelineLike = None,
    minutes: float | None = None,
    recipe: str | Path | Mapping[str, Any] = "adapt",
    overrides: Mapping[str, Any] | None = None,
    channel: int | None = None,
    database: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = False,
    pipeline_directory: str | Path | None = None,
) -> AdaptationResult | None:
    """Fine-tune, adapt the PLDA, tune, and write the best pipeline to `output`.

    `pipeline` is not modified. Training runs on its device, unless the recipe sets
    `machine.accelerator`. The other arguments are those of `train` and `tune`. The result is
    None in all but the first process of a distributed run.
    """
    budget = TimeBudget(minutes)
    config = load_recipe(recipe, overrides)
    datasets = _split_datasets(open_datasets(dataset, channel, database), config.seed)
    start = as_pipeline(pipeline).copy()
    config = _match_recipe_to_pipeline(config, start)
    digests = DatasetDigests(datasets)
    seen_audio = read_inherited_audio(pipeline, pipeline_directory)
    seen_audio |= digests.get_audio_digests({"train", "dev"})
    run_id, released_run_id, released_default_id = _identify_run(config, digests, start)

    with open_run(output, run_id, [released_run_id, released_default_id], overwrite) as run:
        data = TrainingData(datasets, [], cache=run.audio_directory)
        data.validate(progress)
        baseline = None
        if is_global_zero():
            baseline = _compute_baseline(start, data, config, budget, progress)
        reserve = baseline.reserved_seconds if baseline else 0.0
        runner = StageRunner(config, data, run.path, budget, reserve, ("segmentation",))
        # A run from the default pipeline of release 0.1.0 continues with that pipeline's model.
        has_other_start = released_run_id != run.stored_run_id == released_default_id
        initial_model = _load_resumed_model(run) if has_other_start else None
        model = runner.train_segmentation(initial_model or copy_model(start.segmentation_model))
        if baseline is None:
            return None

        models = {FINE_TUNED: model}
        if initial_model is None:
            models = {HALF_FINE_TUNED: average_models(start.segmentation_model, model), **models}
        result = _compare_models(baseline, models, config, progress)
        if not baseline.has_dev:  # the test recordings chose the candidate
            seen_audio |= digests.get_audio_digests({"test"})
        _write_result(run, result)
        run.finish(result.pipeline, seen_audio)
    return result


def _split_datasets(datasets: list[Dataset], seed: int) -> list[Dataset]:
    """Add the test split, and the dev split if there are enough recordings."""
    split_datasets = []
    for dataset in datasets:
        count = sum(recording.split in (None, "train") for recording in dataset.recordings)
        ratios = {"test": 0.2, "dev": 0.2} if count >= MIN_RECORDINGS_FOR_DEV else {"test": 0.25}
        split_datasets.append(complete_split(dataset, ratios, seed))
    for split in ("train", "test"):
        if not any(dataset.subset(split) for dataset in split_datasets):
            raise BirelnetError(
                f"adapt needs two recordings or more, to train on and to test on; the {split} "
                "split is empty"
            )
    return split_datasets


def _match_recipe_to_pipeline(config: Recipe, start: BasePipeline) -> Recipe:
    """Return the recipe with the chunk duration, output encoding and device of `start`."""
    if "segmentation" not in start.get_models():
        raise BirelnetError("this pipeline has no segmentation model to adapt; use `tune`")
    model = start.segmentation_model
    specifications = model.specifications
    changes = {
        "duration": specifications.duration,
        "max_speakers_per_chunk": len(specifications.classes),
        "encoding": "powerset" if specifications.powerset else "multilabel",
    }
    if specifications.powerset:
        changes["max_speakers_per_frame"] = specifications.powerset_max_classes
    if config.segmentation.pit == "last" and getattr(model, "self_conditioning", False):
        changes["pit"] = "continuous"
    machine = config.machine
    if machine.accelerator == "auto":
        machine = machine.model_copy(update={"accelerator": str(start.get_device())})
    segmentation = config.segmentation.model_copy(update=changes)
    return config.model_copy(update={"segmentation": segmentation, "machine": machine})


def _identify_run(
    config: Recipe, digests: DatasetDigests, start: BasePipeline
) -> tuple[str, str, str]:
    """Return the run's identifier, then release 0.1.0's from `start` and from its own default."""
    keys = {"seed", "segmentation"}
    networks = describe_networks(start)
    changed_keys = config.model_dump(mode="json", include=keys, exclude_defaults=True)
    set_keys = config.model_dump(include=keys, exclude_unset=True)
    fingerprint = compute_released_fingerprint(networks["options"], networks["models"])
    return (
        identity.identify_run("adapt", changed_keys | networks, digests.describe()),
        released_runs.compute_adapt_run_id(set_keys, digests.datasets, fingerprint),
        released_runs.compute_adapt_run_id(
            set_keys, digests.datasets, released_runs.RELEASED_BUNDLED_FINGERPRINT
        ),
    )


def _load_resumed_model(run: RunDirectory) -> Model | None:
    path = run.path / "segmentation" / "1" / "last.ckpt"
    return load_model(path) if path.is_file() else None


def _compute_baseline(
    start: BasePipeline, data: TrainingData, config: Recipe, budget: TimeBudget, progress: bool
) -> _Baseline:
    has_dev = any(dataset.subset("dev") for dataset in data.datasets)
    timeout = budget.get_remaining_seconds(NETWORK_TIME_RATIO)
    start_time = time.monotonic()
    tuning, test = (
        Objective(start, data.datasets, split, seconds=timeout, progress=progress)
        for split in ("dev" if has_dev else "train", "test")
    )
    network_seconds = time.monotonic() - start_time
    logger.info("DER before: %.1f on %d held-out recordings", test()["der"], len(test))

    plda = None
    training_recordings = (r for dataset in data.datasets for r in dataset.subset("train"))
    speaker_count = sum(len(list_speakers(r.turns)) for r in training_recordings)
    if isinstance(start.plda, StoredPLDA) and speaker_count >= MIN_ADAPTATION_SPEAKERS:
        conversations = data.iterate_conversations(config.segmentation.conditions, 0)
        excerpt_seconds = getattr(start, "excerpt_seconds", None)
        labelled = embed_labelled(start.embedding_model, conversations, excerpt_seconds, timeout)
        plda = adapt_plda(start.plda, *labelled)

    search_timeout = budget.get_remaining_seconds(SEARCH_TIME_RATIO)
    search_count = 3 if plda is None else 6
    # Two more segmentation models run on the same recordings; the rest is a safety margin.
    reserve = 2.5 * network_seconds + search_count * (search_timeout or 0.0) + SAVE_SECONDS
    return _Baseline(Objectives(tuning, test), has_dev, plda, search_timeout, reserve)


def _compare_models(
    baseline: _Baseline, models: Mapping[str, Model], config: Recipe, progress: bool
) -> AdaptationResult:
    options = baseline.adapted_plda, config, baseline.search_timeout
    candidates = list(generate_candidates(STARTING_PIPELINE, baseline.objectives, *options))
    for name, model in models.items():
        objectives = baseline.objectives.with_segmentation(model, progress)
        candidates += generate_candidates(name, objectives, *options)
    return choose_candidate(candidates, baseline.objectives, baseline.has_dev)


def _write_result(run: RunDirectory, result: AdaptationResult) -> None:
    """Write the figures, without the names of the recordings."""
    figures = {
        **asdict(result.change),
        "kept": result.kept,
        "candidates": result.candidates,
        "chosen_by": result.chosen_by,
    }
    write_text(run.path / "result.json", json.dumps(figures, indent=2))
