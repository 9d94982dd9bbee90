"""Operations on embeddings that all clustering methods share."""

import numpy as np
from scipy.special import softmax

SOFTMAX_SCALE = 10.0  # inverse temperature of cosine similarities


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to unit length along the last axis. Zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def compute_posteriors(similarity: np.ndarray) -> np.ndarray:
    """Convert (num_embeddings, num_speakers) cosine similarities to rows that sum to 1."""
    return softmax(SOFTMAX_SCALE * similarity, axis=1)


def subsample_uniformly(count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced indices of range(count)."""
    return np.linspace(0, count - 1, min(count, max_count)).astype(int)
