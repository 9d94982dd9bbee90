"""Layers for inference-only copies of networks. A `dtype` of torch.int8 quantizes products."""

import copy
import zlib
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from pyannote_birelnet.nn.hardware import get_fast_dtype
from pyannote_birelnet.nn.quantization import (
    TYPICAL_ROW_COUNT,
    QuantizedConv2d,
    QuantizedLinear,
    RowQuantizedLinear,
    get_activation_dtype,
)

Frozen = TypeVar("Frozen")

_frozen_copies: WeakKeyDictionary[nn.Module, tuple[Any, Any]] = WeakKeyDictionary()


def get_frozen_copy(
    model: nn.Module, dtype: torch.dtype, freeze: Callable[[Any, torch.dtype], Frozen]
) -> Frozen:
    """Return `freeze(model, dtype)`, which is reused on a CPU while the weights stay the same.

    The result must not refer to `model` itself, or neither is ever freed.
    """
    tensors = list(chain(model.parameters(), model.buffers()))
    if not all(tensor.is_cpu for tensor in tensors):
        _frozen_copies.pop(model, None)
        return freeze(model, dtype)
    # Version counters miss changes through `.data`, so the contents are compared.
    checksums = [zlib.crc32(x.detach().flatten().view(torch.uint8).numpy().data) for x in tensors]
    key = (freeze, dtype, checksums, list(map(id, model.modules())))
    entry = _frozen_copies.get(model)
    if entry is None or entry[0] != key:
        entry = _frozen_copies[model] = (key, freeze(model, dtype))
    return entry[1]


class PackedLinear:
    """Linear layers of one input, concatenated, and optionally a SiLU.

    On a CPU they are packed for oneDNN, which applies the SiLU in the same pass.
    """

    def __init__(self, *layers: nn.Linear, dtype: torch.dtype, silu: bool = False) -> None:
        weights: list[Tensor] = [layer.weight for layer in layers]
        weight = (torch.cat(weights) if weights[1:] else weights[0]).detach()
        biases: list[Tensor] = [
            x.weight.new_zeros(x.out_features) if x.bias is None else x.bias for x in layers
        ]
        bias = torch.cat(biases).detach()
        self.function: Callable[[Tensor], Tensor]
        activation = "swish" if silu else "none"
        has_kernel = weight.is_cpu and dtype in (torch.float32, get_fast_dtype(weight.device))
        if dtype == torch.int8:
            self.function = QuantizedLinear(weight, bias, activation)
        elif has_kernel and torch.backends.mkldnn.is_available():
            packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), TYPICAL_ROW_COUNT)
            self.function = partial(_apply_packed_linear, packed, bias.to(dtype), activation)
        else:
            self.function = partial(_apply_linear, weight.to(dtype), bias.to(dtype), silu)

    def __call__(self, x: Tensor) -> Tensor:
        return self.function(x)


def _apply_packed_linear(weight: Tensor, bias: Tensor, activation: str, x: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], "")


def _apply_linear(weight: Tensor, bias: Tensor, silu: bool, x: Tensor) -> Tensor:
    y = F.linear(x, weight, bias)
    return F.silu(y, inplace=True) if silu else y


class FeedForward:
    def __init__(self, expand: nn.Linear, contract: nn.Linear, dtype: torch.dtype) -> None:
        self.expand = PackedLinear(expand, dtype=dtype)
        self.contract: Callable[[Tensor], Tensor]
        if dtype == torch.int8:
            self.contract = RowQuantizedLinear(contract.weight.detach(), contract.bias.detach())
        else:
            self.contract = PackedLinear(contract, dtype=dtype)

    def __call__(self, x: Tensor) -> Tensor:
        return self.contract(torch.ops.aten.gelu_(self.expand(x)))


class Norm:
    def __init__(self, norm: nn.LayerNorm, dtype: torch.dtype) -> None:
        self.weight = norm.weight.to(get_activation_dtype(dtype))
        self.bias = norm.bias.to(get_activation_dtype(dtype))
        self.eps = norm.eps

    def __call__(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self.weight, self.bias, self.eps)


class Convolution:
    """A Conv1d and a GELU, on (batch, time, channels)."""

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        float_dtype = get_activation_dtype(dtype)
        weight = layer.weight[:, :, None].to(float_dtype, memory_format=torch.channels_last)
        bias = None if layer.bias is None else layer.bias.to(float_dtype)
        stride = (1, *layer.stride)
        padding = (0, *layer.padding)
        self.function: Callable[[Tensor], Tensor]
        if dtype == torch.int8 and layer.groups == 1:
            self.function = QuantizedConv2d(weight, bias, stride, padding, (1, 1))
        else:
            options = {"stride": stride, "padding": padding, "groups": layer.groups}
            self.function = partial(F.conv2d, weight=weight, bias=bias, **options)

    def __call__(self, x: Tensor) -> Tensor:
        y = self.function(x[:, None].permute(0, 3, 1, 2))
        return torch.ops.aten.gelu_(y.permute(0, 2, 3, 1)[:, 0])


class ChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=torch.channels_last)


def fuse_batch_norm(network: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Copy a network, with each 2-D batch norm folded into the convolution declared before it."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for module in list(network.modules()):
        for (first, convolution), (second, norm) in pairwise(list(module.named_children())):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, first, _convert_conv2d(fuse_conv_bn_eval(convolution, norm), dtype))
                setattr(module, second, ChannelsLast())
    return network


def _convert_conv2d(layer: Any, dtype: torch.dtype) -> nn.Module:
    # A convolution of the spectrogram itself is cheap, and the most sensitive to quantization.
    if dtype == torch.int8 and layer.in_channels > 1 and layer.groups == 1:
        geometry = (layer.stride, layer.padding, layer.dilation)
        return QuantizedConv2d(layer.weight, layer.bias, *geometry)
    return layer.to(get_activation_dtype(dtype), memory_format=torch.channels_last)
