"""The learned weighted sum of a front end's layers."""

import torch
from torch import Tensor, nn


class LayerSum(nn.Module):
    """A softmax-weighted sum, from (batch, frames, layers, width) to (batch, frames, width).

    `standardize` first gives each feature of each layer zero mean and unit variance, for encoders
    whose layers differ in scale or have a few outlier features.
    """

    def __init__(self, layers: int, width: int, standardize: bool = False) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(layers))
        norm = nn.BatchNorm1d(layers * width, affine=False)
        self.norm = norm if standardize else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x.flatten(2).flatten(0, 1)).view(x.shape)
        return (self.logits.softmax(0).expand(*x.shape[:2], 1, -1) @ x)[:, :, 0]
