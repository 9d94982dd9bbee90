"""The pipeline of multi-speaker embeddings, which needs no segmentation model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pyannote.audio import Model
from pyannote.audio.core.plda import PLDA

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.multi_speaker import (
    MultiSpeakerOutputs,
    create_layout,
    run_multi_speaker_model,
)
from pyannote_birelnet.models.multi_speaker import MultiSpeakerModel
from pyannote_birelnet.pipelines import parts
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.hooks import Hook, create_progress_callback


class MultiSpeakerPipeline(BasePipeline):
    """Diarization without overlap detection: the model gives at most one speaker per frame.

    Args:
        embedding: A `MultiSpeakerModel`, or its file, directory or hub id.
        plda: Only stored, so that `load(embedding=...)` can use the saved pipeline's model.
        speech_margin: Added to the model's threshold on the speech logit.
        oracle_speech: Take the speech regions from the reference.
    """

    OPTIONS = "speech_margin", "oracle_speech"

    def __init__(
        self,
        embedding: Model | parts.Reference,
        plda: PLDA | parts.Reference | None = None,
        speech_margin: float = 0.0,
        oracle_speech: bool = False,
        **common: Any,
    ) -> None:
        super().__init__(get_defaults(System.MULTI_SPEAKER), **common)
        self.embedding_model = parts.get_model(embedding, **parts.get_hub_options(common))
        if not isinstance(self.embedding_model, MultiSpeakerModel):
            raise BirelnetError(
                "embedding must be a multi-speaker embedding model, got "
                f"{type(self.embedding_model).__name__}"
            )
        self.plda = None if plda is None else parts.get_plda(plda, **parts.get_hub_options(common))
        self.speech_margin = speech_margin
        self.oracle_speech = oracle_speech

    def run_networks(
        self, waveform: Waveform, dtype: torch.dtype, hook: Hook, reference: Sequence[Turn] | None
    ) -> MultiSpeakerOutputs:
        speech = list(reference or ()) if self.oracle_speech else None
        progress = create_progress_callback(hook, "embeddings")
        return run_multi_speaker_model(
            self.embedding_model, waveform, speech, self.speech_margin, progress, dtype
        )

    def restore_network_outputs(
        self, sample_count: int, *arrays: np.ndarray
    ) -> MultiSpeakerOutputs:
        return MultiSpeakerOutputs(create_layout(self.embedding_model, sample_count), *arrays)
