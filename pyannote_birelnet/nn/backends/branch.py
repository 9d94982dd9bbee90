"""The pre-norm residual layout that retention and attention share."""

from torch import Tensor, nn


class Branch(nn.Module):
    """A layer that mixes frames, then a feed-forward layer. Checkpoints use its `name`."""

    def __init__(
        self, name: str, mixer: nn.Module, width: int, hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.add_module(f"{name}_norm", nn.LayerNorm(width))
        self.add_module(name, mixer)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.SiLU(), nn.Linear(hidden, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        norm, mixer, feed_forward, dropout = self.children()
        x = x + dropout(mixer(norm(x)))
        return x + dropout(feed_forward(x))
