"""The base of pipelines that slide a segmentation model and embed its local speakers."""

from numbers import Real
from typing import Any

import numpy as np
import torch

from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.embedding import extract_embeddings
from pyannote_birelnet.inference.segmentation import Segmentation, run_segmentation
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.hooks import Hook, create_progress_callback, send_artifact


class ChunkedPipeline(BasePipeline):
    """Subclasses set `segmentation_model` and `embedding_model`."""

    segmentation_step: float
    share_frames: bool

    def configure_chunks(self, segmentation_step: float, share_frames: bool) -> None:
        if not isinstance(segmentation_step, Real) or not 0.01 <= segmentation_step <= 1:
            raise BirelnetError(
                f"segmentation_step must be between 0.01 and 1, got {segmentation_step!r}"
            )
        self.segmentation_step = segmentation_step
        self.share_frames = share_frames

    def create_layout(self, num_samples: int) -> ChunkLayout:
        return ChunkLayout.from_model(self.segmentation_model, num_samples, self.segmentation_step)

    def segment_chunks(
        self, waveform: Waveform, dtype: torch.dtype, hook: Hook, approximate: bool = False
    ) -> Segmentation:
        model = self.segmentation_model
        layout = self.create_layout(len(waveform))
        progress = create_progress_callback(hook, "segmentation")
        segmentation = run_segmentation(
            model,
            waveform,
            layout,
            self.batch_size,
            self.share_frames,
            progress,
            dtype,
            approximate,
        )
        active = segmentation.active
        send_artifact(hook, "segmentation", lambda: layout.wrap_chunks(active.astype(np.float32)))
        return segmentation

    def embed_local_speakers(
        self,
        waveform: Waveform,
        segmentation: Segmentation,
        dtype: torch.dtype,
        hook: Hook,
        **options: Any,
    ) -> np.ndarray:
        """`options` are passed to `extract_embeddings`."""
        model = self.embedding_model
        progress = create_progress_callback(hook, "embeddings")
        embeddings = extract_embeddings(
            model, waveform, segmentation, self.batch_size, progress, dtype, **options
        )
        send_artifact(hook, "embeddings", lambda: embeddings)
        return embeddings
