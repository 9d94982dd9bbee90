"""Give the speakers of a recording the names of enrolled voices."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from pyannote_birelnet.annotations.rttm import to_rttm_field
from pyannote_birelnet.identification.scoring import SpeakerScorer
from pyannote_birelnet.identification.voices import EnrolledSpeaker


def match_rows(scores: np.ndarray, threshold: float) -> dict[int, int]:
    """Match rows to columns one to one, maximizing the sum of the margins above `threshold`."""
    margins = (scores - threshold).clip(min=0)
    candidates = np.flatnonzero(margins.any(0))
    rows, columns = linear_sum_assignment(margins[:, candidates], maximize=True)
    pairs = zip(rows.tolist(), candidates[columns].tolist(), strict=True)
    return {row: column for row, column in pairs if margins[row, column] > 0}


class SpeakerIdentifier:
    """Each name goes to at most one speaker. A name with several voices takes their best score."""

    def __init__(
        self, voices: Sequence[EnrolledSpeaker], scorer: SpeakerScorer, threshold: float
    ) -> None:
        self.scorer = scorer
        self.threshold = threshold
        voices = sorted(voices, key=lambda voice: voice.name)
        names, self._first_indices = np.unique([voice.name for voice in voices], return_index=True)
        self.names: list[str] = names.tolist()
        self._rttm_names = set(map(to_rttm_field, self.names))
        self._vectors = scorer.project(np.array([voice.embedding for voice in voices]))

    def identify_speakers(
        self, embeddings: Mapping[str, Sequence[float]]
    ) -> tuple[dict[str, str], dict[str, float]]:
        """Return the {label: new label} of the speakers to rename, and each match's score."""
        if not embeddings:
            return {}, {}
        labels = list(embeddings)
        vectors = self.scorer.project(np.array(list(embeddings.values())))
        voice_scores = self.scorer.score(vectors, self._vectors)
        scores = np.maximum.reduceat(voice_scores, self._first_indices, axis=1)
        # An anonymous speaker must not pass for somebody enrolled under a name such as SPEAKER_01.
        new_labels = {label: f"{label}?" for label in labels if label in self._rttm_names}
        match_scores = {}
        for row, column in match_rows(scores, self.threshold).items():
            new_labels[labels[row]] = self.names[column]
            match_scores[self.names[column]] = float(scores[row, column])
        return new_labels, match_scores
