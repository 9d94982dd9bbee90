"""Batched processing of chunks."""

import logging
from collections.abc import Callable, Iterable
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import BLOCK_SIZE, Waveform

log = logging.getLogger(__name__)

MAX_DEVICE_SAMPLES = 2 * 3600 * SAMPLE_RATE  # 460 MB; longer recordings are copied batch by batch

Progress = Callable[[int, int], None]  # called with (completed, total)


def run_in_batches(
    total: int, batch_size: int, run_batch: Callable[[slice], None], progress: Progress
) -> None:
    """Call `run_batch` on consecutive slices of range(total), halving them on GPU memory errors."""
    completed = 0
    progress(completed, total)
    while completed < total:
        batch_size = min(batch_size, total - completed)
        try:
            run_batch(slice(completed, completed + batch_size))
        except torch.OutOfMemoryError:
            if batch_size == 1:
                raise
            batch_size //= 2
            log.info("out of GPU memory; continuing with batch_size=%d", batch_size)
            continue
        completed += batch_size
        progress(completed, total)


def transfer_waveform(waveform: Waveform, device: torch.device) -> Waveform:
    """Copy a recording to a CUDA `device` once, for all the networks. Its slices are tensors."""
    if device.type != "cuda" or len(waveform) > MAX_DEVICE_SAMPLES:
        return waveform
    try:
        samples = torch.empty(len(waveform), dtype=torch.float32, device=device)
    except torch.OutOfMemoryError:
        return waveform
    for start in range(0, len(waveform), BLOCK_SIZE):
        # The copy of a pinned block overlaps the reading of the next one.
        block = torch.as_tensor(waveform[start : start + BLOCK_SIZE]).pin_memory()
        samples[start : start + BLOCK_SIZE].copy_(block, non_blocking=True)
    return cast(Waveform, samples)


def extract_chunks(
    waveform: Waveform, starts: Iterable[int], chunk_size: int, device: torch.device
) -> Tensor:
    """Return (batch, 1, chunk_size) chunks at the ascending sample indices `starts`, zero-padded.

    Samples that chunks share are read and copied to `device` once.
    """
    starts = list(map(int, starts))
    offset = starts[0]
    end = starts[-1] + chunk_size
    samples = torch.as_tensor(waveform[offset:end]).to(device)
    samples = F.pad(samples, (0, end - offset - len(samples)))
    return torch.stack([samples[start - offset :][:chunk_size] for start in starts])[:, None]
