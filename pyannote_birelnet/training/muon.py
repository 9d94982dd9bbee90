"""The Muon optimizer (Jordan et al. 2024), scaled as by Liu et al. 2025 to take AdamW's rates.

torch.optim.Muon takes only 2-D weights, leaves the others to a second optimizer, and always works
in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pyannote_birelnet.nn.hardware import get_fast_dtype

MOMENTUM = 0.93
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315  # from Jordan et al.
UPDATE_RMS = 0.2  # that of AdamW, from Liu et al.


def orthogonalize(matrices: Tensor) -> Tensor:
    """Move the singular values of (batch, rows, columns) near 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    x = x.bfloat16() if get_fast_dtype(x.device) == torch.bfloat16 else x
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        x = torch.baddbmm(x, polynomial, x, beta=linear)
    return x.to(matrices.dtype)


class Muon(torch.optim.AdamW):
    """Orthogonalized momentum for the groups at even indices, and AdamW for the others."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, weight_decay: float) -> None:
        super().__init__(groups, lr=lr, betas=(0.9, 0.99), weight_decay=weight_decay)

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups[::2]:
            weights_by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    weights_by_shape[weight.shape].append(weight)
            for weights in weights_by_shape.values():
                self._update_weights(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _update_weights(self, weights: list[Any], lr: float, weight_decay: float) -> None:
        """Update weights of one shape together, which saves kernel launches on a GPU."""
        for weight in weights:
            if not self.state[weight]:
                self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        updates = torch.stack(gradients).lerp_(torch.stack(momenta), MOMENTUM).flatten(2)
        step_size = lr * UPDATE_RMS * max(updates.shape[1:]) ** 0.5
        updates = orthogonalize(updates).reshape(len(weights), *weights[0].shape)
        torch._foreach_mul_(weights, 1 - lr * weight_decay)
        torch._foreach_add_(weights, updates.unbind(), alpha=-step_size)
        for weight in weights:
            weight.grad = None  # so that AdamW skips it
