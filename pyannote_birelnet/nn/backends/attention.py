"""A Transformer encoder. torch's own allocates all frames × frames weights in eval mode."""

from torch import Tensor, nn
from torch.nn import functional as F

from pyannote_birelnet.nn.backends.branch import Branch


class MultiHead(nn.Module):
    """Queries (batch, count, width) attend to frames (batch, frames, width), or to themselves."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"heads must divide the width, got {heads=}, {width=}")
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.memory = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, queries: Tensor, frames: Tensor | None = None) -> Tensor:
        memory = self.memory(queries if frames is None else frames).chunk(2, dim=-1)
        q, k, v = (
            x.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(queries), *memory)
        )
        return self.output(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class Attention(nn.Sequential):
    """Pre-norm blocks without position embeddings, and a final LayerNorm."""

    def __init__(
        self,
        width: int = 256,
        blocks: int = 4,
        heads: int = 4,
        expansion: int = 4,
        dropout: float = 0.1,
    ) -> None:
        def make_block() -> Branch:
            return Branch("attention", MultiHead(width, heads), width, expansion * width, dropout)

        super().__init__(*(make_block() for _ in range(blocks)), nn.LayerNorm(width))
