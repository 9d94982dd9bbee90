import pytest
import torch
from torch.nn import functional as F

from pyannote_birelnet.nn import quantization

pytestmark = pytest.mark.skipif(not quantization.supports_int8(), reason="needs an x86 CPU")


def round_trip_activations(x):
    values, scale, zero_point = quantization.quantize_activations(x)
    return scale * (values.float() - zero_point)


def round_trip_weight(weight):
    values, scales = quantization.quantize_weight(weight)
    return (values.flatten(1) * scales[:, None]).view(weight.shape)


@pytest.mark.parametrize(("low", "high"), [(-3, 5), (0, 1e4), (2, 3), (-3, -2), (0, 0), (-1e-3, 9)])
def test_activations_are_within_half_a_step(low, high):
    x = torch.linspace(low, high, 3000).view(3, -1).T
    step = (max(high, 0) - min(low, 0)) / quantization.ACTIVATION_STEPS
    assert (round_trip_activations(x) - x).abs().max() <= 0.501 * step


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_non_finite_activations_give_nan(value):
    assert round_trip_activations(torch.tensor([1, value])).isnan().all()


@pytest.mark.parametrize("activation", ["none", "swish"])
def test_linear_equals_the_product_of_the_rounded_values(activation):
    torch.manual_seed(0)
    weight = torch.randn(9, 37)
    weight[0] = 1  # with inputs at their maximum, this would saturate 8-bit weights
    weight[1] = 0
    weight[2] = torch.tensor([1, 0, 0, 1] * 9 + [1])  # and this, other pairs than (0, 1), (2, 3)
    weight[3] = torch.tensor([1, 0] * 18 + [1])
    bias = torch.randn(9)
    x = torch.randn(2, 5, 37)
    x[0, 0] = x.max()
    expected = F.linear(round_trip_activations(x), round_trip_weight(weight), bias)
    expected = F.silu(expected) if activation == "swish" else expected
    actual = quantization.QuantizedLinear(weight, bias, activation)(x)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("geometry", [((1, 1), (1, 1), (1, 1)), ((1, 2), (0, 2), (1, 2))])
def test_convolution_equals_that_of_the_rounded_values(geometry):
    torch.manual_seed(0)
    weight = torch.randn(6, 5, 3, 3)
    bias = torch.randn(6)
    x = torch.randn(2, 5, 7, 11).contiguous(memory_format=torch.channels_last)
    weight[0] = torch.tensor([1, 0, 0, 1, 1])[:, None, None]  # saturates other channel pairs
    x[0, :, :4] = x.max()
    expected = F.conv2d(round_trip_activations(x), round_trip_weight(weight), bias, *geometry)
    actual = quantization.QuantizedConv2d(weight, bias, *geometry)(x)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-4)


def test_row_scales_keep_small_rows_accurate_beside_large_ones():
    torch.manual_seed(0)
    weight = torch.randn(9, 38)
    bias = torch.randn(9)
    x = F.gelu(torch.randn(2, 5, 38))
    x[1, 0, 0] = 1000
    expected = F.linear(x, round_trip_weight(weight), bias)
    actual = quantization.RowQuantizedLinear(weight, bias)(x)
    torch.testing.assert_close(actual[0], expected[0], atol=0.1, rtol=0)
