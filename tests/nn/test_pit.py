"""Permutation-invariant losses equal brute force."""

from itertools import permutations

import numpy as np
import pytest
import torch
from pyannote.audio.utils.loss import binary_cross_entropy
from pyannote.audio.utils.permutation import permutate
from pyannote.audio.utils.powerset import Powerset
from torch._subclasses import FakeTensorMode
from torch.nn import functional as F

from pyannote_birelnet.nn.pit import MultilabelPIT, PowersetPIT, compute_permutation_metrics


@pytest.mark.parametrize(("speakers", "max_active"), [(4, 2), (3, 2), (2, 1), (4, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_pit_equals_brute_force(speakers, max_active, seed):
    torch.manual_seed(seed)
    powerset = Powerset(speakers, max_active)
    target = powerset.mapping[torch.randint(len(powerset.mapping), (5, 17))]
    logits = torch.randn(5, 17, len(powerset.mapping), requires_grad=True)

    def compute_loss(example, labels):
        return F.cross_entropy(logits[example], powerset.to_powerset(labels).argmax(-1))

    candidates = [list(order) for order in permutations(range(speakers))]
    expected = (
        sum(min(compute_loss(b, target[b][:, order]) for order in candidates) for b in range(5)) / 5
    )
    loss, permuted_target = PowersetPIT(powerset.mapping)(logits.log_softmax(-1), target)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        sum(compute_loss(b, permuted_target[b]) for b in range(5)) / 5, expected
    )
    torch.testing.assert_close(*(torch.autograd.grad(x, logits) for x in (loss, expected)))


def test_pit_works_in_bfloat16_and_is_symmetric_with_three_active_speakers():
    torch.manual_seed(0)
    pit, log_probs = PowersetPIT(Powerset(4, 2).mapping), torch.randn(3, 40, 11).log_softmax(-1)
    target = (torch.rand(3, 40, 4) < 0.6).byte()
    with torch.autocast("cpu", torch.bfloat16):
        loss, _ = pit(log_probs.bfloat16(), target)
    assert loss.item() == pytest.approx(pit(log_probs, target.flip(-1))[0].item(), rel=0.01)


def test_pit_never_reads_from_the_device():
    pit = PowersetPIT(Powerset(4, 2).mapping)
    with FakeTensorMode(allow_non_fake_inputs=True):  # any read of a fake tensor raises
        assert pit(torch.empty(3, 9, 11), torch.empty(3, 9, 4))[1].shape == (3, 9, 4)


@pytest.mark.parametrize("speakers", [2, 3])
def test_multilabel_pit_equals_pyannotes(speakers):
    torch.manual_seed(speakers)
    logits, target = torch.randn(6, 30, speakers), (torch.rand(6, 30, speakers) < 0.4).float()

    def cost(a, b, **_):
        return F.binary_cross_entropy(a, b, reduction="none").mean(0)

    permuted, _ = permutate(target, logits.sigmoid(), cost)
    loss, permuted_target = MultilabelPIT(speakers)(logits, target)
    torch.testing.assert_close(loss, binary_cross_entropy(permuted, target))
    torch.testing.assert_close(loss, F.binary_cross_entropy_with_logits(logits, permuted_target))


@pytest.mark.parametrize("powerset", [False, True])
@pytest.mark.parametrize("speakers", [2, 3])
def test_continuous_influence_runs_from_layer_wise_to_group_wise(speakers, powerset):
    torch.manual_seed(0)
    classes, layers, batch = Powerset(speakers, 2), 5, 6
    target = classes.mapping[torch.randint(len(classes.mapping), (batch, 12))]
    outputs = torch.randn(layers, batch, 12, len(classes.mapping) if powerset else speakers)
    outputs = outputs.log_softmax(-1) if powerset else outputs

    def cost(output, labels):
        if powerset:
            return F.nll_loss(output, classes.to_powerset(labels).argmax(-1))
        return F.binary_cross_entropy_with_logits(output, labels)

    candidates = [list(order) for order in permutations(range(speakers))]
    costs = torch.tensor(
        [[[cost(x[b], target[b][:, o]) for o in candidates] for b in range(batch)] for x in outputs]
    )

    def compute_expected(weight):
        best = [
            sum(weight(abs(a - b)) * costs[b] for b in range(layers)).argmin(1)
            for a in range(layers)
        ]
        losses = [costs[a, range(batch), best[a]].mean() for a in range(layers)]
        return losses[-1] + sum(losses[:-1]) / (layers - 1), torch.stack(best)

    def compute_actual(sigma):
        pit = PowersetPIT(classes.mapping, sigma) if powerset else MultilabelPIT(speakers, sigma)
        return pit.compute_layer_losses(outputs, target)

    layer_wise, group_wise = compute_expected(lambda d: d == 0), compute_expected(lambda d: 1)
    limits = {0: layer_wise, 0.05: layer_wise, 1000: group_wise, np.inf: group_wise}
    for sigma, expected in {**limits, 1: compute_expected(lambda d: np.exp(-(d**2) / 2))}.items():
        torch.testing.assert_close(compute_actual(sigma), expected)
    assert layer_wise[0] < compute_actual(1)[0] < group_wise[0]


def test_permutation_metrics_count_changed_permutations():
    candidates = torch.tensor([[0, 0], [1, 0], [0, 1]])
    found = compute_permutation_metrics(candidates, torch.zeros_like(candidates))
    assert {k: float(x) for k, x in found.items()} == pytest.approx(
        {"PMR": 3 / 4, "ASR": 3 / 4, "ESR": 1 / 3}
    )
    assert compute_permutation_metrics(candidates[:, 1:], None) == {"PMR": 1, "ASR": 0.5}
