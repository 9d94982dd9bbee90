"""Train a whole pipeline from a recipe."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyannote_birelnet import identity
from pyannote_birelnet.api.run_directory import RECIPE_NAME, RunDirectory, is_global_zero, open_run
from pyannote_birelnet.api.run_identity import DatasetDigests, describe_corpus
from pyannote_birelnet.api.train_recipe import (
    SYSTEMS,
    format_shareable_recipe,
    get_initial_hyperparameters,
    get_trained_model_names,
    load_pretrained_parts,
    validate_recipe,
)
from pyannote_birelnet.data.dataset import DatasetLike
from pyannote_birelnet.files import write_text
from pyannote_birelnet.inference.plda import StoredPLDA
from pyannote_birelnet.migrations import runs as released_runs
from pyannote_birelnet.nn.hardware import select_device
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.training.budget import TimeBudget
from pyannote_birelnet.training.data import TrainingData
from pyannote_birelnet.training.plda import embed_labelled, fit_plda
from pyannote_birelnet.training.recipe import Recipe, load_recipe
from pyannote_birelnet.training.stages import StageRunner
from pyannote_birelnet.tuning.objective import Objective
from pyannote_birelnet.tuning.search import search

logger = logging.getLogger(__name__)

# Ratios of the remaining time budget.
RESERVED_TIME_RATIO = 0.2  # for everything after training
PLDA_TIME_RATIO = 0.3
NETWORK_TIME_RATIO = 0.35  # for each pass of the networks over one split
SEARCH_TIME_RATIO = 0.8


@dataclass(frozen=True)
class TrainingResult:
    pipeline: BasePipeline
    der: dict[str, float]  # on the "dev" and "test" splits that exist


def train(
    dataset: DatasetLike,
    output: str | Path,
    recipe: str | Path | Mapping[str, Any] = "paper",
    overrides: Mapping[str, Any] | None = None,
    minutes: float | None = None,
    only: str | None = None,
    cache: str | Path | None = None,
    channel: int | None = None,
    database: str | Path | None = None,
    speaker_depth: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> TrainingResult | None:
    """Train the models, fit a PLDA if there is none, tune, and write a pipeline to `output`.

    The same call resumes an interrupted run. The result is None with `only`, and in all but the
    first process of a distributed run.

    Args:
        dataset: Labelled datasets, directories with speech/ to simulate from, or both.
        overrides: Changes to the recipe, such as {"segmentation.stages.0.epochs": 5}.
        minutes: A time budget for the whole call, which shortens the schedules to fit.
        only: Trains just "segmentation" or "embedding", so that two processes can share the run.
            A last call without it assembles the pipeline.
        cache: A directory that keeps the decoded audio between runs.
    """
    budget = TimeBudget(minutes)
    config = load_recipe(recipe, overrides)
    accepts_speaker_directories = config.system == "multi-speaker"
    data = TrainingData.open(
        dataset,
        config.seed,
        channel,
        database,
        speaker_depth,
        accepts_speaker_directories,
        config.held_out,
    )
    validate_recipe(config, len(data.corpora), only)
    pretrained_parts, hyperparameters = load_pretrained_parts(config)  # fails before training
    digests = DatasetDigests(data.datasets)
    run_id, released_run_id = _identify_run(config, data, digests)

    with open_run(output, run_id, [released_run_id], overwrite, only=only) as run:
        data.cache = Path(cache) if cache else run.audio_directory
        data.validate(progress)
        if is_global_zero():
            _write_recipe(run, config, recipe)
        names = (only,) if only else get_trained_model_names(config)
        reserve = 0.0 if only else budget.get_remaining_seconds(RESERVED_TIME_RATIO) or 0.0
        runner = StageRunner(config, data, run.path, budget, reserve, names)
        pipeline_parts = {
            name: getattr(runner, f"train_{name}")() for name in names
        } | pretrained_parts
        if only or not is_global_zero():
            return None

        if "embedding" in pipeline_parts and "plda" not in pipeline_parts:
            pipeline_parts["plda"] = _fit_plda(pipeline_parts["embedding"], data, config, budget)
        pipeline = SYSTEMS[config.system].pipeline_class(**pipeline_parts | config.pipeline)
        pipeline.to(select_device(config.machine.accelerator))
        hyperparameters |= get_initial_hyperparameters(config)
        pipeline.instantiate(pipeline.get_hyperparameters() | hyperparameters)
        result = TrainingResult(pipeline, {})
        if config.trials:
            result = _tune_pipeline(pipeline, data, config, run, budget, progress)
        run.finish(result.pipeline, digests.get_audio_digests({"train", "dev"}))
    return result


def _identify_run(config: Recipe, data: TrainingData, digests: DatasetDigests) -> tuple[str, str]:
    """Return the run's identifier, and the one that release 0.1.0 gave to it."""
    keys = {"seed", "segmentation", "embedding"}
    changed_keys = config.model_dump(mode="json", include=keys, exclude_defaults=True)
    set_keys = config.model_dump(include=keys, exclude_unset=True)
    corpora = [(weight, describe_corpus(directory)) for directory, weight in data.corpora]
    return (
        identity.identify_run("train", changed_keys, digests.describe() + corpora),
        released_runs.compute_train_run_id(set_keys, data.datasets, data.corpora),
    )


def _write_recipe(run: RunDirectory, config: Recipe, source: Any) -> None:
    """Record the recipe, unless the run's own copy is the input."""
    path = run.path / RECIPE_NAME
    is_input = isinstance(source, str | Path) and path.resolve() == Path(source).resolve()
    if not (is_input and path.exists()):
        write_text(path, format_shareable_recipe(config))


def _fit_plda(model: Any, data: TrainingData, config: Recipe, budget: TimeBudget) -> StoredPLDA:
    logger.info("fitting the PLDA")
    embeddings, labels = embed_labelled(
        model.to(select_device(config.machine.accelerator)),
        data.iterate_conversations(config.segmentation.conditions, config.plda.conversations),
        config.pipeline.get("excerpt_seconds"),
        budget.get_remaining_seconds(PLDA_TIME_RATIO),
    )
    return fit_plda(embeddings, labels, config.plda.sphericity)


def _tune_pipeline(
    pipeline: BasePipeline,
    data: TrainingData,
    config: Recipe,
    run: RunDirectory,
    budget: TimeBudget,
    progress: bool,
) -> TrainingResult:
    """Tune on the dev split, and score on the dev and test splits."""
    datasets = data.get_tuning_datasets(run.audio_directory / "simulated", config)
    objectives = {
        split: Objective(
            pipeline,
            datasets,
            split,
            seconds=budget.get_remaining_seconds(NETWORK_TIME_RATIO),
            progress=progress,
        )
        for split in ("dev", "test")
        if any(dataset.subset(split) for dataset in datasets)
    }
    values = pipeline.get_hyperparameters()
    if "dev" in objectives:
        timeout = budget.get_remaining_seconds(SEARCH_TIME_RATIO)
        _, selection = search(
            objectives["dev"], config.trials, config.seed, run.journal_path, timeout, progress
        )
        values = selection.hyperparameters
    ders = {split: objective(values)["der"] for split, objective in objectives.items()}
    return TrainingResult(pipeline.with_hyperparameters(values), ders)
