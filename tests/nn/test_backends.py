"""The back ends equal their reference implementations."""

import pytest
import torch
import transformers
from transformers.models.mamba.modeling_mamba import MambaMixer

from pyannote_birelnet.nn.backends import BACKENDS
from pyannote_birelnet.nn.backends.attention import MultiHead
from pyannote_birelnet.nn.backends.mamba import Mamba

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", BACKENDS)
def test_back_ends_keep_the_shape_and_see_both_ways(name, device):
    torch.manual_seed(0)
    backend = BACKENDS[name](16, blocks=2, **({} if name == "mamba" else {"dropout": 0}))
    expected = backend(x := torch.randn(2, 21, 16))
    actual = backend.to(device)(x := x.to(device).requires_grad_())
    torch.testing.assert_close(actual.cpu(), expected, atol=5e-3, rtol=0)
    actual[0, 10, 0].backward()
    assert x.grad[0, [7, 13]].any(1).all() and not x.grad[1].any()
    with torch.autocast(device, torch.bfloat16):
        assert backend(x).isfinite().all()


@pytest.mark.parametrize(("frames", "chunk"), [(1, 4), (13, 4), (13, 13), (16, 1)])
def test_mamba_equals_transformers_in_outputs_and_gradients(frames, chunk):
    torch.manual_seed(0)
    layer, x = Mamba(16, 5, 4, 2, chunk), torch.randn(2, frames, 16)
    oracle = MambaMixer(transformers.MambaConfig(hidden_size=16, state_size=5), 0)
    oracle.load_state_dict(layer.state_dict())
    actual, expected = layer(x), oracle(x)
    torch.testing.assert_close(actual, expected)
    (actual.square().sum() + expected.square().sum()).backward()
    gradients = (
        {name: w.grad for name, w in module.named_parameters()} for module in (layer, oracle)
    )
    torch.testing.assert_close(*gradients)


def test_attention_equals_torchs():
    layer, oracle = MultiHead(8, 2), torch.nn.MultiheadAttention(8, 2, batch_first=True)
    oracle.in_proj_weight.data = torch.cat([layer.query.weight, layer.memory.weight])
    oracle.in_proj_bias.data = torch.cat([layer.query.bias, layer.memory.bias])
    oracle.out_proj.load_state_dict(layer.output.state_dict())
    queries, frames = torch.randn(2, 3, 8), torch.randn(2, 9, 8)
    torch.testing.assert_close(layer(queries, frames), oracle(queries, frames, frames)[0])
