"""The bidirectional retention network of You et al. 2026."""

from collections.abc import Sequence

from torch import nn

from pyannote_birelnet.nn.backends.bidirectional import Bidirectional
from pyannote_birelnet.nn.backends.branch import Branch
from pyannote_birelnet.nn.retention import Retention


class BiRetNet(nn.Sequential):
    """The defaults are the paper's.

    `chunk` (frames) changes the cost, not the result. `decays`, one a head, default to 1.
    `final_norm` ends with a LayerNorm, which allows higher learning rates.
    """

    def __init__(
        self,
        width: int = 256,
        blocks: int = 4,
        heads: int = 4,
        chunk: int = 100,
        decays: Sequence[float] | None = None,
        expansion: int = 4,
        dropout: float = 0.1,
        final_norm: bool = False,
    ) -> None:
        def make_branch() -> Branch:
            retention = Retention(width, heads, chunk, decays or [1.0] * heads)
            return Branch("retention", retention, width, expansion * width, dropout)

        super().__init__(*(Bidirectional(make_branch) for _ in range(blocks)))
        if final_norm:
            self.append(nn.LayerNorm(width))
