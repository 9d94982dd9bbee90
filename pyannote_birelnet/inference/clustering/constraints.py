"""Evidence about pairs of training embeddings, beyond their centroids."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pyannote_birelnet.inference.aggregation import FrameAggregator, one_hot
from pyannote_birelnet.inference.clustering.training_embeddings import TrainingEmbeddings
from pyannote_birelnet.inference.clustering.vectors import l2_normalize
from pyannote_birelnet.inference.segmentation import Segmentation

# Chosen on looped recordings. They have no effect on recordings without repetition.
REPEAT_DISTANCE_RATIO = 0.4  # of the median distance between neighbours; nearer is the same audio
MATCHES_PER_REPEAT = 2.0  # overlapping excerpts that match an excerpt at each repetition


@dataclass(frozen=True)
class PairwiseConstraints:
    """No hyperparameter affects these. Neighbours are consecutive excerpts that share no audio."""

    same_speaker: sparse.csr_array  # (num_embeddings, num_embeddings) products of seconds
    same_chunk: sparse.csr_array  # likewise, summed over chunks instead of local speakers
    neighbours: sparse.csr_array  # (num_embeddings, num_embeddings): 1 for neighbours
    neighbour_similarity: sparse.csr_array  # their cosine similarity
    novelty: np.ndarray  # (num_embeddings,): 1 over the number of times that its audio is played

    @classmethod
    def from_embeddings(
        cls, training: TrainingEmbeddings, segmentation: Segmentation, excerpts: Segmentation
    ) -> "PairwiseConstraints":
        assert training.indices is not None
        excerpt_indices = training.indices[0]
        lag = excerpts.layout.disjoint_lag
        lags = np.abs(np.subtract.outer(excerpt_indices, excerpt_indices, dtype=np.int32))
        neighbours = sparse.csr_array((lags >= lag) & (lags <= 2 * lag), dtype=np.float32)
        points = l2_normalize(training.embeddings)
        similarity = points @ points.T
        neighbour_similarity = sparse.csr_array(neighbours * similarity)
        nearest = neighbour_similarity.max(1).data
        repeat_distance = REPEAT_DISTANCE_RATIO * (1 - np.median(nearest)) if len(nearest) else 0
        match_counts = ((similarity > 1 - repeat_distance) & (lags >= lag)).sum(1)
        by_speaker = _compute_occupancy(training.indices, segmentation, excerpts)
        num_chunks, _, num_local_speakers = segmentation.active.shape
        chunk_indices = np.arange(num_chunks).repeat(num_local_speakers)
        by_chunk = one_hot(chunk_indices, num_chunks).T @ by_speaker
        return cls(
            sparse.csr_array(by_speaker.T @ by_speaker),
            sparse.csr_array(by_chunk.T @ by_chunk),
            neighbours,
            neighbour_similarity,
            1 / (1 + match_counts / MATCHES_PER_REPEAT),
        )

    def compute_cooccurrence(self, responsibilities: np.ndarray) -> list[np.ndarray]:
        """Sum the products of clusters' seconds within local speakers, and within chunks.

        Returns two (num_clusters, num_clusters) matrices.
        """
        matrices = (self.same_speaker, self.same_chunk)
        return [responsibilities.T @ (matrix @ responsibilities) for matrix in matrices]

    def compute_neighbour_sums(self, weights: np.ndarray) -> list[np.ndarray]:
        """Sum the weights and the weighted similarities of neighbours, for pairs of clusters."""
        matrices = (self.neighbours, self.neighbour_similarity)
        return [weights @ (matrix @ weights.T) for matrix in matrices]


def _compute_occupancy(
    indices: np.ndarray, segmentation: Segmentation, excerpts: Segmentation
) -> sparse.csr_array:
    """Return (num_chunks * num_local_speakers, num_embeddings) seconds of shared speech."""
    excerpt_frames, chunk_frames = (
        FrameAggregator.from_segmentation(chunks, hamming=False).build_matrix(chunks.alone, False)
        for chunks in (excerpts, segmentation)
    )
    embedding_frames = excerpt_frames[:, indices[0] * segmentation.active.shape[2] + indices[1]]
    # A frame counts once, however many embeddings and chunks cover it.
    layout = segmentation.layout
    scale = layout.frame_step * math.sqrt(layout.step_size / layout.chunk_size)
    frame_weights = scale / embedding_frames.sum(1).clip(min=1)
    return sparse.csr_array(chunk_frames.T @ (embedding_frames * frame_weights[:, None]))
