"""Extract one embedding for each local speaker of each chunk."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pyannote.audio import Model
from scipy.ndimage import maximum_filter1d
from torch import Tensor, nn
from torch.nn import functional as F

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.inference.batches import Progress, extract_chunks, run_in_batches
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.segmentation import Segmentation
from pyannote_birelnet.models.embedding import PooledModel
from pyannote_birelnet.nn.frozen import fuse_batch_norm, get_frozen_copy
from pyannote_birelnet.nn.hardware import autocast_context
from pyannote_birelnet.nn.quantization import get_activation_dtype

MIN_CLEAN_DURATION = 0.2  # seconds
CPU_BLOCK_SIZE = 30 * SAMPLE_RATE  # samples per encoder pass when frames are shared
GPU_BLOCK_SIZE = 600 * SAMPLE_RATE
CPU_BATCH_SIZE = 1  # the activations of more chunks exceed the CPU caches
GPU_BATCH_SIZE = 64
LENGTH_MULTIPLE = 64  # frames; oneDNN compiles and caches kernels for each input length

# Maps chunk indices and (batch, num_local_speakers, chunk_frames) weights to embeddings.
Extractor = Callable[[np.ndarray, Tensor], Tensor]


@torch.inference_mode()
def extract_embeddings(
    model: Model,
    waveform: Waveform,
    segmentation: Segmentation,
    batch_size: int | None,
    progress: Progress,
    dtype: torch.dtype = torch.float32,
    min_clean_duration: float = MIN_CLEAN_DURATION,
    share_frames: bool = True,
) -> np.ndarray:
    """Return (num_chunks, num_local_speakers, dimension) embeddings, zero for inactive speakers.

    Args:
        min_clean_duration: Overlapped frames are excluded for a local speaker with at least this
            many seconds of non-overlapped speech.
        share_frames: Encode the recording once and pool each chunk's frames from it, if `model`
            is a `PooledModel`. A chunk's context is then real audio instead of zeros.
    """
    layout = segmentation.layout
    is_cpu = model.device.type == "cpu"
    clean_duration = segmentation.alone.sum(1, keepdims=True) * layout.frame_step
    masks = np.where(clean_duration >= min_clean_duration, segmentation.alone, segmentation.active)
    masks = masks.transpose(0, 2, 1)
    is_active = np.asarray(masks.any(2))
    embeddings = np.zeros((*is_active.shape, model.dimension), np.float32)
    if share_frames and isinstance(model, PooledModel):
        extract = _create_shared_frame_extractor(model, waveform, layout, dtype)
        batch_size = max(1, (CPU_BLOCK_SIZE if is_cpu else GPU_BLOCK_SIZE) // layout.step_size)
    else:
        extract = _create_chunk_extractor(model, waveform, layout, dtype)
        batch_size = batch_size or (CPU_BATCH_SIZE if is_cpu else GPU_BATCH_SIZE)

    def run_batch(batch: slice) -> None:
        chunks = batch.start + np.flatnonzero(is_active[batch].any(1))
        if len(chunks):
            weights = torch.from_numpy(masks[chunks]).to(model.device, torch.float32)
            outputs = extract(chunks, weights).cpu().numpy()
            is_valid = is_active[chunks] & np.isfinite(outputs).all(2)
            embeddings[chunks] = np.where(is_valid[..., None], outputs, 0)

    run_in_batches(len(masks), batch_size, run_batch, progress)
    return embeddings


def _create_chunk_extractor(
    model: Model, waveform: Waveform, layout: ChunkLayout, dtype: torch.dtype
) -> Extractor:
    """WeSpeaker ResNets and `PooledModel`s run once per chunk, others once per local speaker."""
    resnet: Any = None
    if hasattr(model, "resnet"):
        resnet = get_frozen_copy(model.resnet, dtype, fuse_batch_norm)

    def extract(chunks: np.ndarray, weights: Tensor) -> Tensor:
        batch = extract_chunks(waveform, chunks * layout.step_size, layout.chunk_size, model.device)
        if isinstance(model, PooledModel):
            return model(batch, weights)
        if resnet is None:
            return torch.stack([model(batch, weights=mask) for mask in weights.unbind(1)], dim=1)
        fbank = model.compute_fbank(batch)
        with autocast_context(get_activation_dtype(dtype), model.device):
            frames = resnet.forward_frames(fbank)
        return model.forward_embedding(frames.float(), weights)

    return extract


def _create_shared_frame_extractor(
    model: PooledModel, waveform: Waveform, layout: ChunkLayout, dtype: torch.dtype
) -> Extractor:
    encoder = get_frozen_copy(model.encoder, dtype, fuse_batch_norm)
    hop = model.encoder.hop
    chunk_frames = layout.chunk_size // hop

    def extract(chunks: np.ndarray, weights: Tensor) -> Tensor:
        starts = np.rint(chunks * layout.step_size / hop).astype(int)
        end_frame = starts[-1] + chunk_frames
        indices = torch.from_numpy(starts[:, None] - starts[0] + np.arange(chunk_frames))
        is_required = None
        if weights.is_cpu:  # on a GPU, each new input length costs more than it saves
            is_required = np.zeros(end_frame - starts[0], bool)
            is_required[indices[F.interpolate(weights, chunk_frames).any(1)].numpy()] = True
        frames = encode_frames(model, encoder, waveform, starts[0], end_frame, dtype, is_required)
        return model.forward_embedding(frames[indices.to(model.device)], weights)

    return extract


def encode_frames(
    model: PooledModel,
    encoder: nn.Module,
    waveform: Waveform,
    start_frame: int,
    end_frame: int,
    dtype: torch.dtype,
    is_required: np.ndarray | None = None,
) -> Tensor:
    """Return frames [start_frame, end_frame) of an encoder pass over the whole recording.

    Only those frames and their context are computed. Indices past the end repeat the last frame.
    With the (end_frame - start_frame,) mask `is_required`, the other frames have arbitrary values.
    """
    hop = model.encoder.hop
    context = model.encoder.context
    start = max(0, min(start_frame * hop, len(waveform) // hop * hop) - context)
    end = min(end_frame * hop + context, max(len(waveform), start + context + hop))
    samples = extract_chunks(waveform, [start], end - start, model.device)
    indices = np.arange(start_frame, end_frame) - start // hop
    if is_required is not None and is_required.any():
        is_kept = np.zeros(-(-(end - start) // hop), bool)
        indices = indices.clip(max=len(is_kept) - 1)
        is_kept[indices[is_required]] = True
        is_kept = maximum_filter1d(is_kept, 2 * (context // hop) + 1)
        is_kept[np.flatnonzero(~is_kept)[: -is_kept.sum() % LENGTH_MULTIPLE]] = True
        samples = torch.from_numpy(samples.numpy()[0, 0][is_kept.repeat(hop)[: end - start]])
        samples = samples[None, None]
        indices = np.cumsum(is_kept)[indices] - 1
    with autocast_context(get_activation_dtype(dtype), model.device):
        frames = model.forward_frames(samples, encoder)
    return frames[0, torch.from_numpy(indices.clip(0, frames.shape[1] - 1))].float()
