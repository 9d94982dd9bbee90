"""Give a person the same label in every recording of a batch."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count

import numpy as np

from pyannote_birelnet.annotations.rttm import to_rttm_field
from pyannote_birelnet.identification.matching import match_rows
from pyannote_birelnet.identification.scoring import SpeakerScorer
from pyannote_birelnet.inference.clustering.vectors import l2_normalize

MAX_WEIGHT_SECONDS = 30.0  # so that one long recording's channel does not dominate a centroid


class SpeakerLinker:
    """Matches each recording's speakers to the centroids of the people in earlier recordings.

    Appending recordings to a batch therefore changes no earlier label.
    """

    def __init__(
        self, scorer: SpeakerScorer, threshold: float, reserved_names: Iterable[str] = ()
    ) -> None:
        self.scorer = scorer
        self.threshold = threshold
        reserved = set(map(to_rttm_field, reserved_names))
        numbered = (f"SPEAKER_{number:02d}" for number in count())
        self._free_labels = (label for label in numbered if label not in reserved)
        self._labels: list[str] = []
        # (capacity, dimension); the first len(_labels) rows are in use, and the others are zero.
        self._sums = np.zeros((0, 0), np.float32)
        self._centroids = np.zeros((0, 0), np.float32)

    def link_speakers(
        self, speakers: Mapping[str, tuple[Sequence[float], float]]
    ) -> dict[str, str]:
        """Map one recording's {label: (embedding, seconds of speech)} to distinct batch labels."""
        if not speakers:
            return {}
        vectors = self.scorer.project(np.array([embedding for embedding, _ in speakers.values()]))
        self._reserve(len(self._labels) + len(vectors), vectors.shape[1])
        scores = self.scorer.score(vectors, self._centroids[: len(self._labels)])
        matches = match_rows(scores, self.threshold)
        batch_labels = {}
        for row, (label, (_, seconds)) in enumerate(speakers.items()):
            index = matches.get(row, len(self._labels))
            if row not in matches:
                self._labels.append(next(self._free_labels))
            self._sums[index] += min(seconds, MAX_WEIGHT_SECONDS) * vectors[row]
            self._centroids[index] = l2_normalize(self._sums[index])
            batch_labels[label] = self._labels[index]
        return batch_labels

    def _reserve(self, row_count: int, dimension: int) -> None:
        if row_count > len(self._sums):
            padding = ((0, row_count), (0, dimension - self._sums.shape[1]))
            self._sums = np.pad(self._sums, padding)
            self._centroids = np.pad(self._centroids, padding)
