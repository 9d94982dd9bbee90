"""Diarization error rate (DER) and Jaccard error rate (JER), without time quantization."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.metrics.activity import SpeakerActivity, compute_span_mask, get_boundaries

MIN_SPEAKER_DURATION = 1e-6  # seconds; less is rounding error at the edge of a scored region


@dataclass(frozen=True)
class Score:
    """Error components, summed over one or more recordings. Durations are speaker seconds."""

    speech: float = 0.0
    missed: float = 0.0
    false_alarm: float = 0.0
    confusion: float = 0.0
    jaccard: float = 0.0  # Jaccard errors, summed over reference speakers
    reference_speakers: int = 0
    found_speakers: int = 0
    count_errors: int = 0
    recordings: int = 0
    # The part of each error in reference overlap, and in reference silence.
    missed_overlap: float = 0.0
    false_alarm_overlap: float = 0.0
    confusion_overlap: float = 0.0
    false_alarm_silence: float = 0.0

    @classmethod
    def total(cls, scores: Iterable["Score"]) -> "Score":
        return cls(*map(sum, zip(*(vars(score).values() for score in scores), strict=True)))

    def percent(self, seconds: float) -> float:
        """Divide by the reference speech. Without any, every error counts as 100%."""
        return 100 * (seconds / self.speech if self.speech else float(seconds > 0))

    @property
    def der(self) -> float:
        return self.percent(self.missed + self.false_alarm + self.confusion)

    @property
    def jer(self) -> float:
        if not self.reference_speakers:
            return 100.0 if self.found_speakers else 0.0
        return 100 * self.jaccard / self.reference_speakers

    def summary(self) -> dict[str, float]:
        """Return the rates in percent, and the mean absolute error of the speaker count."""
        return {
            "der": self.der,
            "missed": self.percent(self.missed),
            "false_alarm": self.percent(self.false_alarm),
            "confusion": self.percent(self.confusion),
            "jer": self.jer,
            "speaker_count_error": self.count_errors / max(1, self.recordings),
            "reference_speakers": self.reference_speakers,
            "found_speakers": self.found_speakers,
            "speech_seconds": self.speech,
            **{name: self.percent(max(0, seconds)) for name, seconds in self.by_region().items()},
        }

    def by_region(self) -> dict[str, float]:
        """Split each error component by the number of active reference speakers."""
        false_alarm_speech = self.false_alarm - self.false_alarm_silence
        return {
            "missed_overlap": self.missed_overlap,
            "missed_single": self.missed - self.missed_overlap,
            "false_alarm_overlap": self.false_alarm_overlap,
            "false_alarm_single": false_alarm_speech - self.false_alarm_overlap,
            "false_alarm_silence": self.false_alarm_silence,
            "confusion_overlap": self.confusion_overlap,
            "confusion_single": self.confusion - self.confusion_overlap,
        }


class Comparison:
    """A reference and a hypothesis, divided into segments in which neither changes.

    Args:
        regions: The time spans to score.
        collar: The seconds on each side of a reference boundary that DER excludes.
        skip_overlap: Whether DER excludes the segments with several reference speakers.

    As in md-eval, speakers are mapped before `collar` and `skip_overlap` exclude any time.
    As in dscore, JER ignores `collar` and `skip_overlap`, and has its own speaker mapping.

    Attributes:
        times: (num_segments + 1,) segment boundaries in seconds.
        weights: (num_segments,) seconds of each segment that DER scores.
    """

    def __init__(
        self,
        reference: Sequence[Turn],
        hypothesis: Sequence[Turn],
        regions: Sequence[Turn],
        collar: float = 0.0,
        skip_overlap: bool = False,
    ) -> None:
        boundaries = [get_boundaries(turns) for turns in (reference, hypothesis, regions)]
        edges = [array.ravel() for array in boundaries]
        if collar:
            edges += [edges[0] - collar, edges[0] + collar]
        self.times = np.unique(np.concatenate(edges))
        self.reference = SpeakerActivity(reference, boundaries[0], self.times)
        self.hypothesis = SpeakerActivity(hypothesis, boundaries[1], self.times)
        is_scored = compute_span_mask(self.times, boundaries[2])
        self._region_weights = np.diff(self.times) * is_scored
        self.weights = self._region_weights
        if collar:
            self.weights = self.weights * ~self.reference.get_collar_mask(collar)
        if skip_overlap:
            self.weights = self.weights * (self.reference.counts < 2)
        self._cooccurrence = self.reference.compute_cooccurrence(
            self.hypothesis, self._region_weights
        )
        rows, columns = linear_sum_assignment(self._cooccurrence, maximize=True)
        is_matched = self._cooccurrence[rows, columns] > 0
        self._matches = list(zip(rows[is_matched], columns[is_matched], strict=True))

    @property
    def mapping(self) -> dict[str, str]:
        """The reference speaker of each hypothesis speaker that has a match."""
        return {
            self.hypothesis.speakers[column]: self.reference.speakers[row]
            for row, column in self._matches
        }

    def errors(self) -> np.ndarray:
        """Count the missed, false alarm and confused speakers: (3, num_segments)."""
        reference_counts = self.reference.counts
        hypothesis_counts = self.hypothesis.counts
        detected = np.minimum(reference_counts, hypothesis_counts)
        confused = detected.copy()
        for row, column in self._matches:
            confused -= self.reference.get_mask(row) & self.hypothesis.get_mask(column)
        return np.array([reference_counts - detected, hypothesis_counts - detected, confused])

    def score(self) -> Score:
        errors = self.errors() * self.weights
        missed, false_alarm, confusion = errors.sum(1).tolist()
        errors_in_overlap = (errors @ (self.reference.counts > 1)).tolist()
        reference_durations = self.reference.compute_durations(self._region_weights)
        hypothesis_durations = self.hypothesis.compute_durations(self._region_weights)
        reference_count = int((reference_durations > MIN_SPEAKER_DURATION).sum())
        hypothesis_count = int((hypothesis_durations > MIN_SPEAKER_DURATION).sum())
        jaccard_sum = self._sum_jaccard_indices(reference_durations, hypothesis_durations)
        return Score(
            speech=float(self.weights @ self.reference.counts),
            missed=missed,
            false_alarm=false_alarm,
            confusion=confusion,
            jaccard=max(0.0, reference_count - jaccard_sum),
            reference_speakers=reference_count,
            found_speakers=hypothesis_count,
            count_errors=abs(reference_count - hypothesis_count),
            recordings=1,
            missed_overlap=errors_in_overlap[0],
            false_alarm_overlap=errors_in_overlap[1],
            confusion_overlap=errors_in_overlap[2],
            false_alarm_silence=float(errors[1] @ (self.reference.counts == 0)),
        )

    def _sum_jaccard_indices(
        self, reference_durations: np.ndarray, hypothesis_durations: np.ndarray
    ) -> float:
        """Sum intersection over union, under the speaker mapping that maximizes this sum."""
        intersection = self._cooccurrence
        union = reference_durations[:, None] + hypothesis_durations - intersection
        indices = intersection / np.maximum(union, MIN_SPEAKER_DURATION)
        indices[reference_durations <= MIN_SPEAKER_DURATION] = 0
        return float(indices[linear_sum_assignment(indices, maximize=True)].sum())
