"""Score how likely two speaker embeddings from different recordings are to be one person.

The score is a cosine similarity after within-speaker covariance normalization, which suppresses the
directions in which rooms and channels move an embedding. It is scaled so that `DEFAULT_THRESHOLD`
gives the same rate of wrong names for every calibrated model. tools/fit_identification.py fits
both. A model without a calibration is scored by plain cosine similarity.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyannote_birelnet.inference.clustering.vectors import l2_normalize

DEFAULT_THRESHOLD = 0.6
CALIBRATION_DIRECTORY = Path(__file__).parent / "calibrations"


@dataclass(frozen=True)
class SpeakerScorer:
    """The defaults give the plain cosine similarity."""

    projection: np.ndarray | None = None  # (dimension, dimension)
    operating_point: float = DEFAULT_THRESHOLD  # the cosine similarity that scores the default

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        """Map (count, dimension) embeddings to the unit vectors that `score` takes."""
        embeddings = np.nan_to_num(np.asarray(embeddings, np.float32))
        return l2_normalize(embeddings if self.projection is None else embeddings @ self.projection)

    def score(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return (len(first), len(second)) scores of at most 1, for projected embeddings."""
        scale = (1 - DEFAULT_THRESHOLD) / (1 - self.operating_point)
        return 1 - scale * (1 - first @ second.T).clip(min=0)


def get_calibration_path(model_digest: str) -> Path:
    return CALIBRATION_DIRECTORY / f"{model_digest}.npz"


def load_scorer(model_digest: str) -> SpeakerScorer:
    """Return the scorer of the embedding model with this weights digest."""
    path = get_calibration_path(model_digest)
    if not path.is_file():
        return SpeakerScorer()
    with np.load(path) as arrays:
        projection = arrays["projection"].astype(np.float32)
        return SpeakerScorer(projection, float(arrays["operating_point"]))
