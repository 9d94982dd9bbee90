"""The part of a pyannote Task that samples its examples at random."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pyannote.audio.core.task import Task
from pyannote.core import Annotation, Timeline
from pyannote.database.protocol import SpeakerDiarizationProtocol
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from pyannote_birelnet.audio import SAMPLE_RATE


class EmptyProtocol(SpeakerDiarizationProtocol):
    """Satisfies the stock constructor's check. Examples come from `SampledTask.sample_example`."""

    name = "birelnet"

    def train_iter(self) -> Iterator[dict[str, Any]]:
        yield {
            "uri": "none",
            "waveform": torch.zeros(1, 1),
            "sample_rate": SAMPLE_RATE,
            "annotation": Annotation(),
            "annotated": Timeline(),
            "scope": "file",
        }


class BatchStream(IterableDataset):
    """Training batches. Each rank, worker, epoch and resumed run has its own random stream."""

    def __init__(self, task: "SampledTask") -> None:
        trainer = task.trainer
        self.task = task
        self.seeds = [task.seed, trainer.global_rank, trainer.global_step]
        self.batch_count = max(1, task.epoch_size // trainer.world_size // task.batch_size)
        self.epoch_count = 0

    def __len__(self) -> int:
        return self.batch_count

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = get_worker_info()
        rng = np.random.default_rng([*self.seeds, worker.id if worker else 0, self.epoch_count])
        self.epoch_count += 1
        while True:
            yield self.task.sample_batch(rng)


class SampledTask(Task):
    """Replaces the stock file index, so there is no metadata cache and no torchcodec."""

    seed: int
    epoch_size: int  # training examples an epoch, over all ranks
    validation_size: int

    def sample_batch(self, rng: np.random.Generator) -> dict[str, Any]:
        """Sample and collate `batch_size` examples. This runs in a data worker, without a model."""
        raise NotImplementedError

    def prepare_data(self) -> None:
        pass

    def setup(self, stage: str | None = None) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what workers that are spawned instead of forked neither need nor can load."""
        excluded = ("model", "_model", "trainer", "protocol", "encoder")
        return {name: value for name, value in vars(self).items() if name not in excluded}

    def train_dataloader(self) -> DataLoader:
        return DataLoader(
            BatchStream(self),
            batch_size=None,
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
            pin_memory=self.model.device.type == "cuda",
        )

    def val_dataloader(self) -> DataLoader | None:
        if not self.has_validation:
            return None
        indices: Any = range(self.validation_size)
        return DataLoader(indices, self.batch_size, collate_fn=self.collate_validation_batch)

    def collate_validation_batch(self, indices: list[int]) -> dict[str, Tensor]:
        raise NotImplementedError
