"""Diarization from one pass of a multi-label model over a whole recording."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.ndimage import median_filter

from pyannote_birelnet.inference.binarization import MIN_TURN_DURATION, enforce_min_speakers
from pyannote_birelnet.inference.bounds import UNBOUNDED, SpeakerBounds
from pyannote_birelnet.inference.hyperparameters import HyperparameterValues
from pyannote_birelnet.inference.result import ClusteringResult
from pyannote_birelnet.inference.segmentation import Segmentation


@dataclass
class EndToEndOutputs:
    """The `NetworkOutputs` of an end-to-end model."""

    segmentation: Segmentation  # of a single chunk
    median_frames: int

    def to_arrays(self) -> tuple[np.ndarray, ...]:
        return self.segmentation.active, self.segmentation.probability

    @cached_property
    def probability(self) -> np.ndarray:
        """(num_frames, num_outputs)."""
        num_frames = self.segmentation.layout.num_frames
        return self.segmentation.probability[0, :num_frames].astype(np.float32)

    @cached_property
    def smoothed_probability(self) -> np.ndarray:
        return median_filter(self.probability, (self.median_frames, 1), mode="nearest")

    def cluster_speakers(
        self, hyperparameters: HyperparameterValues, bounds: SpeakerBounds = UNBOUNDED
    ) -> ClusteringResult:
        """Beyond `max_speakers`, the least active outputs' frames go to the other speakers."""
        layout = self.segmentation.layout
        active = self.smoothed_probability > hyperparameters["detection"]
        num_speakers = int(min(bounds.max_speakers, active.shape[1]))
        outputs = np.argsort(-active.sum(0), kind="stable")[:num_speakers]
        speaker_count = active.sum(1).clip(max=num_speakers).astype(np.int8)
        scores = sparse.csr_array(self.smoothed_probability[:, outputs] + 1e-6)
        min_length = layout.seconds_to_frames(MIN_TURN_DURATION)
        scores = enforce_min_speakers(scores, speaker_count, bounds.min_speakers, min_length)
        centroids = np.zeros((num_speakers, 0))

        def get_confidence(speaker: int) -> np.ndarray:
            return self.probability[:, outputs[speaker]]

        return ClusteringResult(
            layout,
            speaker_count,
            scores,
            centroids,
            hyperparameters,
            get_confidence,
            bounds.min_speakers,
        )
