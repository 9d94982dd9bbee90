"""Run a segmentation model on the chunks of a recording."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from pyannote.audio import Model
from pyannote.audio.utils.powerset import Powerset
from torch import Tensor

from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.inference.batches import Progress, extract_chunks, run_in_batches
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.interpolation import MAX_STEP_RATIO, interpolate_chunk
from pyannote_birelnet.models.segmentation import SegmentationModel
from pyannote_birelnet.nn.backends.frozen_biretnet import Block, freeze_block
from pyannote_birelnet.nn.frontends.base import Encode
from pyannote_birelnet.nn.frozen import get_frozen_copy
from pyannote_birelnet.nn.hardware import autocast_context
from pyannote_birelnet.nn.quantization import get_activation_dtype

CPU_BATCH_SIZE = 8
GPU_BATCH_SIZE = 64
GPU_SHARED_BATCH_SIZE = 256  # with `share_frames`, the front end gets a fraction of the batch
CPU_FRONTEND_BATCH_SIZE = 2  # larger batches of activations exceed the CPU caches


@dataclass(frozen=True)
class Segmentation:
    """The activity of each chunk's local speakers."""

    layout: ChunkLayout
    active: np.ndarray  # (num_chunks, chunk_frames, num_local_speakers) bool: the hard decision
    probability: np.ndarray  # the same shape, float16
    parent_chunks: np.ndarray | None = None  # for excerpts: the chunk that each was taken from

    @property
    def chunk_frames(self) -> int:
        return self.active.shape[1]

    @cached_property
    def alone(self) -> np.ndarray:
        """`active` without the frames of overlapped speech."""
        return self.active & (self.active.sum(2, keepdims=True, dtype=np.uint8) == 1)

    def mask_padding(self) -> None:
        """Zero the frames after the end of the recording, in place."""
        num_valid_frames = self.layout.num_frames - self.layout.start_frames[-1]
        self.active[-1, num_valid_frames:] = False
        self.probability[-1, num_valid_frames:] = 0


@torch.inference_mode()
def run_segmentation(
    model: Model,
    waveform: Waveform,
    layout: ChunkLayout,
    batch_size: int | None,
    share_frames: bool,
    progress: Progress,
    dtype: torch.dtype = torch.float32,
    approximate: bool = False,
) -> Segmentation:
    """Segment every chunk. Models other than `SegmentationModel` always run in float32.

    Args:
        approximate: Skip the chunks of digital silence and, if the step is short enough, the odd
            chunks whose neighbours agree.
    """
    specifications = model.specifications
    num_local_speakers = len(specifications.classes)
    shape = (layout.num_chunks, model.num_frames(layout.chunk_size), num_local_speakers)
    segmentation = Segmentation(layout, np.zeros(shape, bool), np.zeros(shape, np.float16))
    if specifications.powerset:
        powerset = Powerset(num_local_speakers, specifications.powerset_max_classes)
        powerset = powerset.to(model.device)
    predictor = _ChunkPredictor(model, waveform, layout, share_frames, dtype)
    max_step_size = MAX_STEP_RATIO * layout.chunk_size
    interpolate = approximate and layout.frame_hop <= layout.step_size <= max_step_size

    def run_model(chunks: list[int]) -> None:
        if approximate:
            chunks = [chunk for chunk in chunks if not _is_silent(waveform, layout, chunk)]
        if not chunks:
            return
        outputs = predictor.predict(np.array(chunks))
        if specifications.powerset:
            hard = powerset.to_multilabel(outputs, soft=False)
            soft = powerset.to_multilabel(outputs, soft=True)
        else:
            hard = outputs > 0.5
            soft = outputs
        segmentation.active[chunks] = hard.bool().cpu().numpy()
        segmentation.probability[chunks] = soft.half().cpu().numpy()

    def run_batch(batch: slice) -> None:
        chunks = range(layout.num_chunks)[batch]
        predictor.discard_features_before(max(0, batch.start - 1))
        if not interpolate:
            run_model(list(chunks))
            return
        run_model([chunk for chunk in chunks if chunk % 2 == 0 or chunk == layout.num_chunks - 1])
        odd_chunks = [chunk - 1 for chunk in chunks if chunk % 2 == 0 and chunk > 0]
        run_model([chunk for chunk in odd_chunks if not _try_interpolation(segmentation, chunk)])

    if model.device.type == "cpu":
        default_batch_size = 2 * CPU_BATCH_SIZE if interpolate else CPU_BATCH_SIZE
    else:
        default_batch_size = GPU_SHARED_BATCH_SIZE if share_frames else GPU_BATCH_SIZE
    run_in_batches(layout.num_chunks, batch_size or default_batch_size, run_batch, progress)
    return segmentation


def _is_silent(waveform: Waveform, layout: ChunkLayout, chunk: int) -> bool:
    """Return whether all the chunk's samples are equal. Its first frame usually decides that."""
    start = chunk * layout.step_size
    spans = (waveform[start : start + size] for size in (layout.frame_hop, layout.chunk_size))
    return all((samples == samples[:1]).all() for samples in spans)


def _try_interpolation(segmentation: Segmentation, chunk: int) -> bool:
    """Fill in `chunk` from its neighbours if they agree, and return whether they do."""
    previous, _, following = segmentation.probability[chunk - 1 : chunk + 2]
    lags = np.diff(segmentation.layout.start_frames[chunk - 1 : chunk + 2])
    probability = interpolate_chunk(previous, following, *lags)
    if probability is None:
        return False
    segmentation.probability[chunk] = probability
    segmentation.active[chunk] = probability > 0.5
    return True


def _freeze_model(model: SegmentationModel, dtype: torch.dtype) -> tuple[Encode, list[Block]]:
    blocks, _ = model.blocks()
    return model.frontend.frozen(dtype), [freeze_block(block, dtype) for block in blocks]


class _ChunkPredictor:
    """Runs a model on chunks, and keeps the front end's features that chunks share."""

    def __init__(
        self,
        model: Model,
        waveform: Waveform,
        layout: ChunkLayout,
        share_frames: bool,
        dtype: torch.dtype,
    ) -> None:
        self.model = model
        self.waveform = waveform
        self.layout = layout
        self.chunk_frames = model.num_frames(layout.chunk_size)
        self.share_frames = share_frames
        self.activation_dtype = get_activation_dtype(dtype)
        self.is_native_model = isinstance(model, SegmentationModel)
        if self.is_native_model:
            self.frozen_frontend, self.frozen_blocks = get_frozen_copy(model, dtype, _freeze_model)
        self.buffer = torch.empty(0, device=model.device)  # features from frame `buffer_start` on
        self.buffer_start = 0

    def predict(self, chunks: np.ndarray) -> Tensor:
        """Return (batch, chunk_frames, num_classes) model outputs for ascending chunk indices."""
        model = self.model
        layout = self.layout
        starts = chunks * layout.step_size
        if not self.is_native_model:
            return model(extract_chunks(self.waveform, starts, layout.chunk_size, model.device))
        with autocast_context(self.activation_dtype, model.device):
            if self.share_frames:
                features = self._slice_shared_features(chunks)
            else:
                features = self._encode(starts, layout.chunk_size)
            return model.decode(features, self.frozen_blocks)

    def discard_features_before(self, chunk: int) -> None:
        """Free the shared features that only earlier chunks need, or never compute them."""
        first_frame = int(self.layout.start_frames[chunk])
        count = min(first_frame - self.buffer_start, len(self.buffer))
        self.buffer = self.buffer[count:]
        block_start = first_frame - first_frame % self.chunk_frames
        self.buffer_start = max(self.buffer_start + count, block_start)

    def _encode(self, starts: Iterable[int], num_samples: int) -> Tensor:
        model = self.model
        batch = extract_chunks(self.waveform, starts, num_samples, model.device)
        parts = batch.split(CPU_FRONTEND_BATCH_SIZE) if batch.is_cpu else [batch]
        return torch.cat([model.project(model.features(x, self.frozen_frontend)) for x in parts])

    def _slice_shared_features(self, chunks: np.ndarray) -> Tensor:
        """Encode non-overlapping blocks once each, and slice the chunks' features from them."""
        chunk_frames = self.chunk_frames
        hop = self.layout.frame_hop
        start_frames = self.layout.start_frames[chunks].tolist()
        buffer_end = self.buffer_start + len(self.buffer)
        required_end = start_frames[-1] + chunk_frames
        block_starts = range(buffer_end * hop, required_end * hop, chunk_frames * hop)
        if block_starts:
            blocks = self._encode(block_starts, self.model.receptive_field_size(chunk_frames))
            self.buffer = torch.cat([self.buffer, blocks.flatten(0, 1)])
        offsets = (start - self.buffer_start for start in start_frames)
        return torch.stack([self.buffer[offset : offset + chunk_frames] for offset in offsets])
