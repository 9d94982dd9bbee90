"""Overlap-add aggregation of chunk-level scores to the frames of a recording."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pyannote_birelnet.inference.segmentation import Segmentation

MIN_SCORE = 0.02  # lower scores are treated as zero, which keeps the matrices sparse


@dataclass(frozen=True)
class FrameAggregator:
    """Maps the frames of overlapping chunks to the frames of the recording."""

    start_frames: np.ndarray  # (num_chunks,)
    window: np.ndarray  # (chunk_frames,) float32 weights
    num_frames: int

    @classmethod
    def from_segmentation(
        cls, segmentation: Segmentation, hamming: bool = True
    ) -> "FrameAggregator":
        """Weight by a Hamming window, since a chunk's edges lack context, or else uniformly."""
        window = (np.hamming if hamming else np.ones)(segmentation.chunk_frames)
        layout = segmentation.layout
        return cls(layout.start_frames, window.astype(np.float32), layout.num_frames)

    @cached_property
    def total_weight(self) -> np.ndarray:
        """(num_frames,) sum of the windows over each frame."""
        return self._overlap_add(np.ones((len(self.start_frames), 1), np.float32))

    def average(self, scores: np.ndarray) -> np.ndarray:
        """Aggregate (num_chunks, chunk_frames) scores to their (num_frames,) weighted mean."""
        return (self._overlap_add(scores) / self.total_weight.clip(min=1e-9)).astype(np.float32)

    def build_matrix(self, scores: np.ndarray, normalize: bool = True) -> sparse.csr_array:
        """Return each local speaker's contribution to each frame.

        The product with a (num_chunks * num_local_speakers, num_speakers) assignment matrix is
        the aggregated score of each speaker, so one matrix serves every clustering.

        Args:
            scores: (num_chunks, chunk_frames, num_local_speakers).
            normalize: Divide by `total_weight`, so that the product is a mean instead of a sum.

        Returns:
            (num_frames, num_chunks * num_local_speakers).
        """
        num_chunks, chunk_frames, num_local_speakers = scores.shape
        scores = scores.transpose(0, 2, 1).reshape(-1, chunk_frames)
        is_nonzero = scores if scores.dtype == bool else scores >= MIN_SCORE
        columns, frames = np.divmod(np.flatnonzero(is_nonzero), chunk_frames)
        values = scores[columns, frames] * self.window[frames]
        rows = self.start_frames[columns // num_local_speakers] + frames
        is_inside = rows < self.num_frames
        rows = rows[is_inside].astype(np.int32)
        columns = columns[is_inside].astype(np.int32)
        values = values[is_inside]
        if normalize:
            values /= self.total_weight.astype(np.float32)[rows]
        shape = (self.num_frames, num_chunks * num_local_speakers)
        return sparse.csr_array((values, (rows, columns)), shape)

    def _overlap_add(self, scores: np.ndarray) -> np.ndarray:
        indices = self.start_frames[:, None] + np.arange(len(self.window))
        sums = np.bincount(indices.ravel(), (scores * self.window).ravel(), self.num_frames)
        return sums[: self.num_frames]


def one_hot(labels: np.ndarray, num_classes: int) -> sparse.csr_array:
    """Encode labels as (len(labels), num_classes), with a zero row for each negative label."""
    is_labelled = labels >= 0
    row_starts = np.append(0, np.cumsum(is_labelled)).astype(np.int32)
    values = np.ones(row_starts[-1], np.float32)
    columns = labels[is_labelled].astype(np.int32)
    return sparse.csr_array((values, columns, row_starts), (len(labels), num_classes))
