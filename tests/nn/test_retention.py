"""The three forms of retention agree."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from pyannote_birelnet.nn.backends.biretnet import BiRetNet
from pyannote_birelnet.nn.retention import (
    chunkwise_retention,
    parallel_retention,
    recurrent_retention,
)


def make_inputs(frames, dtype=torch.float64):
    generator = torch.Generator().manual_seed(frames)
    shapes = [(2, 3, frames, width) for width in (4, 4, 6)]
    tensors = [torch.randn(shape, generator=generator, dtype=dtype) for shape in shapes]
    return [x.requires_grad_() for x in tensors], torch.tensor([0.5, 0.97, 1.0], dtype=dtype)


@pytest.mark.parametrize("frames", [1, 2, 6, 7, 8, 15, 101])
@pytest.mark.parametrize("chunk", [None, 1, 7, 100])
def test_every_form_gives_the_recurrent_outputs_and_gradients(frames, chunk):
    qkv, decay = make_inputs(frames)
    expected = recurrent_retention(*qkv, decay)
    actual = chunkwise_retention(*qkv, decay, chunk) if chunk else parallel_retention(*qkv, decay)
    torch.testing.assert_close(actual, expected)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, qkv, direction) for y in (actual, expected))
    )


def test_the_recurrent_form_is_the_formula():
    (q, k, v), decay = make_inputs(5)
    terms = [0.97 ** (4 - m) * (q[0, 1, 4] @ k[0, 1, m]) * v[0, 1, m] for m in range(5)]
    torch.testing.assert_close(recurrent_retention(q, k, v, decay)[0, 1, 4], sum(terms))


def test_chunkwise_work_and_memory_are_linear():
    def measure_cost(frames):
        qkv, decay = make_inputs(frames)
        kept = []
        hooks = torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()), id)
        with FlopCounterMode(display=False) as counter, hooks:
            chunkwise_retention(*qkv, decay, 20)
        return counter.get_total_flops(), sum(kept)

    for short, long in zip(measure_cost(400), measure_cost(1600), strict=True):
        assert long / short == pytest.approx(4, rel=0.05)


def test_the_state_stays_exact_in_bfloat16():
    ones = torch.ones(1, 1, 4000, 1, dtype=torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        assert chunkwise_retention(ones, ones, ones, torch.ones(1), 3)[0, 0, -1].item() == 4000


@pytest.mark.parametrize("chunk", [1, 16, 100])
def test_chunk_size_changes_nothing_in_either_direction(chunk):
    def run(size):
        torch.manual_seed(0)
        return BiRetNet(16, 2, 2, size, [0.9, 1.0]).double().eval()(torch.randn(2, 53, 16).double())

    torch.testing.assert_close(run(chunk), run(53))


def test_each_frame_sees_both_ways():
    x = torch.randn(1, 9, 16, requires_grad=True)
    BiRetNet(16, 1, 2, 4).eval()(x)[0, 4].square().sum().backward()
    assert (x.grad.abs().sum(2) > 0).all()
