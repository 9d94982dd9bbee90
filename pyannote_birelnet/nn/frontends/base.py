"""The interface of front ends."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pyannote_birelnet.errors import BirelnetError

Encode = Callable[[Tensor], list[Tensor]]


class Frontend(nn.Module):
    """A speech encoder: from (batch, samples) at 16 kHz to each layer's (batch, frames, width)."""

    layers: int
    width: int
    hop: int  # samples from one frame to the next
    span: int  # samples in a frame's receptive field
    encoder: Any  # the transformers model

    def __init__(self, config: Any, normalize: bool) -> None:
        super().__init__()
        self.normalize = normalize

    def set_stride(self, stride: int) -> None:
        """Average `stride` frames into one before the Transformer layers."""
        if stride != 1:
            raise BirelnetError(f"frontend_stride={stride} requires a Whisper front end")

    def num_frames(self, samples: int) -> int:
        return (samples - self.span) // self.hop + 1

    def forward(self, waveforms: Tensor, encode: Encode | None = None) -> list[Tensor]:
        if self.normalize:
            waveforms = nn.functional.layer_norm(waveforms, waveforms.shape[-1:], eps=1e-7)
        return (encode or self.encode)(waveforms)

    def encode(self, waveforms: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def frozen(self, dtype: torch.dtype) -> Encode:
        """Return a faster equivalent of `encode`, valid while the weights are unchanged."""
        return self.encode
