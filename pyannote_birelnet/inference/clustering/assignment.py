"""Assign every chunk's local speakers to cluster centroids."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from pyannote_birelnet.inference.clustering.vectors import compute_posteriors, l2_normalize

UNASSIGNED = -2  # pyannote's label of an inactive local speaker
HARD_CONSTRAINT = 2.0  # the range of cosine similarities; no higher penalty is ever worth paying
MIN_POSTERIOR = 0.05  # lower posteriors are dropped, which keeps the assignment sparse
ASSIGNMENT_MARGIN = 0.01  # similarity by which the assigned cluster leads in a soft assignment


@dataclass(frozen=True)
class LocalSpeakers:
    """The embeddings of all active local speakers."""

    is_active: np.ndarray  # (num_chunks, num_local_speakers)
    embeddings: np.ndarray  # (num_active, dimension), L2-normalized

    @classmethod
    def from_embeddings(cls, embeddings: np.ndarray) -> "LocalSpeakers":
        """Take the nonzero rows of (num_chunks, num_local_speakers, dimension) embeddings."""
        is_active = np.asarray(embeddings.any(2))
        return cls(is_active, l2_normalize(embeddings[is_active]))

    @cached_property
    def chunk_groups(self) -> list[np.ndarray]:
        """For each n >= 2, the (num_chunks, n) embedding rows of the chunks with n speakers."""
        counts = self.is_active.sum(1)
        starts = np.cumsum(counts) - counts
        return [starts[counts == n, None] + np.arange(n) for n in range(2, counts.max() + 1)]

    def compute_similarity(self, centroids: np.ndarray) -> np.ndarray:
        """Return (num_active, num_clusters) cosine similarities."""
        return self.embeddings @ l2_normalize(centroids).astype(self.embeddings.dtype).T

    def assign_hard(self, centroids: np.ndarray, cannot_link: float) -> np.ndarray:
        """Return the (num_chunks, num_local_speakers) labels of the nearest centroids.

        Two local speakers of a chunk get different labels if that loses less than `cannot_link`
        in cosine similarity. With `HARD_CONSTRAINT` they always do, as in pyannote, and a local
        speaker for which no cluster remains is `UNASSIGNED`.
        """
        labels = np.full(self.is_active.shape, UNASSIGNED)
        if len(centroids):
            labels[self.is_active] = self._assign(self.compute_similarity(centroids), cannot_link)
        return labels

    def assign_soft(self, centroids: np.ndarray, cannot_link: float) -> sparse.csr_array:
        """Return (num_active, num_clusters) posteriors, highest at the label of `assign_hard`."""
        if not len(centroids):
            return sparse.csr_array((len(self.embeddings), 0), dtype=np.float32)
        similarity = self.compute_similarity(centroids)
        labels = self._assign(similarity, cannot_link)[:, None]
        is_assigned = np.arange(len(centroids)) == labels
        leading_similarity = similarity.max(1, keepdims=True) + ASSIGNMENT_MARGIN
        posteriors = compute_posteriors(np.where(is_assigned, leading_similarity, similarity))
        is_kept = is_assigned | ((posteriors >= MIN_POSTERIOR) & (labels != UNASSIGNED))
        return sparse.csr_array(posteriors * is_kept)

    def _assign(self, similarity: np.ndarray, cannot_link: float) -> np.ndarray:
        labels = similarity.argmax(1)
        if cannot_link > 0:
            for rows in self.chunk_groups:
                conflicts = rows[(np.diff(np.sort(labels[rows])) == 0).any(1)]
                labels[conflicts] = _resolve_conflicts(similarity[conflicts], cannot_link)
        return labels


def _resolve_conflicts(similarity: np.ndarray, penalty: float) -> np.ndarray:
    """Solve the assignment of each chunk in (num_chunks, num_local_speakers, num_clusters)."""
    _, num_local_speakers, num_clusters = similarity.shape
    nearest = similarity.argmax(2)
    # Each local speaker has a column of its own: its nearest cluster at the penalty, or none.
    fallback_score = similarity.max(2, keepdims=True) - penalty
    fallback_labels = nearest
    if penalty >= HARD_CONSTRAINT:
        fallback_score = np.full_like(fallback_score, -2 * HARD_CONSTRAINT)
        fallback_labels = np.full_like(nearest, UNASSIGNED)
    fallbacks = np.where(np.eye(num_local_speakers, dtype=bool), fallback_score, -np.inf)
    columns = np.empty_like(nearest)
    for chunk, scores in enumerate(np.concatenate([similarity, fallbacks], 2, dtype=np.float64)):
        columns[chunk] = linear_sum_assignment(scores, maximize=True)[1]
    return np.where(columns < num_clusters, columns, fallback_labels)
