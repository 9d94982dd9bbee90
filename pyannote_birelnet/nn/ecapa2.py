"""The ECAPA2 encoder (Thienpondt and Demuynck 2023), without anything that pools over time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pyannote_birelnet.nn.mel import compute_power_spectrum
from pyannote_birelnet.nn.speaker import Residual, make_convolution, mask_bands

BINS = 256


class FrequencyExcitation(nn.Module):
    """Frequency-wise squeeze-excitation, computed for each frame separately."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        hidden = max(8, bins // 2)
        self.position = nn.Parameter(torch.zeros(bins))
        self.gate = nn.Sequential(nn.Linear(bins, hidden), nn.ReLU(), nn.Linear(hidden, bins))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x.mean(1, keepdim=True) + self.position).sigmoid()


class Res2Net(nn.Module):
    """Each group of channels is convolved together with the result of the group before it."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        if width % groups:
            raise ValueError(f"the width must be a multiple of {groups}, got {width}")
        size = width // groups
        self.steps = nn.ModuleList(make_convolution(size, size, (1, 3)) for _ in range(groups - 1))

    def forward(self, x: Tensor) -> Tensor:
        first, *others = x.chunk(len(self.steps) + 1, dim=1)
        outputs = [first]
        for step, group in zip(self.steps, others, strict=True):
            outputs.append(step(group + outputs[-1]).relu())
        return torch.cat(outputs, dim=1)


class Ecapa2(nn.Module):
    """Map (batch, samples) at 16 kHz to (batch, samples // hop, outputs).

    A frame depends only on the `context` samples to each side of it.
    """

    window: Tensor

    def __init__(
        self,
        channels: Sequence[int],
        blocks: Sequence[int],
        width: int,
        outputs: int,
        hop: int,
        first_stride: int,
        groups: int = 4,
    ) -> None:
        super().__init__()
        self.hop = hop
        self.context = (len(channels) + 2 * sum(blocks) + groups + 2) * hop
        self.register_buffer("window", torch.hann_window(2 * BINS), persistent=False)
        layers: list[nn.Module] = []
        bins = BINS
        inputs = 1
        for stage, (size, count) in enumerate(zip(channels, blocks, strict=True)):
            stride = 2 if stage else first_stride
            bins = -(-bins // stride)
            layers += [make_convolution(inputs, size, (3, max(3, 2 * stride - 1)), (1, stride))]
            layers += [nn.ReLU()]
            for _ in range(count):
                last = nn.Sequential(make_convolution(size, size), FrequencyExcitation(bins))
                layers.append(Residual(make_convolution(size, size), last))
            inputs = size
        self.local = nn.Sequential(*layers)
        middle = nn.Sequential(Res2Net(width, groups), make_convolution(width, width, (1, 1)))
        self.temporal = nn.Sequential(
            *(make_convolution(inputs * bins, width, (1, 1)), nn.ReLU()),
            Residual(make_convolution(width, width, (1, 1)), middle),
            *(make_convolution(width, outputs, (1, 1)), nn.ReLU()),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, waveforms: Tensor) -> Tensor:
        power = compute_power_spectrum(waveforms, self.window, self.hop)[:, None, :, :BINS]
        x = (power + 1e-5).log() / 4
        x = mask_bands(x, 24) if self.training else x
        x = self.local(x.clone(memory_format=torch.channels_last)).permute(0, 2, 3, 1).flatten(2)
        return self.temporal(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
