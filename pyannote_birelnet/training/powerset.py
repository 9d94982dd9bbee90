"""The powerset segmentation task, and its multi-label baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pyannote.audio.tasks import SpeakerDiarization
from torch import Tensor

from pyannote_birelnet.annotations.turns import compute_activity
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.data.dataset import DatasetLike
from pyannote_birelnet.data.recording import Chunk, ChunkSource
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.models.segmentation import (
    SegmentationModel,
    make_segmentation_specifications,
)
from pyannote_birelnet.nn.pit import MultilabelPIT, PowersetPIT, compute_permutation_metrics
from pyannote_birelnet.simulation.render import MixturePlan, collate_plans, render_batch
from pyannote_birelnet.training.data import open_chunk_source
from pyannote_birelnet.training.features import (
    FeatureCache,
    FeatureEncoder,
    FeatureReplayBuffer,
    hash_chunk_key,
)
from pyannote_birelnet.training.sampled_task import EmptyProtocol, SampledTask


def select_most_active(activity: Tensor, speaker_count: int) -> Tensor:
    """Map (..., num_frames, num_speakers) to (..., num_frames, speaker_count)."""
    order = activity.sum(-2, keepdim=True).argsort(dim=-1, descending=True, stable=True)
    return activity.take_along_dim(order[..., :speaker_count], -1)


class PowersetTask(SampledTask, SpeakerDiarization):
    """pyannote's task, with the lowest-loss permutation.

    Args:
        source: A pyannote.database protocol, a dataset directory, `Recordings` or a simulator.
        validation: Fixed chunks. By default, those of a protocol's or directory's dev split.
        epoch_size: Chunks an epoch.
        reuse: With a frozen front end, each chunk is used this many times on average: only
            `batch_size / reuse` of a batch are new, and the rest come from a replay buffer.
        cache_gigabytes: The limit of that buffer. Without `reuse`, it caches a frozen front end's
            features of recurring chunks: validation chunks and recordings without augmentation.
        sigma: If given, every block's prediction has a loss, and this is the width over which
            blocks influence each other's permutation: 0 is layer-wise PIT, infinity group-wise.
        share_frames: Train as a pipeline with that option runs: the front end encodes two
            adjacent chunks, and the back end takes a random chunk of their frames.
    """

    def __init__(
        self,
        source: "ChunkSource | DatasetLike",
        validation: Sequence[Chunk] | None = None,
        duration: float = 10.0,
        max_speakers_per_chunk: int = 4,
        max_speakers_per_frame: int | None = 2,
        batch_size: int = 32,
        epoch_size: int = 4096,
        reuse: int = 1,
        cache_gigabytes: float = 4.0,
        num_workers: int = 0,
        seed: int = 0,
        sigma: float | None = None,
        share_frames: bool = False,
    ) -> None:
        super().__init__(
            EmptyProtocol(),
            duration=duration,
            max_speakers_per_chunk=max_speakers_per_chunk,
            max_speakers_per_frame=max_speakers_per_frame or 1,
            batch_size=max(1, batch_size // reuse),
            num_workers=0,  # the stock constructor refuses workers that are not forked
        )
        self.source, dev_chunks = open_chunk_source(source, duration)
        self.validation = dev_chunks if validation is None else validation
        self.validation_size = len(self.validation)
        self.has_validation = self.validation_size > 0
        self.num_workers = num_workers
        self.seed = seed
        self.epoch_size = epoch_size // reuse
        self.full_batch_size = batch_size
        self.sigma = sigma
        self.block_count = 2 if share_frames else 1  # chunks in a training example
        self.replay = FeatureReplayBuffer(0.9 * cache_gigabytes, seed) if reuse > 1 else None
        self.feature_cache = FeatureCache((0.1 if self.replay else 1) * cache_gigabytes)
        self.specifications = make_segmentation_specifications(
            duration, max_speakers_per_chunk, max_speakers_per_frame
        )

    def setup_loss_func(self) -> None:
        model = self.model
        is_native_model = isinstance(model, SegmentationModel)
        if self.replay and not (is_native_model and model.frontend_frozen):
            raise BirelnetError("reuse above 1 requires a frozen front end")
        if self.sigma is not None and not is_native_model:
            raise BirelnetError("sigma requires a SegmentationModel, which predicts at each block")
        if self.specifications.powerset:
            super().setup_loss_func()
            model.pit = PowersetPIT(model.powerset.mapping, self.sigma or 0).to(model.device)
        else:
            model.pit = MultilabelPIT(self.max_speakers_per_chunk, self.sigma or 0).to(model.device)
        self.encoder = FeatureEncoder(model, self.feature_cache) if is_native_model else None
        self.previous_permutations: dict[int, Tensor] = {}  # of each validation batch
        frames = model.receptive_field
        frame_count = model.num_frames(round(self.duration * SAMPLE_RATE))
        self.frame_times = np.arange(frame_count) * frames.step + frames.duration / 2

    def collate_examples(
        self, examples: Sequence[Chunk | MixturePlan], block_count: int
    ) -> dict[str, Any]:
        """Stack the chunks, then the plans, which `render_waveforms` renders on the device."""
        chunks = [example for example in examples if isinstance(example, Chunk)]
        plans = [example for example in examples if isinstance(example, MixturePlan)]
        times = np.add.outer(self.duration * np.arange(block_count), self.frame_times).ravel()
        speaker_count = block_count * self.max_speakers_per_chunk
        targets = []
        for turns in [chunk.turns for chunk in chunks] + [plan.turns for plan in plans]:
            activity = np.pad(compute_activity(turns, times), ((0, 0), (0, speaker_count)))
            targets.append(select_most_active(torch.from_numpy(activity), speaker_count))
        keys = [chunk.key for chunk in chunks] + [None] * len(plans)
        batch: dict[str, Any] = {"y": torch.stack(targets)}
        batch["key"] = torch.tensor([hash_chunk_key(key) for key in keys])
        if chunks:
            batch["X"] = torch.from_numpy(np.stack([chunk.waveform for chunk in chunks]))
        if plans:
            batch["plans"] = collate_plans(plans)
        return batch

    def sample_batch(self, rng: np.random.Generator) -> dict[str, Any]:
        duration = self.block_count * self.duration
        examples = [self.source.sample_chunk(rng, duration) for _ in range(self.batch_size)]
        return self.collate_examples(examples, self.block_count)

    def collate_validation_batch(self, indices: list[int]) -> dict[str, Any]:
        chunks = [self.validation[index]._replace(key=("validation", index)) for index in indices]
        return self.collate_examples(chunks, 1)

    def extract_features(self, batch: dict[str, Any], block_count: int) -> Tensor:
        """Return the front end's features or, for other models, (batch, 1, samples)."""
        waveforms = [batch["X"]] if "X" in batch else []
        waveforms += [render_batch(batch["plans"])] if "plans" in batch else []
        block_size = round(self.duration * SAMPLE_RATE)
        blocks = torch.cat(waveforms)[:, : block_count * block_size].unflatten(1, (block_count, -1))
        return self.encoder.encode_batch(blocks, batch["key"]) if self.encoder else blocks

    def crop_randomly(self, features: Tensor, target: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Take `count` random chunks from each example's frames."""
        frame_count = len(self.frame_times)
        rows = torch.arange(len(target), device=target.device).repeat(count)[:, None]
        starts = torch.randint_like(rows, target.shape[1] - frame_count + 1)
        indices = starts + torch.arange(frame_count, device=target.device)
        target = select_most_active(target[rows, indices], self.max_speakers_per_chunk)
        return features[rows, indices], target

    def predict_blocks(self, features: Tensor) -> Tensor:
        """Return (num_blocks, batch, frames, classes): log-probabilities, or multi-label logits."""
        model = self.model
        is_powerset = self.specifications.powerset
        if not self.encoder:
            outputs = model(features).float()[None]
            return outputs if is_powerset else outputs.logit(1e-6)
        logits = model.logits(model.project(features), every_block=self.sigma is not None)
        return logits.log_softmax(-1) if is_powerset else logits

    def training_step(self, batch: dict[str, Any], batch_idx: int) -> dict[str, Tensor]:
        features = self.extract_features(batch, self.block_count)
        target = batch["y"]
        if self.replay:
            features, target = self.replay.fill_batch(features, target, self.full_batch_size)
        if self.block_count > 1:
            crop_count = 1 if self.replay else self.block_count
            features, target = self.crop_randomly(features, target, crop_count)
        loss, _ = self.model.pit.compute_layer_losses(self.predict_blocks(features), target)
        self.model.log("loss/train", loss, on_step=False, on_epoch=True, batch_size=len(target))
        return {"loss": loss}

    def validation_step(self, batch: dict[str, Any], batch_idx: int) -> None:
        model = self.model
        outputs = self.predict_blocks(self.extract_features(batch, 1))
        loss, permutations = model.pit.compute_layer_losses(outputs, batch["y"])
        target = model.pit.permute_target(batch["y"], permutations[-1])
        metrics = {"loss/val": loss}
        if len(permutations) > 1:
            previous = self.previous_permutations.get(batch_idx)
            metrics |= compute_permutation_metrics(permutations, previous)
            self.previous_permutations[batch_idx] = permutations
        model.log_dict(metrics, batch_size=len(target), sync_dist=True)
        with torch.autocast(model.device.type, enabled=False):
            to_activity = model.powerset if self.specifications.powerset else torch.sigmoid
            model.validation_metric.update(to_activity(outputs[-1]).mT, target.mT)
        model.log_dict(model.validation_metric, batch_size=len(target))

    def default_metric(self) -> dict[str, Any]:
        suffixes = ("DiarizationErrorRate", "Confusion", "Miss", "FalseAlarm")
        metrics = super().default_metric()
        return {name: metric for name, metric in metrics.items() if name.endswith(suffixes)}


class MultilabelTask(PowersetTask):
    """One sigmoid for each speaker, under permutation-invariant binary cross-entropy."""

    def __init__(
        self, source: "ChunkSource | DatasetLike", *arguments: Any, **options: Any
    ) -> None:
        options["max_speakers_per_frame"] = None
        super().__init__(source, *arguments, **options)
