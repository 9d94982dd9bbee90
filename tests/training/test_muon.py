"""The Muon optimizer."""

import torch
from torch.nn import functional as F

from pyannote_birelnet.training.muon import Muon, orthogonalize


def test_muon_orthogonalizes_and_minimizes():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalize(torch.randn(1, 48, 16)))
    assert values.min() > 0.6 and values.max() < 1.25
    layer, x = torch.nn.Linear(16, 16), torch.randn(64, 16)
    optimizer = Muon(
        [{"params": [layer.weight]}, {"params": [layer.bias]}], lr=0.03, weight_decay=0
    )
    for _ in range(200):
        optimizer.zero_grad()
        (loss := F.mse_loss(layer(x), x + 1)).backward()
        optimizer.step()
    assert loss < 0.02


def test_weights_of_one_shape_get_the_updates_that_they_would_get_alone():
    torch.manual_seed(0)
    together = [torch.nn.Parameter(torch.randn(16, 4, 3)) for _ in range(3)]
    alone = [torch.nn.Parameter(weight.detach().clone()) for weight in together]
    for weights in (together, *([weight] for weight in alone)):
        for weight in weights:
            weight.grad = weight.detach() ** 3
        Muon([{"params": weights}], lr=0.1, weight_decay=0.1).step()
    torch.testing.assert_close(together, alone, atol=2e-3, rtol=0)
