"""Pool frames into one vector for each speaker."""

import torch
from torch import Tensor


def compute_weighted_statistics(frames: Tensor, weights: Tensor) -> Tensor:
    """Concatenate the weighted mean and standard deviation. All-zero weights give a finite result.

    From frames (batch, frames, width) and weights (batch, speakers, frames) to
    (batch, speakers, 2 * width).
    """
    with torch.autocast(frames.device.type, enabled=False):
        frames = frames.float()
        weights = weights.float()
        weights = weights / weights.sum(-1, keepdim=True).clamp(min=1e-8)
        mean = weights @ frames
        variance = weights @ frames.square() - mean.square()
        return torch.cat([mean, variance.clamp(min=1e-4).sqrt()], dim=-1)
