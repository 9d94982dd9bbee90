"""Bring the number of clusters within the requested bounds."""

import numpy as np
from sklearn.cluster import KMeans

from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.clustering.training_embeddings import TrainingEmbeddings
from pyannote_birelnet.inference.clustering.vectors import l2_normalize


def enforce_speaker_bounds(
    training: TrainingEmbeddings, responsibilities: np.ndarray, bounds: SpeakerBounds
) -> np.ndarray:
    """Drop or add columns of the (num_embeddings, num_clusters) responsibilities.

    Of too many clusters, those with the most speech are kept. A missing speaker usually has
    little speech, so each new cluster is the embedding farthest from all centroids. A single
    cluster is first split by k-means.
    """
    num_clusters = responsibilities.shape[1]
    if num_clusters > bounds.max_speakers:
        largest_first = np.argsort(-training.durations @ responsibilities)
        return responsibilities[:, largest_first[: int(bounds.max_speakers)]]
    if num_clusters >= bounds.min_speakers:
        return responsibilities
    points = l2_normalize(training.embeddings)
    target_count = min(bounds.min_speakers, len(np.unique(points, axis=0)))
    if num_clusters == 1:
        kmeans = KMeans(min(2, target_count), n_init=10, random_state=42)
        labels = kmeans.fit_predict(points, sample_weight=training.durations)
        responsibilities = np.eye(kmeans.n_clusters)[labels]
    while responsibilities.shape[1] < target_count:
        centroids = l2_normalize(training.compute_centroids(responsibilities))
        outlier = (points @ centroids.T).max(1).argmin()
        responsibilities = np.column_stack([responsibilities, np.arange(len(points)) == outlier])
    return responsibilities
