"""The features of end-to-end diarization: they have no trainable weights."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from pyannote_birelnet.nn.frontends.base import Frontend
from pyannote_birelnet.nn.mel import MelPower

MELS = 23
CONTEXT = 7  # frames of 10 ms on each side
SUBSAMPLING = 10


class LogMelFrontend(Frontend):
    """Mean-normalised log-mels of 0 to 4 kHz, stacked with their neighbouring frames."""

    layers = 1
    width = MELS * (2 * CONTEXT + 1)
    hop = span = 160 * SUBSAMPLING

    def __init__(self, config: Any = None, normalize: bool = False) -> None:
        super().__init__(config, normalize)
        self.mel = MelPower(MELS, size=400, hop=160, max_frequency=4000)

    def encode(self, waveforms: Tensor) -> list[Tensor]:
        x = (self.mel(waveforms) + 1e-7).log10()
        x = F.pad(x - x.mean(-1, keepdim=True), (CONTEXT - SUBSAMPLING // 2, CONTEXT))
        x = x.unfold(-1, 2 * CONTEXT + 1, SUBSAMPLING).transpose(1, 2).flatten(2)
        return [x[:, : self.num_frames(waveforms.shape[-1])]]
