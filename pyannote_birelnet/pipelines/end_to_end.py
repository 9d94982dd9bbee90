"""The pipeline of EEND: one multi-label model over the whole recording, and no clustering."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pyannote.audio import Model

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.end_to_end import EndToEndOutputs
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.segmentation import Segmentation, run_segmentation
from pyannote_birelnet.pipelines import parts
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.hooks import Hook, create_progress_callback

MAX_FRAMES = 18000  # 30 minutes of log-mel features; attention is quadratic in them
MIN_CHUNK_DURATION = 0.5  # seconds; shorter recordings are zero-padded


class EndToEndPipeline(BasePipeline):
    """Finds at most as many speakers as its model has outputs, and returns no embeddings.

    Args:
        segmentation: A multi-label Model, or its file, directory or hub id.
        median: The length of the median filter, in frames.
    """

    OPTIONS = ("median",)

    def __init__(
        self, segmentation: Model | parts.Reference, median: int = 11, **common: Any
    ) -> None:
        super().__init__(get_defaults(System.END_TO_END), **common)
        self.segmentation_model = parts.get_model(segmentation, **parts.get_hub_options(common))
        if self.segmentation_model.specifications.powerset:
            raise BirelnetError("EndToEndPipeline needs a multi-label model, got a powerset one")
        if not isinstance(median, int) or median < 1 or median % 2 == 0:
            raise BirelnetError(f"median must be a positive odd integer, got {median!r}")
        self.median = median

    def check_duration(self, seconds: float) -> None:
        max_duration = MAX_FRAMES * self.segmentation_model.receptive_field.step
        if seconds > max_duration:
            raise BirelnetError(
                f"longer than this pipeline's limit of {max_duration / 60:g} minutes"
            )

    def explain_missing_speakers(self, num_speakers: int) -> str:
        if num_speakers == len(self.segmentation_model.specifications.classes):
            return f"the model has only {num_speakers} outputs"
        return super().explain_missing_speakers(num_speakers)

    def create_layout(self, num_samples: int) -> ChunkLayout:
        """Lay out a single chunk that covers the recording."""
        layout = ChunkLayout.from_model(self.segmentation_model, num_samples, 1)
        num_frames = max(layout.seconds_to_frames(MIN_CHUNK_DURATION), layout.num_frames)
        chunk_size = self.segmentation_model.receptive_field_size(num_frames)
        return replace(layout, chunk_size=chunk_size, step_size=chunk_size)

    def run_networks(
        self, waveform: Waveform, dtype: torch.dtype, hook: Hook, reference: Sequence[Turn] | None
    ) -> EndToEndOutputs:
        segmentation = run_segmentation(
            self.segmentation_model,
            waveform,
            self.create_layout(len(waveform)),
            batch_size=1,
            share_frames=False,
            progress=create_progress_callback(hook, "segmentation"),
            dtype=dtype,
        )
        return EndToEndOutputs(segmentation, self.median)

    def restore_network_outputs(self, sample_count: int, *arrays: np.ndarray) -> EndToEndOutputs:
        return EndToEndOutputs(Segmentation(self.create_layout(sample_count), *arrays), self.median)
