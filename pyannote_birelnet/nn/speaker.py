"""A small speaker encoder: 2-D convolutions over the spectrogram, then 1-D ones over time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pyannote_birelnet.nn.mel import MelPower


def make_convolution(
    inputs: int,
    outputs: int,
    kernel: tuple[int, int] = (3, 3),
    stride: tuple[int, int] = (1, 1),
    dilation: int = 1,
) -> nn.Sequential:
    """A convolution and its batch norm."""
    padding = (kernel[0] // 2, dilation * (kernel[1] // 2))
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, (1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
    )


class Residual(nn.Module):
    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(first, nn.ReLU(inplace=True), second)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.branch(x))


class SpeakerEncoder(nn.Module):
    """Map (batch, samples) at 16 kHz to (batch, frames, outputs + 1), 25 frames a second.

    The last feature, between 0 and 1, is the frame's pooling weight. Nothing is
    normalised over time, so a frame depends only on the `context` samples to each side of it, and
    one pass over a recording serves all of its chunks.
    """

    hop = 640  # samples
    context = 24 * hop

    def __init__(self, channels: Sequence[int], width: int, outputs: int, mels: int = 80) -> None:
        super().__init__()
        first, second, third = channels
        relu = nn.ReLU(inplace=True)
        self.mel = MelPower(mels, size=512, hop=160)
        self.spectral = nn.Sequential(
            *(make_convolution(1, first, (5, 5), stride=(2, 2)), relu),
            *(make_convolution(first, second, stride=(2, 2)), relu),
            Residual(make_convolution(second, second), make_convolution(second, second)),
            *(make_convolution(second, third, stride=(1, 2)), relu),
            Residual(make_convolution(third, third), make_convolution(third, third)),
        )
        self.temporal = nn.Sequential(
            *(make_convolution(third * mels // 8, width, (1, 1)), relu),
            *(
                Residual(
                    make_convolution(width, width, (1, 3), dilation=dilation),
                    make_convolution(width, width, (1, 1)),
                )
                for dilation in (1, 2, 3)
            ),
            *(make_convolution(width, outputs, (1, 1)), relu),
        )
        self.attention = nn.Linear(outputs, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, waveforms: Tensor) -> Tensor:
        # People vary their pitch more in conversation than in the read speech of most corpora.
        pitch = (0.06 * torch.randn_like(waveforms[:, 0])).exp() if self.training else None
        x = (self.mel(waveforms, pitch) + 1e-6).log().mT[:, None] / 4 + 2  # (batch, 1, time, mels)
        if self.training:
            x = mask_bands(x)
        # Channels come last in memory throughout, and time is the last axis of the 1-D stage:
        # on a CPU, any other order is slower.
        x = self.spectral(x.clone(memory_format=torch.channels_last))
        x = x.permute(0, 2, 3, 1).flatten(2)  # (batch, frames, features)
        x = self.temporal(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return torch.cat([x, self.attention(x).sigmoid()], dim=-1)


def mask_bands(x: Tensor, max_width: int = 8) -> Tensor:
    """Mask one random band of frequencies in each example, as SpecAugment does."""
    bands = torch.arange(x.shape[-1], device=x.device)
    start = torch.randint(x.shape[-1], (len(x), 1, 1, 1), device=x.device)
    width = torch.randint(-max_width, max_width + 1, start.shape, device=x.device)  # none for half
    return torch.where((bands >= start) & (bands < start + width), x.mean((2, 3), True), x)
