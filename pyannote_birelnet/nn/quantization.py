"""Dynamic int8 quantization on x86 CPUs, with oneDNN's kernels.

Weights have one scale per output channel, and activations one scale and zero point per call, so
no calibration data is needed. Inputs and outputs are float32.
"""

import math
import platform
from functools import cache

import torch
from torch import Tensor, nn

MAX_WEIGHT = 127
ACTIVATION_STEPS = 254  # of uint8's 255, which leaves one for rounding the zero point
TYPICAL_ROW_COUNT = 500  # a hint for the packing of linear layers


@cache
def supports_int8() -> bool:
    """Return whether this CPU and this build of torch have the int8 kernels."""
    return (
        platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and hasattr(torch.ops.onednn, "qconv_pointwise")
    )


def get_activation_dtype(dtype: torch.dtype) -> torch.dtype:
    """Return the data type between the layers of a network whose products run in `dtype`."""
    return torch.float32 if dtype == torch.int8 else dtype


def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return int8 values of (output_channels, input_channels, ...), and each output's scale.

    Without VNNI, the products of two adjacent input channels are summed in a saturating int16. The
    sum of two such weights is therefore limited too: to 128 after rounding, as 128 * 255 fits.
    """
    weight = weight.detach().float()
    pair_sums = weight[:, :-1:2] + weight[:, 1::2]
    magnitudes = torch.cat([weight, pair_sums], dim=1).abs_().flatten(1)
    scales = magnitudes.amax(1).clamp(min=1e-12) / MAX_WEIGHT
    values = (weight.flatten(1) / scales[:, None]).round_()
    return values.to(torch.int8).view(weight.shape), scales


def _truncate_to_uint8(x: Tensor) -> Tensor:
    return x.to(torch.int16).to(torch.uint8)  # several times faster than a direct conversion


def quantize_activations(x: Tensor) -> tuple[Tensor, float, int]:
    """Return uint8 values, a scale and a zero point, such that x ≈ scale * (values - zero point).

    If `x` is not finite, the scale is NaN.
    """
    in_memory_order = x.permute(sorted(range(x.dim()), key=x.stride, reverse=True))
    minimum, maximum = map(float, torch.aminmax(in_memory_order))
    if not math.isfinite(maximum - minimum):
        return torch.zeros_like(x, dtype=torch.uint8), math.nan, 0
    minimum = min(minimum, 0)
    scale = max(maximum - minimum, -minimum, 1e-12) / ACTIVATION_STEPS
    zero_point = round(-minimum / scale)
    # The conversion truncates, so half a step is added to round.
    shifted = torch.add(x.new_tensor(zero_point + 0.5), x, alpha=1 / scale)
    return _truncate_to_uint8(shifted), scale, zero_point


class QuantizedLinear:
    """Map (..., input_features) to (..., output_features). `activation` is oneDNN's name."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: str = "none") -> None:
        self.activation = activation
        values, scales = quantize_weight(weight)
        packed = torch.ops.onednn.qlinear_prepack(values, [TYPICAL_ROW_COUNT, weight.shape[1]])
        self.weights = (packed, scales, torch.zeros(len(scales), dtype=torch.int64), bias.float())

    def __call__(self, x: Tensor) -> Tensor:
        outputs = self.multiply(*quantize_activations(x.reshape(-1, x.shape[-1])))
        return outputs.view(*x.shape[:-1], -1)

    def multiply(self, values: Tensor, scale: float, zero_point: int) -> Tensor:
        """Apply the layer to (rows, input_features) inputs that are already quantized."""
        return torch.ops.onednn.qlinear_pointwise(
            values, scale, zero_point, *self.weights, 1.0, 0, torch.float32, self.activation, [], ""
        )


class RowQuantizedLinear:
    """Like `QuantizedLinear`, with one scale for each row, at the cost of a pass over the output.

    It suits the output of a GELU, which has a common minimum and a few large values.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.linear = QuantizedLinear(weight, torch.zeros_like(bias))
        values, scales = quantize_weight(weight)
        self.weight_sums = values.sum(1) * scales
        self.bias = bias.float()

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        minimum = rows.amin()
        scales = (rows.amax(1, keepdim=True) - minimum).clamp_(min=1e-3) / ACTIVATION_STEPS
        values = _truncate_to_uint8((rows * scales.reciprocal()).add_(0.5 - minimum / scales))
        outputs = self.linear.multiply(values, 1.0, 0)
        torch.addcmul(self.bias + minimum * self.weight_sums, outputs, scales, out=outputs)
        return outputs.view(*x.shape[:-1], -1)


class QuantizedConv2d(nn.Module):
    """A zero-padded convolution, whose inputs and outputs are channels-last."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        stride: tuple[int, ...],
        padding: tuple[int, ...],
        dilation: tuple[int, ...],
    ) -> None:
        super().__init__()
        values, scales = quantize_weight(weight)
        self.geometry = (list(stride), list(padding), list(dilation), 1)
        packed = torch.ops.onednn.qconv_prepack(values, scales, 1.0, 0, *self.geometry)
        bias = None if bias is None else bias.detach().float()
        self.weights = (packed, scales, torch.zeros(len(scales), dtype=torch.int64), bias)

    def forward(self, x: Tensor) -> Tensor:
        inputs = quantize_activations(x)
        return torch.ops.onednn.qconv_pointwise(
            *inputs, *self.weights, *self.geometry, 1.0, 0, torch.float32, "none", [], ""
        )
