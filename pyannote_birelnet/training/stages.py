"""Train a model through a recipe's stages, skipping those that an earlier run finished."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pyannote.audio import Model
from pyannote.audio.models.segmentation import PyanNet

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.models.checkpoint import load_model, read_checkpoint, save_model
from pyannote_birelnet.models.embedding import EmbeddingModel
from pyannote_birelnet.models.multi_speaker import MultiSpeakerModel
from pyannote_birelnet.models.segmentation import (
    SegmentationModel,
    make_segmentation_specifications,
)
from pyannote_birelnet.training.budget import TimeBudget
from pyannote_birelnet.training.data import SIMULATED_EPOCH_SIZE, TrainingData
from pyannote_birelnet.training.fit import fit, get_worker_count
from pyannote_birelnet.training.multi_speaker import AttentiveSpeakerTask, MultiSpeakerTask
from pyannote_birelnet.training.powerset import PowersetTask
from pyannote_birelnet.training.recipe import Embedding, Recipe, Segmentation, Stage
from pyannote_birelnet.training.sampled_task import SampledTask
from pyannote_birelnet.training.speakers import SpeakerTask

logger = logging.getLogger(__name__)


@dataclass
class StageRunner:
    """Runs stages in `directory`. They divide the time budget, less `reserved_seconds`."""

    recipe: Recipe
    data: TrainingData
    directory: Path
    budget: TimeBudget
    reserved_seconds: float
    model_names: tuple[str, ...]  # those that this run trains

    def get_model_path(self, model_name: str, stage_number: int) -> Path:
        return self.directory / model_name / str(stage_number) / "pytorch_model.bin"

    def train_segmentation(self, initial_model: Model | None = None) -> Model:
        def get_initial_model() -> Model:
            return initial_model or build_segmentation_model(self.recipe.segmentation)

        return self._run_stages("segmentation", get_initial_model, self._make_segmentation_task)

    def train_embedding(self) -> Model:
        def get_initial_model() -> Model:
            return build_embedding_model(self.recipe.embedding)

        return self._run_stages("embedding", get_initial_model, self._make_embedding_task)

    def _make_segmentation_task(self, model: Model, stage: Stage, number: int) -> SampledTask:
        config = self.recipe.segmentation
        worker_count = get_worker_count(self.recipe.machine)
        if is_native_model := isinstance(model, SegmentationModel):
            model.set_frontend_frozen(stage.freeze_frontend)
            if stage.frontend_stride:
                model.set_frontend_stride(stage.frontend_stride)
            for block in model.blocks()[0] if self.recipe.machine.compile else []:
                block.compile()
        source, epoch_size = self.data.make_chunk_source(
            config, stage.simulated_only, preload=worker_count > 0
        )
        return PowersetTask(
            source,
            self.data.make_validation_chunks(config),
            duration=config.duration,
            max_speakers_per_chunk=config.max_speakers_per_chunk,
            max_speakers_per_frame=config.get_powerset_max_classes(),
            batch_size=stage.batch_size,
            epoch_size=stage.epoch_size or epoch_size,
            reuse=stage.reuse if is_native_model else 1,
            cache_gigabytes=config.cache_gigabytes,
            num_workers=worker_count,
            seed=self._get_seed(number),
            sigma=config.get_pit_sigma(),
            share_frames=stage.share_frames and is_native_model,
        )

    def _make_embedding_task(self, model: Model, stage: Stage, number: int) -> SampledTask:
        config = self.recipe.embedding
        corpus = self.data.corpora[0][0]
        task_class = SpeakerTask
        centres = None
        if isinstance(model, MultiSpeakerModel):
            model.set_stage(stage.multi_speaker)
            task_class = MultiSpeakerTask if stage.multi_speaker else AttentiveSpeakerTask
        if number > 1:
            path = self.get_model_path("embedding", number - 1).with_name("last.ckpt")
            centres = read_checkpoint(path)["state_dict"]["loss_func.centres"]
        simulator = self.data.make_simulator(corpus, "train", config.conditions)
        if worker_count := get_worker_count(self.recipe.machine):
            simulator.speech.preload()
        return task_class(
            simulator,
            self.data.make_simulator(corpus, "dev", config.conditions),
            duration=stage.duration or config.duration,
            speeds=config.speeds,
            margin=config.margin,
            margin_steps=config.margin_steps,
            batch_size=stage.batch_size,
            epoch_size=stage.epoch_size or SIMULATED_EPOCH_SIZE,
            validation_size=config.validation_size,
            num_workers=worker_count,
            seed=self._get_seed(number),
            centres=centres,
            speakers_per_room=config.speakers_per_room if task_class is SpeakerTask else 1,
        )

    def _get_seed(self, stage_number: int) -> int:
        return 1000 * self.recipe.seed + stage_number - 1

    def _run_stages(
        self,
        model_name: str,
        get_initial_model: Callable[[], Model],
        make_task: Callable[[Model, Stage, int], SampledTask],
    ) -> Model:
        pending = self._list_pending_stages(model_name)
        stage_count = len(getattr(self.recipe, model_name).stages)
        finished_count = stage_count - len(pending)
        with torch.random.fork_rng(range(torch.cuda.device_count())):  # restores the host's seeds
            torch.manual_seed(self.recipe.seed)
            path = self.get_model_path(model_name, finished_count)
            model = load_model(path) if finished_count else get_initial_model()
            for number, stage in pending:
                logger.info("%s, stage %d of %d", model_name, number, stage_count)
                start_time = time.monotonic()
                path = self.get_model_path(model_name, number)
                task = make_task(model, stage, number)
                timeout = self._compute_timeout(stage)
                trainer = fit(model, task, stage, self.recipe.machine, path.parent, timeout)
                if trainer.is_global_zero:
                    save_model(model, path)
                    minutes = (time.monotonic() - start_time) / 60
                    logger.info("%d steps, %.1f min", trainer.global_step, minutes)
                trainer.strategy.barrier()
        return model

    def _list_pending_stages(self, model_name: str) -> list[tuple[int, Stage]]:
        stages = enumerate(getattr(self.recipe, model_name).stages, 1)
        return [pair for pair in stages if not self.get_model_path(model_name, pair[0]).exists()]

    def _compute_timeout(self, stage: Stage) -> float | None:
        pending = [pair for name in self.model_names for pair in self._list_pending_stages(name)]
        fraction = stage.time_share / sum(other.time_share for _, other in pending)
        return self.budget.get_remaining_seconds(fraction, self.reserved_seconds)


def build_segmentation_model(config: Segmentation) -> Model:
    model_class = PyanNet if config.architecture == "pyannet" else SegmentationModel
    model = _instantiate(model_class, config.model)
    model.specifications = make_segmentation_specifications(
        config.duration, config.max_speakers_per_chunk, config.get_powerset_max_classes()
    )
    model.build()
    return model


def build_embedding_model(config: Embedding) -> Model:
    model_class = MultiSpeakerModel if config.architecture == "ecapa2" else EmbeddingModel
    return _instantiate(model_class, config.model)


def _instantiate(model_class: type[Model], arguments: dict[str, Any]) -> Model:
    try:
        return model_class(**arguments)
    except BirelnetError:
        raise
    except (TypeError, ValueError) as error:
        raise BirelnetError(f"recipe: model: {error}") from error
