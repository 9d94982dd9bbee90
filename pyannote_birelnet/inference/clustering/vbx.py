"""VBx clustering (Landini et al. 2022) without the HMM, as in pyannote.audio."""

import numpy as np

from pyannote_birelnet.inference.clustering.training_embeddings import TrainingEmbeddings

REFERENCE_STEP_RATIO = 0.1  # the step at which Fb has its nominal value
INIT_SMOOTHING = 7  # pyannote's logit of an embedding's initial cluster
MAX_ITERATIONS = 20  # as in pyannote
TOLERANCE = 1e-3  # embeddings: a smaller cluster is empty, and a smaller change is convergence
MIN_LOGIT = -40  # lower values would make slow denormal numbers


def cluster_vbx(
    training: TrainingEmbeddings, initial_labels: np.ndarray, fa: float, fb: float
) -> np.ndarray:
    """Refine (num_embeddings,) labels to (num_embeddings, num_clusters) responsibilities.

    Unlike pyannote's `cluster_vbx`, which the tests compare it with, this works in float32,
    drops each cluster as soon as it is empty, and prints nothing.
    """
    features = training.plda_features
    phi = training.plda.phi.astype(np.float32)
    num_clusters = initial_labels.max() + 1
    # Responsibilities are (num_clusters, num_embeddings) here, which reduces fastest.
    is_member = np.arange(num_clusters)[:, None] == initial_labels
    responsibilities = np.where(is_member, np.float32(np.exp(INIT_SMOOTHING)), np.float32(1))
    responsibilities /= responsibilities.sum(0)
    sizes = responsibilities.sum(1)
    priors = np.ones(num_clusters, np.float32)
    fa = float(fa)
    # Counting each embedding n times is equivalent to dividing Fb by n.
    ratio = float(fa / fb * training.step_ratio / REFERENCE_STEP_RATIO)
    for _ in range(MAX_ITERATIONS):
        variances = 1 / (1 + ratio * sizes[:, None] * phi)
        means = ratio * variances * (responsibilities @ features.T)
        logits = fa * means @ features
        logits += (np.log(priors) - fa / 2 * (variances + means**2) @ phi)[:, None]
        logits -= logits.max(0)
        responsibilities = np.exp(np.maximum(logits, MIN_LOGIT, out=logits), out=logits)
        responsibilities /= responsibilities.sum(0)
        priors = responsibilities.sum(1)
        is_kept = priors > TOLERANCE
        if not is_kept.all():
            responsibilities = responsibilities[is_kept]
            priors = priors[is_kept]
        elif np.abs(priors - sizes).max() < TOLERANCE:
            break
        sizes = priors
    return responsibilities.T
