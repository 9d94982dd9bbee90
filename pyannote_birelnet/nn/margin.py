"""The additive angular margin softmax of Deng et al. 2019."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class AngularMargin(nn.Module):
    def __init__(self, dimension: int, class_count: int, scale: float = 30.0) -> None:
        super().__init__()
        self.scale = scale
        self.centres = nn.Parameter(0.02 * torch.randn(class_count, dimension))

    def forward(
        self, embeddings: Tensor, labels: Tensor, margin: float, group_size: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Return each example's loss, and whether its own class is the nearest.

        Each `group_size` consecutive examples have different classes, and are additional
        negatives for each other.
        """
        with torch.autocast(embeddings.device.type, enabled=False):
            embeddings = F.normalize(embeddings.float())
            cosines = embeddings @ F.normalize(self.centres).T
            angles = cosines.gather(1, labels[:, None]).clamp(-1 + 1e-6, 1 - 1e-6).acos()
            targets = (angles + margin).clamp(max=torch.pi).cos()
            groups = embeddings.unflatten(0, (-1, group_size))
            is_self = torch.eye(group_size, dtype=torch.bool, device=groups.device)
            negatives = (groups @ groups.mT).masked_fill(is_self, -torch.inf).flatten(0, 1)
            logits = torch.cat([cosines.scatter(1, labels[:, None], targets), negatives], dim=1)
            loss = F.cross_entropy(self.scale * logits, labels, reduction="none")
        return loss, cosines.argmax(1) == labels
