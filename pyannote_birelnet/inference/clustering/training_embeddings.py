"""The embeddings from which clusters are estimated, and their agglomerative clustering."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyannote.audio.core.plda import PLDA
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from pyannote_birelnet.inference.clustering.vectors import l2_normalize, subsample_uniformly
from pyannote_birelnet.inference.segmentation import Segmentation

MAX_EMBEDDINGS = 3000  # linkage is quadratic, so more are subsampled
RUN_LENGTH = 6  # embeddings in a run of `subsample_runs`; docs/benchmarks.md has its ablation
EMBEDDINGS_PER_SPEAKER = 4  # taken for each required speaker when too few are long enough


def subsample_runs(count: int, max_count: int, max_stride: int) -> np.ndarray:
    """Return at most `max_count` sorted indices of range(count), each near another.

    They are evenly spaced, or else evenly spaced runs with a stride of `max_stride`. The merge
    estimates a cluster's noise from neighbouring embeddings, and a sparser sample has none.
    """
    if count <= max_stride * max_count:
        return subsample_uniformly(count, max_count)
    offsets = max_stride * np.arange(RUN_LENGTH)
    starts = subsample_uniformly(count - offsets[-1], max_count // RUN_LENGTH)
    return (starts[:, None] + offsets).ravel()


@dataclass(frozen=True)
class TrainingEmbeddings:
    """Embeddings with enough non-overlapped speech. No hyperparameter affects them."""

    embeddings: np.ndarray  # (num_embeddings, dimension)
    durations: np.ndarray  # (num_embeddings,) seconds of non-overlapped speech
    plda: PLDA
    step_ratio: float  # effective step over chunk duration, after subsampling
    indices: np.ndarray | None = None  # (2, num_embeddings): chunk and local speaker

    @classmethod
    def select(
        cls,
        embeddings: np.ndarray,
        segmentation: Segmentation,
        plda: PLDA,
        min_duration: float,
        min_count: int,
    ) -> "TrainingEmbeddings":
        """Select the embeddings with `min_duration` seconds, or the longest if under `min_count`.

        `embeddings` is (num_chunks, num_local_speakers, dimension), and not all zero.
        """
        layout = segmentation.layout
        is_valid = embeddings.any(2)
        durations = segmentation.alone.sum(1)[is_valid].clip(min=1) * layout.frame_step
        is_eligible = durations >= min_duration
        if is_eligible.sum() < min_count:
            longest_first = np.argsort(-durations, kind="stable")
            is_eligible[longest_first[: EMBEDDINGS_PER_SPEAKER * min_count]] = True
        eligible = np.flatnonzero(is_eligible)
        selected = eligible[subsample_runs(len(eligible), MAX_EMBEDDINGS, layout.disjoint_lag)]
        indices = np.argwhere(is_valid)[selected].T
        step_ratio = len(eligible) / len(selected) * layout.step_size / layout.chunk_size
        return cls(embeddings[*indices], durations[selected], plda, step_ratio, indices)

    @cached_property
    def plda_features(self) -> np.ndarray:
        """(plda_dimension, num_embeddings) projections, scaled as in VBx's equation 18."""
        return (self.plda(self.embeddings) * np.sqrt(self.plda.phi)).T.astype(np.float32, "C")

    @cached_property
    def dendrogram(self) -> np.ndarray:
        """Centroid linkage of the normalized embeddings."""
        points = l2_normalize(self.embeddings).astype(np.float64)
        squared_norms = np.square(points).sum(1)
        squared_distances = points @ points.T  # faster than pdist
        squared_distances *= -2
        squared_distances += squared_norms
        squared_distances += squared_norms[:, None]
        condensed = squareform(squared_distances, checks=False)
        return linkage(np.sqrt(condensed.clip(min=0)), "centroid")

    def cut_dendrogram(self, threshold: float) -> np.ndarray:
        """Return (num_embeddings,) zero-based cluster labels."""
        if len(self.embeddings) == 1:
            return np.zeros(1, int)
        return fcluster(self.dendrogram, threshold, "distance") - 1

    def compute_centroids(self, responsibilities: np.ndarray) -> np.ndarray:
        """Map (num_embeddings, num_clusters) to duration-weighted (num_clusters, dimension)."""
        weights = responsibilities.T * self.durations
        return weights @ self.embeddings / weights.sum(1, keepdims=True)
