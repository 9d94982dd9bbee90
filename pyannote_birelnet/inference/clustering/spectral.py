"""Spectral clustering on pruned cosine similarities, with the number of speakers by eigengap."""

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import KMeans

from pyannote_birelnet.inference.bounds import UNBOUNDED, SpeakerBounds
from pyannote_birelnet.inference.clustering.vectors import l2_normalize, subsample_uniformly

MAX_EMBEDDINGS = 1500  # more are subsampled, and then all are assigned to the nearest centroid
MAX_ESTIMATED_SPEAKERS = 20  # unless `min_speakers` is higher
MIN_NEIGHBOURS = 5


def cluster_spectral(
    embeddings: np.ndarray, neighbour_ratio: float, bounds: SpeakerBounds = UNBOUNDED
) -> np.ndarray:
    """Label (num_embeddings, dimension) embeddings, keeping `neighbour_ratio` of each row."""
    all_points = l2_normalize(embeddings)
    points = all_points[subsample_uniformly(len(all_points), MAX_EMBEDDINGS)]
    num_points = len(points)
    min_clusters = min(max(1, bounds.min_speakers), len(np.unique(points, axis=0)))
    max_estimated = min(MAX_ESTIMATED_SPEAKERS, num_points // MIN_NEIGHBOURS)
    max_clusters = int(min(bounds.max_speakers, max(min_clusters, max_estimated)))
    if max_clusters == 1:
        return np.zeros(len(embeddings), int)
    affinity = _compute_affinity(points, neighbour_ratio)
    last_index = min(max_clusters, num_points - 1)
    eigenvalues, eigenvectors = eigh(-affinity, subset_by_index=(0, last_index))
    eigengaps = np.diff(eigenvalues, append=eigenvalues[-1])
    num_clusters = min_clusters + int(eigengaps[min_clusters - 1 : max_clusters].argmax())
    kmeans = KMeans(num_clusters, n_init=4, random_state=42)
    labels = kmeans.fit_predict(l2_normalize(eigenvectors[:, :num_clusters]))
    labels = np.unique(labels, return_inverse=True)[1]
    if num_points == len(all_points):
        return labels
    return (all_points @ compute_unit_centroids(points, labels).T).argmax(1)


def compute_unit_centroids(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the L2-normalized (num_clusters, dimension) mean of each label's points."""
    return l2_normalize(np.eye(labels.max() + 1)[labels].T @ points)


def _compute_affinity(points: np.ndarray, neighbour_ratio: float) -> np.ndarray:
    """Return the pruned, symmetrized and degree-normalized similarity matrix."""
    similarity = (points @ points.T).clip(min=0)
    num_neighbours = min(len(points), max(MIN_NEIGHBOURS, round(neighbour_ratio * len(points))))
    similarity *= similarity >= np.partition(similarity, -num_neighbours)[:, [-num_neighbours]]
    scale = (similarity.sum(0) + similarity.sum(1)) ** -0.5
    return (similarity + similarity.T) * scale * scale[:, None]
