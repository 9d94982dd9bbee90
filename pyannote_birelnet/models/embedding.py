"""Speaker embedding Models that pool the frames of a local encoder."""

from collections.abc import Sequence
from typing import Any

from pyannote.audio.core.task import Problem, Resolution, Specifications, Task
from torch import Tensor, nn
from torch.nn import functional as F

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.models.base import CompleteModel
from pyannote_birelnet.nn.pooling import compute_weighted_statistics
from pyannote_birelnet.nn.speaker import SpeakerEncoder


def make_embedding_specifications(duration: float) -> Specifications:
    return Specifications(Problem.REPRESENTATION, Resolution.CHUNK, duration)


class PooledModel(CompleteModel):
    """Map (batch, 1, samples) to (batch, dimension), with the interface of pyannote's ResNets.

    Its encoder has a `hop` and a `context`, in samples, which bounds its receptive field.
    """

    def __init__(
        self,
        encoder: nn.Module,
        pooled: int,
        dimension: int,
        sample_rate: int,
        num_channels: int,
        task: Task | None,
    ) -> None:
        if (sample_rate, num_channels) != (16000, 1):
            raise BirelnetError(
                f"the embedding model takes 16 kHz mono, got {sample_rate=}, {num_channels=}"
            )
        super().__init__(sample_rate=sample_rate, num_channels=num_channels, task=task)
        self.dimension = dimension
        self.encoder: Any = encoder
        self.head = nn.Sequential(
            nn.BatchNorm1d(2 * pooled),
            nn.Linear(2 * pooled, dimension, bias=False),
            nn.BatchNorm1d(dimension, affine=False),
        )
        if task is None:
            self.specifications = make_embedding_specifications(2.0)

    def forward_frames(self, waveforms: Tensor, encoder: nn.Module | None = None) -> Tensor:
        """Return (batch, frames, features), from `self.encoder` or its inference copy `encoder`."""
        return (encoder or self.encoder)(waveforms[:, 0])

    def attention(self, frames: Tensor) -> Tensor:
        """Return each frame's pooling weight, from its last feature: (batch, frames)."""
        return frames[..., -1]

    def pool(self, frames: Tensor, weights: Tensor) -> Tensor:
        """From weights (batch, speakers, frames) to (batch, speakers, dimension)."""
        statistics = compute_weighted_statistics(frames[..., :-1], weights)
        return self.head(statistics.flatten(0, 1)).unflatten(0, statistics.shape[:2])

    def forward_embedding(self, frames: Tensor, weights: Tensor | None = None) -> Tensor:
        """Pool frames. `weights` are (batch, steps) or (batch, speakers, steps), at any rate."""
        attention = self.attention(frames)[:, None]
        if weights is not None:
            masks = weights if weights.dim() == 3 else weights[:, None]
            attention = attention * F.interpolate(masks.float(), frames.shape[1])
        embeddings = self.pool(frames, attention)
        return embeddings if weights is not None and weights.dim() == 3 else embeddings[:, 0]

    def forward(self, waveforms: Tensor, weights: Tensor | None = None) -> Tensor:
        return self.forward_embedding(self.forward_frames(waveforms), weights)


class EmbeddingModel(PooledModel):
    """The bundled pipeline's embedding model.

    Args:
        channels: The channels of the three 2-D stages.
        width: The width of the 1-D stage.
        pooled: The number of features that are pooled over time.
        dimension: The size of an embedding.
    """

    def __init__(
        self,
        channels: Sequence[int] = (24, 40, 64),
        width: int = 256,
        pooled: int = 640,
        dimension: int = 128,
        sample_rate: int = 16000,
        num_channels: int = 1,
        task: Task | None = None,
    ) -> None:
        encoder = SpeakerEncoder(channels, width, pooled)
        super().__init__(encoder, pooled, dimension, sample_rate, num_channels, task)
        self.hparams.update(
            channels=list(channels), width=width, pooled=pooled, dimension=dimension
        )
