"""WavLM and wav2vec2 of the Base layout, for inference only. The tests' oracle is transformers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyannote_birelnet.nn.frontends.base import Frontend
from pyannote_birelnet.nn.frozen import Convolution, FeedForward, Norm, PackedLinear
from pyannote_birelnet.nn.quantization import get_activation_dtype

CPU_BLOCK = 100  # frames convolved at a time, so that the first layers' outputs stay small


def has_base_layout(config: Any) -> bool:
    return (
        config.feat_extract_norm == "group"
        and not config.do_stable_layer_norm
        and config.hidden_act == config.feat_extract_activation == "gelu"
    )


class Layer:
    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        attention = layer.attention
        dense = layer.feed_forward
        self.heads = attention.num_heads
        self.inputs = PackedLinear(
            attention.q_proj, attention.k_proj, attention.v_proj, dtype=dtype
        )
        self.output = PackedLinear(attention.out_proj, dtype=dtype)
        self.feed_forward = FeedForward(dense.intermediate_dense, dense.output_dense, dtype)
        self.norms = Norm(layer.layer_norm, dtype), Norm(layer.final_layer_norm, dtype)
        dtype = get_activation_dtype(dtype)
        if gate := getattr(attention, "gru_rel_pos_linear", None):  # WavLM sums its outputs by four
            self.gate = [x.unflatten(0, (2, 4)).sum(1).to(dtype) for x in (gate.weight, gate.bias)]
            self.gate_scale = attention.gru_rel_pos_const.flatten().to(dtype)

    def __call__(self, x: Tensor, bias: Tensor | None) -> Tensor:
        q, k, v = self.inputs(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if bias is not None:
            a, b = F.linear(x.unflatten(-1, (self.heads, -1)), *self.gate).sigmoid().unbind(-1)
            bias = (a * (b * self.gate_scale - 1) + 2).mT.contiguous()[..., None] * bias
        attended = F.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2)
        x = self.norms[0](self.output(attended).add_(x))
        return self.norms[1](self.feed_forward(x).add_(x))


class FrozenWav2Vec2:
    """Replaces a front end's `encode` while its weights are unchanged."""

    @torch.no_grad()
    def __init__(self, frontend: Frontend, dtype: torch.dtype) -> None:
        self.frontend = frontend
        self.dtype = get_activation_dtype(dtype)
        model = frontend.encoder
        self.first, *others = model.feature_extractor.conv_layers
        # These have no norms between them, so their range is too wide to quantize.
        self.convolutions = [Convolution(layer.conv, self.dtype) for layer in others]
        self.feature_norm = Norm(model.feature_projection.layer_norm, dtype)
        self.projection = PackedLinear(model.feature_projection.projection, dtype=dtype)
        self.positions = Convolution(model.encoder.pos_conv_embed.conv, dtype)
        self.norm = Norm(model.encoder.layer_norm, dtype)
        self.layers = [Layer(layer, dtype) for layer in model.encoder.layers]
        self.compute_bias = getattr(model.encoder.layers[0].attention, "compute_bias", None)
        self.biases: dict[int, Tensor] = {}

    @torch.no_grad()
    def __call__(self, waveforms: Tensor) -> list[Tensor]:
        if waveforms.is_cpu and len(waveforms) > 1:  # larger activations exceed the CPU caches
            return [torch.cat(rows) for rows in zip(*map(self, waveforms.split(1)), strict=True)]
        with torch.autocast(waveforms.device.type, enabled=False):
            x = self.projection(self.feature_norm(self.convolve(waveforms)))
            frames = x.shape[1]
            x = self.norm(x + self.positions(x)[:, :frames])
            bias = self.biases.get(frames)  # read once, since threads share this object
            if self.compute_bias and bias is None:
                bias = self.compute_bias(frames, frames).to(x).contiguous()
                self.biases = {frames: bias}
            return [x := layer(x, bias) for layer in self.layers]

    def convolve(self, waveforms: Tensor) -> Tensor:
        """Return (batch, frames, channels).

        The first convolution is normalised over time. Its outputs' means and variances follow from
        those of its few inputs, so the norm is folded into its weights, for each example.
        """
        convolution = self.first.conv
        norm = self.first.layer_norm
        (size,) = convolution.kernel_size
        (stride,) = convolution.stride
        patches = waveforms.unfold(1, size, stride)
        weight = convolution.weight[:, 0]
        patches = patches - patches.mean(1, keepdim=True)  # (batch, time, size)
        # Speech is smooth, so the variance behind a high-pass filter is a small difference.
        precise_patches = patches.to(torch.float32 if patches.is_mps else torch.float64)
        covariance = precise_patches.mT @ precise_patches / patches.shape[1]
        taps = weight.to(precise_patches)
        variance = (taps @ covariance * taps).sum(-1).float()
        weight = weight.T * (norm.weight * (variance + norm.eps).rsqrt())[:, None]

        frames = self.frontend.num_frames(waveforms.shape[1])
        blocks = []
        hop = self.frontend.hop // stride
        span = (self.frontend.span - size) // stride + 1
        block = CPU_BLOCK if waveforms.is_cpu else frames
        for start in range(0, frames, block):
            block_patches = patches[:, start * hop : (start + block - 1) * hop + span]
            x = torch.ops.aten.gelu_(torch.baddbmm(norm.bias, block_patches, weight).to(self.dtype))
            for layer in self.convolutions:
                x = layer(x)
            blocks.append(x)
        return torch.cat(blocks, dim=1)
