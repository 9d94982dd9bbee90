"""Bidirectional Mamba (Gu and Dao 2023; Plaquet et al. 2025), in plain PyTorch.

transformers' MambaMixer has the same weights, and is the tests' oracle. Without CUDA-only packages
it keeps every frame's state, and its backward pass is quadratic in the number of frames.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from pyannote_birelnet.nn.backends.bidirectional import Bidirectional


def run_selective_scan(
    state: Tensor, rates: Tensor, x: Tensor, steps: Tensor, b: Tensor, c: Tensor
) -> tuple[Tensor, Tensor]:
    """Run the selective recurrence, and return its outputs and its last state.

    Shapes: state (batch, size, channels), rates (size, channels), x and steps
    (frames, batch, channels), b and c (frames, batch, size).
    """
    decays = (steps[:, :, None] * rates).exp()
    updates = b[..., None] * (steps * x)[:, :, None]
    states = [
        state := torch.addcmul(update, decay, state)
        for decay, update in zip(decays.unbind(), updates.unbind(), strict=True)
    ]
    return (c[..., None] * torch.stack(states)).sum(2), state


class Mamba(nn.Module):
    def __init__(self, width: int, state: int, kernel: int, expansion: int, chunk: int) -> None:
        super().__init__()
        inner = expansion * width
        rank = math.ceil(width / 16)
        self.chunk = chunk
        self.sizes = [rank, state, state]
        self.in_proj = nn.Linear(width, 2 * inner, bias=False)
        self.conv1d = nn.Conv1d(inner, inner, kernel, padding=kernel - 1, groups=inner)
        self.x_proj = nn.Linear(inner, sum(self.sizes), bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.dt_proj.bias.data = torch.logspace(-3, -1, inner).expm1().log()
        self.A_log = nn.Parameter(torch.arange(1.0, state + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        inner, gate = self.in_proj(x).chunk(2, dim=-1)
        inner = F.silu(self.conv1d(inner.mT)[..., : x.shape[1]]).permute(2, 0, 1).contiguous()
        steps, b, c = self.x_proj(inner).split(self.sizes, dim=-1)
        inputs = inner, F.softplus(self.dt_proj(steps)), b, c
        rates = -self.A_log.exp().T.contiguous()
        outputs = []
        state = rates.new_zeros(len(x), *rates.shape)
        for chunk_inputs in zip(
            *(tensor.float().split(self.chunk) for tensor in inputs), strict=True
        ):
            if torch.is_grad_enabled():  # stores one state per chunk, and recomputes the others
                y, state = checkpoint(
                    run_selective_scan, state, rates, *chunk_inputs, use_reentrant=False
                )
            else:
                y, state = run_selective_scan(state, rates, *chunk_inputs)
            outputs.append(y)
        return self.out_proj((torch.cat(outputs) + self.D * inner).transpose(0, 1) * F.silu(gate))


class MambaBlock(nn.Module):
    def __init__(self, width: int, mixer: nn.Module) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(width, eps=1e-5)
        self.mixer = mixer

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mixer(self.norm(x.float()))


class BiMamba(nn.Sequential):
    """`chunk` (frames) changes the cost, not the result."""

    def __init__(
        self,
        width: int = 256,
        blocks: int = 7,
        state: int = 64,
        kernel: int = 4,
        expansion: int = 2,
        chunk: int = 16,
    ) -> None:
        def make_block() -> MambaBlock:
            mixer = Bidirectional(lambda: Mamba(width, state, kernel, expansion, chunk))
            return MambaBlock(width, mixer)

        super().__init__(*(make_block() for _ in range(blocks)), nn.LayerNorm(width))
