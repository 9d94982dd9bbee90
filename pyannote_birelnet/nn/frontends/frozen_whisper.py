"""Whisper's encoder, for inference only. The tests' oracle is transformers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyannote_birelnet.nn.frozen import Convolution, FeedForward, Norm, PackedLinear
from pyannote_birelnet.nn.quantization import get_activation_dtype


class Layer:
    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        attention = layer.self_attn
        self.heads = attention.num_heads
        self.dtype = get_activation_dtype(dtype)
        self.inputs = PackedLinear(
            attention.q_proj, attention.k_proj, attention.v_proj, dtype=dtype
        )
        self.output = PackedLinear(attention.out_proj, dtype=dtype)
        self.feed_forward = FeedForward(layer.fc1, layer.fc2, dtype)
        norms = layer.self_attn_layer_norm, layer.final_layer_norm
        self.norms = [Norm(norm, torch.float32) for norm in norms]

    def __call__(self, x: Tensor) -> Tensor:
        """`x` stays in float32: a few of its features are large outliers."""
        inputs = self.inputs(self.norms[0](x).to(self.dtype))
        q, k, v = inputs.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.output(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x.add_(self.feed_forward(self.norms[1](x).to(self.dtype)))


class FrozenWhisper:
    """The convolutions of (batch, mels, time) log-mels, and the Transformer layers."""

    @torch.no_grad()
    def __init__(self, encoder: Any, dtype: torch.dtype) -> None:
        self.dtype = get_activation_dtype(dtype)
        # Log-mels are not quantized: their convolution is cheap.
        self.convolutions = (
            Convolution(encoder.conv1, self.dtype),
            Convolution(encoder.conv2, dtype),
        )
        self.layers = [Layer(layer, dtype) for layer in encoder.layers]

    def convolve(self, mels: Tensor) -> Tensor:
        first, second = self.convolutions
        return second(first(mels.mT.to(self.dtype).contiguous()))
