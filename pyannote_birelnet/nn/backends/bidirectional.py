"""A bidirectional wrapper for causal blocks."""

from collections.abc import Callable

from torch import Tensor, nn


class Bidirectional(nn.Module):
    """The sum of two branches with their own weights, one of which runs on reversed time."""

    def __init__(self, make_branch: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.forwards = make_branch()
        self.backwards = make_branch()

    def forward(self, x: Tensor) -> Tensor:
        return self.forwards(x) + self.backwards(x.flip(1)).flip(1)
