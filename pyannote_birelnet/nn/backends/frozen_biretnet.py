"""BiRetNet's blocks for inference on a CPU. The tests' oracle is the modules.

The result is the modules', without their copies: the projections are joined, each head is read in
place from their output, and the backward branch reverses its decay weights instead of the frames.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pyannote_birelnet.nn.backends.bidirectional import Bidirectional
from pyannote_birelnet.nn.frozen import Norm, PackedLinear
from pyannote_birelnet.nn.quantization import get_activation_dtype
from pyannote_birelnet.nn.retention import HEAD_NORM_EPS

MAX_CHUNK_FRAMES = 50  # the fastest retention chunk at head widths of 32 and 64, on AVX2
MIN_DECAY = 1e-12  # lower weights are zero, because denormal numbers are slow

Block = Callable[[Tensor], Tensor]


def compute_decay_weights(decay: Tensor, distances: Tensor) -> Tensor:
    """Return (heads, *distances.shape) powers of `decay`, zero at negative (n, m) `distances`."""
    powers = decay[:, None, None] ** distances.clamp(min=0)
    return torch.where((distances >= 0) & (powers > MIN_DECAY), powers, 0)


class ChunkwiseWeights:
    """The decay weights of chunkwise retention in one direction, for one number of frames."""

    def __init__(self, decay: Tensor, frame_count: int, is_reversed: bool) -> None:
        self.frame_count = frame_count
        self.chunk_count = -(-frame_count // MAX_CHUNK_FRAMES)
        self.chunk_frames = -(-frame_count // self.chunk_count)
        frames = torch.arange(self.chunk_frames)[:, None]
        chunks = torch.arange(self.chunk_count)[:, None]
        if is_reversed:
            frames = frames.flip(0)
            chunks = chunks.flip(0)
        self.within_chunk = compute_decay_weights(decay, frames - frames.T)
        self.to_state = compute_decay_weights(decay, self.chunk_frames - 1 - frames)
        self.between_chunks = compute_decay_weights(
            decay, (chunks - chunks.T - 1) * self.chunk_frames
        )
        self.from_state = compute_decay_weights(decay, frames + 1)


class FrozenBranch:
    """Map (batch, frames, width) in float32 to the same. Only the linear layers run in `dtype`."""

    def __init__(self, branch: Any, dtype: torch.dtype, is_reversed: bool) -> None:
        retention = branch.retention
        feed_forward_norm, expand, _, contract = branch.feed_forward
        self.activation_dtype = get_activation_dtype(dtype)
        self.is_reversed = is_reversed
        self.decay = retention.decay
        self.retention_norm = Norm(branch.retention_norm, torch.float32)
        self.inputs = PackedLinear(retention.query, retention.key, retention.value, dtype=dtype)
        self.gate = PackedLinear(retention.gate, dtype=dtype, silu=True)
        self.output = PackedLinear(retention.output, dtype=dtype)
        self.feed_forward_norm = Norm(feed_forward_norm, torch.float32)
        self.expand = PackedLinear(expand, dtype=dtype, silu=True)
        self.contract = PackedLinear(contract, dtype=dtype)
        self.weights = ChunkwiseWeights(self.decay, 1, is_reversed)

    def __call__(self, x: Tensor) -> Tensor:
        dtype = self.activation_dtype
        x = self.output(self._retain(self.retention_norm(x).to(dtype))).float().add_(x)
        hidden = self.expand(self.feed_forward_norm(x).to(dtype))
        return x.add_(self.contract(hidden))

    def _retain(self, x: Tensor) -> Tensor:
        """Return (batch, frames, 2 * width) gated retention, before its output projection."""
        batch_size, frame_count, width = x.shape
        head_count = len(self.decay)
        weights = self.weights
        if weights.frame_count != frame_count:
            weights = self.weights = ChunkwiseWeights(self.decay, frame_count, self.is_reversed)
        padding = weights.chunk_count * weights.chunk_frames - frame_count
        projected = self.inputs(F.pad(x, (0, 0, 0, padding)) if padding else x).float()
        projected[:, frame_count:] = 0
        chunks = projected.view(-1, weights.chunk_frames, 4 * width)
        queries, keys, values = (  # each is (heads, batch * chunks, chunk_frames, features)
            part.unflatten(2, (head_count, -1)).permute(2, 0, 1, 3)
            for part in chunks.split([width, width, 2 * width], dim=2)
        )
        outputs = torch.empty(values.shape)
        for head, (q, k, v) in enumerate(zip(queries, keys, values, strict=True)):
            torch.bmm(torch.bmm(q, k.mT).mul_(weights.within_chunk[head]), v, out=outputs[head])
            updates = torch.bmm((k * weights.to_state[head]).mT, v)
            mixing = weights.between_chunks[head].expand(batch_size, -1, -1)
            states = torch.bmm(mixing, updates.view(batch_size, weights.chunk_count, -1))
            outputs[head].baddbmm_(q * weights.from_state[head], states.view(updates.shape))
        eps = HEAD_NORM_EPS * keys.shape[-1]  # unscaled keys multiply the variance by their width
        ones = torch.ones(values.shape[-1])  # torch vectorizes only a layer norm with weights
        outputs = F.layer_norm(outputs, ones.shape, ones, torch.zeros_like(ones), eps)
        outputs = outputs.view(head_count, batch_size, -1, values.shape[-1])[:, :, :frame_count]
        gates = self.gate(x).unflatten(2, (head_count, -1))
        return gates.mul_(outputs.permute(1, 2, 0, 3)).flatten(2)


@torch.no_grad()
def freeze_block(block: nn.Module, dtype: torch.dtype) -> Block:
    """Return a faster equivalent of a BiRetNet block on a CPU, or else `block` itself."""
    is_retention = isinstance(block, Bidirectional) and hasattr(block.forwards, "retention")
    if not is_retention or not next(block.parameters()).is_cpu:
        return block
    forwards = FrozenBranch(block.forwards, dtype, is_reversed=False)
    backwards = FrozenBranch(block.backwards, dtype, is_reversed=True)

    def run_block(x: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            x = x.float()
            return forwards(x).add_(backwards(x))

    return run_block
