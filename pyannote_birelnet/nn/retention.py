"""Retention (Sun et al. 2023): frame n gives q_n · Σ_{m≤n} decay^(n-m) k_mᵀ v_m.

Three forms compute it. All take queries and keys (batch, heads, frames, key width), values
(batch, heads, frames, value width) and decays (heads,), and return the values' shape.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEAD_NORM_EPS = 1e-6  # the paper's


def recurrent_retention(q: Tensor, k: Tensor, v: Tensor, decay: Tensor) -> Tensor:
    """One frame at a time: the plain reference."""
    state = q.new_zeros(*q.shape[:2], q.shape[-1], v.shape[-1])
    outputs = []
    for n in range(q.shape[2]):
        state = decay[:, None, None] * state + k[:, :, n, :, None] * v[:, :, n, None, :]
        outputs.append(q[:, :, n, None] @ state)
    return torch.cat(outputs, dim=2)


def parallel_retention(q: Tensor, k: Tensor, v: Tensor, decay: Tensor) -> Tensor:
    """All frames at once, quadratic in their number. Any axes may come before the heads."""
    frames = torch.arange(q.shape[-2], device=q.device)
    powers = decay[:, None] ** frames
    powers = powers * (powers > 1e-20)  # denormal numbers are slow on CPUs
    weights = F.pad(powers, (len(frames) - 1, 0)).unfold(1, len(frames), 1).flip(2)
    return (q @ k.mT).mul_(weights.to(q.dtype)) @ v  # the weights are (heads, frames, frames)


def chunkwise_retention(q: Tensor, k: Tensor, v: Tensor, decay: Tensor, chunk: int) -> Tensor:
    """Parallel inside chunks and recurrent across them: linear in time and memory."""
    frames = q.shape[2]
    if frames <= chunk:
        return parallel_retention(q, k, v, decay)
    # Retention is causal, so padding after the last frame changes no real frame.
    padding = -frames % chunk
    q, k, v = (
        (F.pad(x, (0, 0, 0, padding)) if padding else x)
        .unflatten(2, (-1, chunk))
        .permute(2, 0, 1, 3, 4)
        .contiguous()
        for x in (q, k, v)
    )  # (chunks, batch, heads, chunk, width)
    within_chunks = parallel_retention(q, k, v, decay)

    with torch.autocast(q.device.type, enabled=False):  # the state sums over the whole input
        state_dtype = torch.promote_types(q.dtype, torch.float32)
        steps = torch.arange(chunk, device=q.device)[:, None]
        decay = decay.to(state_dtype)[:, None, None]
        updates = (k[:-1] * decay ** (chunk - 1 - steps)).mT @ v[:-1].to(state_dtype)
        states = [torch.zeros_like(updates[0])]
        for update in updates.unbind():
            states.append(torch.addcmul(update, states[-1], decay**chunk))
        across_chunks = (q * decay ** (steps + 1)) @ torch.stack(states)
    return (within_chunks + across_chunks).permute(1, 2, 0, 3, 4).flatten(2, 3)[:, :, :frames]


class Retention(nn.Module):
    """Gated multi-head retention, from (batch, frames, width) to the same."""

    decay: Tensor

    def __init__(self, width: int, heads: int, chunk: int, decays: Sequence[float]) -> None:
        super().__init__()
        if width % heads or len(decays) != heads or not all(0 < decay <= 1 for decay in decays):
            raise ValueError(
                f"heads must divide the width, and each needs one decay in (0, 1], got "
                f"width={width}, heads={heads}, decays={list(decays)}"
            )
        self.heads = heads
        self.chunk = chunk
        self.register_buffer("decay", torch.tensor(decays, dtype=torch.float32), persistent=False)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, 2 * width)
        self.gate = nn.Linear(width, 2 * width)
        self.output = nn.Linear(2 * width, width)
        for layer in (self.query, self.key, self.value, self.gate, self.output):
            nn.init.xavier_uniform_(layer.weight, gain=1 if layer is self.output else 2**-2.5)
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            layer(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        y = chunkwise_retention(q, k * k.shape[-1] ** -0.5, v, self.decay, self.chunk)
        y = F.layer_norm(y.transpose(1, 2), y.shape[-1:], eps=HEAD_NORM_EPS).flatten(2)
        return self.output(F.silu(self.gate(x)) * y)
