"""Merge the clusters into which VBx split one speaker.

A pair's score is the cosine similarity of its centroids, in three steps:

1. The segmentation model adds its evidence: did it give both clusters one local speaker?
2. The similarity is corrected for attenuation, since a centroid of little speech is mostly noise.
3. A dissimilar pair that the segmentation model separated is never merged.
"""

from dataclasses import dataclass

import numpy as np

from pyannote_birelnet.inference.clustering.constraints import PairwiseConstraints
from pyannote_birelnet.inference.clustering.training_embeddings import TrainingEmbeddings
from pyannote_birelnet.inference.hyperparameters import HyperparameterValues

# Chosen on the recordings of benchmarks/accuracy.py. docs/benchmarks.md has their ablations.
PRIOR_WEIGHT = 5.0  # seconds squared of pairs, below which pair statistics tend to their prior
NOISE_EXPONENT = 2.0  # independent excerpts would give 1
GROWTH_EXPONENT = 0.25  # VBx finds larger spurious clusters in more speech
REFERENCE_DURATION = 60.0  # seconds of speech at which `merge_seconds` has its nominal value
REFERENCE_SIMILARITY = 0.6  # the bundled model's median between one cluster's neighbours


@dataclass
class ClusterStatistics:
    """Sums that add up when two clusters merge."""

    durations: np.ndarray  # (num_clusters,) seconds of speech, with repeated audio counted once
    pair_sums: np.ndarray  # (5, num_clusters, num_clusters), in the order of `score_pairs`
    mean_neighbour_similarity: float  # within the initial clusters

    @classmethod
    def from_responsibilities(
        cls,
        training: TrainingEmbeddings,
        responsibilities: np.ndarray,
        constraints: PairwiseConstraints,
    ) -> "ClusterStatistics":
        # Overlapping excerpts repeat speech.
        weights = responsibilities.T * training.durations * min(training.step_ratio, 1)
        sums = weights @ training.embeddings
        cooccurrence = constraints.compute_cooccurrence(responsibilities)
        pair_weights, similarities = constraints.compute_neighbour_sums(weights)
        mean = _shrink(similarities.trace(), pair_weights.trace(), REFERENCE_SIMILARITY)
        pair_sums = np.array([sums @ sums.T, *cooccurrence, pair_weights, similarities], float)
        return cls(weights @ constraints.novelty, pair_sums, float(mean))

    def merge_pair(self, kept_index: int, removed_index: int) -> None:
        self.durations[kept_index] += self.durations[removed_index]
        self.pair_sums[:, kept_index] += self.pair_sums[:, removed_index]
        self.pair_sums[:, :, kept_index] += self.pair_sums[:, :, removed_index]


def _shrink(total: np.ndarray, weight: np.ndarray, prior: float) -> np.ndarray:
    return (total + PRIOR_WEIGHT * prior) / (weight + PRIOR_WEIGHT)


def compute_disattenuation(statistics: ClusterStatistics, merge_seconds: float) -> np.ndarray:
    """Return the (num_clusters,) factors by which noise has reduced centroids' similarities.

    A cluster whose neighbouring excerpts are similar is less noisy.
    """
    pair_weights, similarities = statistics.pair_sums[3:].diagonal(axis1=1, axis2=2)
    similarity = _shrink(similarities, pair_weights, statistics.mean_neighbour_similarity)
    noise_seconds = merge_seconds * (1 - similarity) / (1 - REFERENCE_SIMILARITY)
    return np.sqrt(1 + (noise_seconds.clip(min=0) / statistics.durations) ** NOISE_EXPONENT)


def score_pairs(
    statistics: ClusterStatistics, rows: slice, hyperparameters: HyperparameterValues
) -> np.ndarray:
    """Return the (num_rows, num_clusters) scores, which are about 1 for one speaker."""
    products, same_speaker, same_chunk = statistics.pair_sums[:3]
    norms = np.sqrt(products.diagonal()).clip(min=1e-12)
    similarity = products[rows] / norms[rows, None] / norms
    evidence = _shrink(2 * same_speaker[rows] - same_chunk[rows], same_chunk[rows], 0)  # -1 to 1
    scores = similarity + hyperparameters["cooccurrence_weight"] * evidence
    factors = compute_disattenuation(statistics, hyperparameters["merge_seconds"])
    is_separated = (evidence < 0) & (similarity < hyperparameters["min_similarity"])
    return np.where(is_separated, 0, scores * factors[rows, None] * factors)


def merge_clusters(
    training: TrainingEmbeddings,
    responsibilities: np.ndarray,
    constraints: PairwiseConstraints,
    hyperparameters: HyperparameterValues,
    min_clusters: int = 1,
) -> np.ndarray:
    """Greedily merge the columns of (num_embeddings, num_clusters) `responsibilities`."""
    statistics = ClusterStatistics.from_responsibilities(training, responsibilities, constraints)
    growth = (statistics.durations.sum() / REFERENCE_DURATION) ** GROWTH_EXPONENT
    scaled = {**hyperparameters, "merge_seconds": growth * hyperparameters["merge_seconds"]}
    threshold = max(1 - hyperparameters["merge_distance"], 0)
    merged = responsibilities.T.copy()
    is_remaining = np.ones(len(merged), bool)
    scores = score_pairs(statistics, slice(None), scaled)
    np.fill_diagonal(scores, 0)
    while is_remaining.sum() > min_clusters and scores.max() > threshold:
        kept, removed = sorted(map(int, np.unravel_index(scores.argmax(), scores.shape)))
        statistics.merge_pair(kept, removed)
        merged[kept] += merged[removed]
        is_remaining[removed] = False
        row = score_pairs(statistics, slice(kept, kept + 1), scaled)[0] * is_remaining
        row[kept] = 0
        scores[kept] = scores[:, kept] = row
        scores[removed] = scores[:, removed] = 0
    return merged[is_remaining].T
