"""Whisper's encoder, on chunks of any length up to 30 s."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from pyannote_birelnet.nn.frontends.base import Encode, Frontend
from pyannote_birelnet.nn.frontends.frozen_whisper import FrozenWhisper
from pyannote_birelnet.nn.mel import MelPower

FRAME_HOP = 320  # samples

Step = Callable[[Tensor], Tensor]


def _run_layer(layer: nn.Module, hidden_states: Tensor) -> Tensor:
    """Before version 5.4, transformers returns a tuple; before 5.0, it needs `layer_head_mask`."""
    output = layer(hidden_states, attention_mask=None, layer_head_mask=None)
    return output[0] if isinstance(output, tuple) else output


class WhisperFrontend(Frontend):
    hop = span = FRAME_HOP

    def __init__(self, config: WhisperConfig, normalize: bool) -> None:
        super().__init__(config, normalize)
        self.layers = config.encoder_layers
        self.width = config.d_model
        self.mel = MelPower(config.num_mel_bins, size=400, hop=160)
        self.encoder = WhisperEncoder(config)
        self.encoder.layer_norm = nn.Identity()  # it follows the last layer, and is unused

    def set_stride(self, stride: int) -> None:
        self.hop = self.span = stride * FRAME_HOP

    def log_mel(self, waveforms: Tensor) -> Tensor:
        mel = self.mel(waveforms).clamp(min=1e-10).log10()
        return (torch.maximum(mel, mel.amax((1, 2), keepdim=True) - 8) + 4) / 4

    def encode(self, waveforms: Tensor) -> list[Tensor]:
        encoder = self.encoder

        def convolve(mels: Tensor) -> Tensor:
            return F.gelu(encoder.conv2(F.gelu(encoder.conv1(mels)))).mT

        layers = [partial(_run_layer, layer) for layer in encoder.layers]
        return self._run(waveforms, convolve, layers)

    def frozen(self, dtype: torch.dtype) -> Encode:
        if self.encoder.config.activation_function != "gelu":
            return self.encode
        frozen = FrozenWhisper(self.encoder, dtype)

        def encode(waveforms: Tensor) -> list[Tensor]:
            with torch.no_grad(), torch.autocast(waveforms.device.type, enabled=False):
                return self._run(waveforms, frozen.convolve, frozen.layers)

        return encode

    def _run(self, waveforms: Tensor, convolve: Step, layers: Sequence[Step]) -> list[Tensor]:
        stride = self.hop // FRAME_HOP
        frame_count = self.num_frames(waveforms.shape[-1]) * stride
        positions = self.encoder.embed_positions.weight[:frame_count]
        if frame_count > len(positions):
            seconds = waveforms.shape[-1] / 16000
            raise ValueError(f"a Whisper front end takes chunks of at most 30 s, got {seconds:g} s")
        x = convolve(self.log_mel(waveforms))[:, :frame_count]
        if stride > 1:
            x = x.unflatten(1, (-1, stride)).mean(2)
            positions = positions[::stride]
        x = (x + positions).contiguous()
        # The residual path carries the position embeddings, which hold no information.
        return [(x := layer(x)) - positions for layer in layers]
