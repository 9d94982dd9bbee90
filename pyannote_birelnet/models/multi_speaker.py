"""The multi-speaker embedding Model of Thienpondt and Demuynck 2026."""

from collections.abc import Sequence
from typing import Self

import torch
from pyannote.audio.core.task import Task
from torch import Tensor, nn

from pyannote_birelnet.models.embedding import PooledModel
from pyannote_birelnet.nn.ecapa2 import Ecapa2


class MultiSpeakerModel(PooledModel):
    """ECAPA2, whose attention serves as voice activity, with an activity module for two speakers.

    Called as any embedding Model, it gives one speaker's embedding. The defaults are the paper's.

    Args:
        channels, blocks: Of each 2-D stage. All but the first halve the frequencies.
        width, pooled: The channels of the 1-D stage, and of its output.
        hidden: The size of the attention's and the LSTMs' hidden layers.
        hop: Samples from one frame to the next.
        first_stride: By how much the first stage divides the frequencies.
    """

    speech_logit: Tensor  # the attention above which a frame is speech

    def __init__(
        self,
        channels: Sequence[int] = (164, 164, 164, 192, 192),
        blocks: Sequence[int] = (3, 4, 4, 4, 5),
        width: int = 1024,
        pooled: int = 1536,
        dimension: int = 192,
        hidden: int = 256,
        hop: int = 160,
        first_stride: int = 1,
        sample_rate: int = 16000,
        num_channels: int = 1,
        task: Task | None = None,
    ) -> None:
        encoder = Ecapa2(channels, blocks, width, pooled, hop, first_stride)
        super().__init__(encoder, pooled, dimension, sample_rate, num_channels, task)
        self.hparams.update(channels=list(channels), blocks=list(blocks), width=width)
        self.hparams.update(pooled=pooled, dimension=dimension)
        self.hparams.update(hidden=hidden, hop=hop, first_stride=first_stride)
        self.voice = nn.Sequential(nn.Linear(pooled, hidden), nn.Tanh(), nn.Linear(hidden, 1))
        self.register_buffer("speech_logit", torch.zeros(()))
        self.lstm = nn.LSTM(pooled, hidden, 2, batch_first=True, bidirectional=True)
        self.speakers = nn.Linear(2 * hidden, 2)
        self.set_stage(multi_speaker=False)

    def set_stage(self, multi_speaker: bool) -> None:
        """Choose what learns: the encoder and its attention, or the activity module."""
        self.multi_speaker = multi_speaker
        for module in (self.encoder, self.voice):
            module.requires_grad_(not multi_speaker)
        for module in (self.lstm, self.speakers):
            module.requires_grad_(multi_speaker)
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.multi_speaker)
        return self

    def forward_frames(self, waveforms: Tensor, encoder: nn.Module | None = None) -> Tensor:
        """Return (batch, frames, features). The last feature is the voice's logit."""
        frames = (encoder or self.encoder)(waveforms[:, 0])
        return torch.cat([frames, self.voice(frames)], dim=-1)

    def attention(self, frames: Tensor) -> Tensor:
        return frames[..., -1].float().softmax(-1)

    def forward_speakers(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return two embeddings (batch, 2, dimension), and their activity (batch, 2, frames).

        A softmax over time hides any offset of a speaker's logits, so the activity is the share of
        each speaker's attention that a frame gets.
        """
        logits = self.speakers(self.lstm(frames[..., :-1])[0]).mT + frames[:, None, :, -1]
        attention = logits.float().softmax(-1)
        return self.pool(frames, attention), attention
