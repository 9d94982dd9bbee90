"""Permutation-invariant losses, for a whole batch at once and without leaving the device."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def compute_influence_matrix(
    layers: int, sigma: float, device: torch.device | None = None
) -> Tensor:
    """Return the weight of each layer's costs in each layer's permutation: (layers, layers).

    A `sigma` of 0 gives layer-wise PIT, infinity group-wise PIT, and any other the
    continuous-influence PIT of Jung and Kim 2026.
    """
    if sigma == 0:
        return torch.eye(layers, device=device)
    depth = torch.arange(layers, device=device)
    return (-((depth[:, None] - depth) / sigma).square() / 2).exp()


class PIT(nn.Module):
    """The loss under the optimal permutation of speakers. Subclasses define the costs."""

    permutations: Tensor

    def __init__(self, speaker_count: int, sigma: float = 0.0) -> None:
        super().__init__()
        self.sigma = sigma
        permutations = torch.tensor(list(itertools.permutations(range(speaker_count))))
        self.register_buffer("permutations", permutations, persistent=False)

    def compute_costs(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Map (layers, batch, frames, classes) to mean losses (layers, batch, permutations)."""
        raise NotImplementedError

    def combine_pair_costs(self, pairs: Tensor) -> Tensor:
        """Map the costs of pairs (..., outputs, speakers) to (..., permutations)."""
        outputs = torch.arange(pairs.shape[-1], device=pairs.device)
        return pairs[..., outputs, self.permutations].mean(-1)

    def select_permutations(self, costs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last layer's loss plus the others' mean, and (layers, batch) permutations."""
        mixed = torch.tensordot(
            compute_influence_matrix(len(costs), self.sigma, costs.device), costs.detach(), 1
        )
        best_indices = mixed.argmin(-1)
        losses = costs.gather(-1, best_indices[..., None]).mean((1, 2))
        return losses[-1] + losses[:-1].sum() / max(1, len(losses) - 1), best_indices

    def compute_layer_losses(self, outputs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(outputs.device.type, enabled=False):
            return self.select_permutations(self.compute_costs(outputs.float(), target.float()))

    def permute_target(self, target: Tensor, best_indices: Tensor) -> Tensor:
        return target.gather(-1, self.permutations[best_indices][:, None].expand_as(target))

    def forward(self, outputs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Return one layer's loss, and the optimally permuted target (batch, frames, speakers)."""
        loss, (best_indices,) = self.compute_layer_losses(outputs[None], target)
        return loss, self.permute_target(target, best_indices)


class MultilabelPIT(PIT):
    """Binary cross-entropy, on each speaker's logit."""

    def compute_costs(self, outputs: Tensor, target: Tensor) -> Tensor:
        pairs = F.softplus(outputs).mean(-2)[..., None] - outputs.mT @ target / target.shape[1]
        return self.combine_pair_costs(pairs)


class PowersetPIT(PIT):
    """Cross-entropy, on log-probabilities of classes.

    `mapping` (classes, speakers) has each class's active speakers. In a frame with more speakers
    than any class has, every largest subset of them counts as correct.
    """

    mapping: Tensor
    permuted_classes: Tensor

    def __init__(self, mapping: Tensor, sigma: float = 0.0) -> None:
        super().__init__(mapping.shape[1], sigma)
        # permuted_classes[p, c] is the class that c becomes when the speakers are permuted by p.
        is_equal = mapping[:, self.permutations].transpose(0, 1)[:, :, None] == mapping
        self.register_buffer("mapping", mapping.float(), persistent=False)
        self.register_buffer(
            "permuted_classes", is_equal.all(-1).int().argmax(-1), persistent=False
        )

    def compute_costs(self, outputs: Tensor, target: Tensor) -> Tensor:
        agreement = (2 * target - 1) @ self.mapping.T
        correct = (agreement == agreement.amax(-1, keepdim=True)).float()
        correct = correct / correct.sum(-1, keepdim=True)
        # cost[..., c, d]: the loss of predicting class d in the frames whose target is c.
        cost = -correct.mT @ outputs / target.shape[1]
        classes = torch.arange(len(self.mapping), device=cost.device)
        return cost[..., classes, self.permuted_classes].sum(-1)


def compute_permutation_metrics(permutations: Tensor, previous: Tensor | None) -> dict[str, Tensor]:
    """Measure the instability of permutations (layers, examples), as ratios.

    PMR: inner layers that differ from the last. ASR: neighbouring layers that differ.
    ESR: choices that differ from the `previous` ones, of the same examples an epoch before.
    """
    changes = {
        "PMR": permutations[:-1] != permutations[-1],
        "ASR": permutations[:-1] != permutations[1:],
    }
    if previous is not None:
        changes["ESR"] = permutations != previous
    return {name: changed.float().mean() for name, changed in changes.items()}
