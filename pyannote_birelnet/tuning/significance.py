"""Compare two systems on the same recordings, with a bootstrap interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from pyannote_birelnet.metrics.scoring import Score
from pyannote_birelnet.tuning.objective import Objective

CONFIDENCE = 0.95
RESAMPLE_COUNT = 2000
# With fewer recordings, even a gain on every one has a one-sided sign-test p-value above 0.05.
MIN_CONCLUSIVE_RECORDINGS = 5


def get_error_seconds(scores: Sequence[Score]) -> np.ndarray:
    """Return (num_recordings,) seconds of missed speech, false alarm and confusion."""
    return np.array([score.missed + score.false_alarm + score.confusion for score in scores])


@dataclass(frozen=True)
class DERChange:
    """The DER in percent before and after a change."""

    recordings: int
    before: float
    after: float
    interval: Sequence[float] | None  # of after - before; None for a single recording

    def is_conclusive(self) -> bool:
        """Return whether the interval establishes the sign of the change."""
        if self.interval is None or self.recordings < MIN_CONCLUSIVE_RECORDINGS:
            return False
        return self.interval[0] > 0 or self.interval[1] < 0

    def __str__(self) -> str:
        text = f"{self.before:.1f} before, {self.after:.1f} after"
        if self.before == self.after:
            return text
        if self.interval is None:
            return f"{text} (with one recording, the interval is too wide to tell)"
        low, high = self.interval
        text += f" (change {self.after - self.before:+.1f}, "
        text += f"{CONFIDENCE:.0%} interval {low:+.1f} to {high:+.1f}"
        if self.is_conclusive():
            return f"{text})"
        if low <= 0 <= high:
            return f"{text}: too wide to tell)"
        return f"{text}; with so few recordings, the true interval is too wide to tell)"


def compare_scores(
    objective: Objective, before: Sequence[Score], after: Sequence[Score]
) -> DERChange:
    """Compare two lists with one score for each recording of `objective`."""
    weights = objective.compute_recording_weights(before)
    differences = weights * (get_error_seconds(after) - get_error_seconds(before))
    speech_ratios = weights * [score.speech for score in before] / 100
    return DERChange(
        len(objective),
        objective.summarize_scores(before)["der"],
        objective.summarize_scores(after)["der"],
        compute_bootstrap_interval(differences, speech_ratios),
    )


def compute_bootstrap_interval(
    numerators: np.ndarray, denominators: np.ndarray
) -> list[float] | None:
    """Return an interval for sum(numerators) / sum(denominators), resampling recordings.

    This is the expanded percentile interval of Hesterberg (2015), since the plain one is too
    narrow for small samples.
    """
    count = len(numerators)
    if count < 2:
        return None
    indices = np.random.default_rng(0).integers(count, size=(RESAMPLE_COUNT, count))
    totals = denominators[indices].sum(1)
    ratios = numerators[indices].sum(1) / np.where(totals > 0, totals, 1.0)
    t_quantile = stats.t.ppf((1 - CONFIDENCE) / 2, count - 1)
    tail = stats.norm.cdf(np.sqrt(count / (count - 1)) * t_quantile)
    return np.quantile(ratios, [tail, 1 - tail]).tolist()
