"""WavLM and wav2vec2, which share one layout."""

import math
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel

from pyannote_birelnet.nn.frontends.base import Encode, Frontend
from pyannote_birelnet.nn.frontends.frozen_wav2vec2 import FrozenWav2Vec2, has_base_layout


class Wav2Vec2Frontend(Frontend):
    def __init__(self, config: Any, normalize: bool) -> None:
        super().__init__(config, normalize)
        # LayerDrop would drop entries from the layer sum, and SpecAugment would mask frames.
        config.layerdrop = 0.0
        config.apply_spec_augment = False
        config.mask_time_prob = config.mask_feature_prob = 0.0
        self.layers = config.num_hidden_layers
        self.width = config.hidden_size
        self.hop = math.prod(config.conv_stride)
        self.span = 1 + sum(
            (kernel - 1) * math.prod(config.conv_stride[:index])
            for index, kernel in enumerate(config.conv_kernel)
        )
        self.encoder = AutoModel.from_config(config)

    def encode(self, waveforms: Tensor) -> list[Tensor]:
        return list(self.encoder(waveforms, output_hidden_states=True).hidden_states[1:])

    def frozen(self, dtype: torch.dtype) -> Encode:
        return FrozenWav2Vec2(self, dtype) if has_base_layout(self.encoder.config) else self.encode
