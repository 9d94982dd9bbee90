"""The attractor head, and the feedback layer of self-conditioning."""

import torch
from torch import Tensor, nn

from pyannote_birelnet.nn.backends.attention import MultiHead


class Attractors(nn.Module):
    """The head of EEND-NA: one learned query a speaker finds that speaker's attractor."""

    def __init__(self, width: int, speakers: int, heads: int = 4) -> None:
        super().__init__()
        self.out_features = speakers
        self.queries = nn.Parameter(torch.randn(speakers, width))
        self.attention = MultiHead(width, heads)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits (batch, frames, speakers), and attractors (batch, speakers, width)."""
        attractors = self.attention(self.queries.expand(len(frames), -1, -1), frames)
        return frames @ attractors.mT * frames.shape[-1] ** -0.5, attractors


def make_feedback_layer(inputs: int, width: int) -> nn.Linear:
    """Make a self-conditioning matrix of zeros, so that untrained predictions have no effect."""
    layer = nn.Linear(inputs, width, bias=False)
    nn.init.zeros_(layer.weight)
    return layer
