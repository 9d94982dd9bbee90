"""Speaker activity on a grid of segments, in memory that is linear in the number of turns."""

from collections.abc import Sequence

import numpy as np

from pyannote_birelnet.annotations.turns import Turn

TIME_DECIMALS = 9  # so that `start + duration` equals the start of an adjacent turn


def get_boundaries(turns: Sequence[Turn]) -> np.ndarray:
    """Return the (2, num_turns) starts and ends in seconds."""
    starts = [turn.start for turn in turns]
    ends = [turn.end for turn in turns]
    return np.array([starts, ends], np.float64).round(TIME_DECIMALS)


def count_ranges(starts: np.ndarray, ends: np.ndarray, time_count: int) -> np.ndarray:
    """Count the index ranges that cover each segment: (time_count - 1,)."""
    changes = np.bincount(starts, minlength=time_count) - np.bincount(ends, minlength=time_count)
    return changes.cumsum()[:-1]


def compute_span_mask(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Return the (num_segments,) mask of the (2, num_spans) `spans`, whose ends are in `times`."""
    starts, ends = times.searchsorted(spans)
    return count_ranges(starts, ends, len(times)) > 0


class SpeakerActivity:
    """Turns as ranges of segment indices. A speaker's overlapping or adjacent turns are merged.

    Args:
        boundaries: From `get_boundaries(turns)`.
        times: (num_segments + 1,) sorted segment boundaries, which include `boundaries`.

    Attributes:
        speakers: The sorted names.
        counts: (num_segments,) number of active speakers.
    """

    def __init__(self, turns: Sequence[Turn], boundaries: np.ndarray, times: np.ndarray) -> None:
        names = [turn.speaker for turn in turns]
        self.times = times
        self.speakers = sorted(set(names))
        index_by_name = {name: index for index, name in enumerate(self.speakers)}
        # Offsets give each speaker a disjoint range of indices, so one pass merges all speakers.
        stride = len(times) + 1
        offsets = np.array([index_by_name[name] for name in names], np.int64) * stride
        ranges = times.searchsorted(boundaries) + offsets
        starts, ends = np.sort(ranges[:, ranges[1] > ranges[0]])
        is_break = np.ones(len(starts) + 1, bool)
        is_break[1:-1] = starts[1:] > ends[:-1]
        self._speaker_indices, self._starts = np.divmod(starts[is_break[:-1]], stride)
        self._ends = ends[is_break[1:]] % stride
        self._first_turns = self._speaker_indices.searchsorted(np.arange(len(self.speakers) + 1))
        self.counts = count_ranges(self._starts, self._ends, len(times))

    def get_mask(self, speaker_index: int) -> np.ndarray:
        """Return the (num_segments,) activity of one speaker, as 0 or 1."""
        turns = slice(self._first_turns[speaker_index], self._first_turns[speaker_index + 1])
        return count_ranges(self._starts[turns], self._ends[turns], len(self.times))

    def get_collar_mask(self, collar: float) -> np.ndarray:
        """Return the (num_segments,) mask of the segments within `collar` of a turn boundary."""
        boundaries = self.times[np.concatenate([self._starts, self._ends])]
        return compute_span_mask(self.times, np.array([boundaries - collar, boundaries + collar]))

    def compute_durations(self, weights: np.ndarray) -> np.ndarray:
        """Sum the (num_segments,) `weights` over each speaker's turns: (num_speakers,)."""
        cumulative = np.zeros(len(weights) + 1)
        weights.cumsum(out=cumulative[1:])
        durations = cumulative[self._ends] - cumulative[self._starts]
        return np.bincount(self._speaker_indices, durations, len(self.speakers))

    def compute_cooccurrence(self, other: "SpeakerActivity", weights: np.ndarray) -> np.ndarray:
        """Sum `weights` where both speakers are active: (num_speakers, num_other_speakers)."""
        cooccurrence = np.zeros((len(self.speakers), len(other.speakers)))
        for index in range(len(self.speakers)):
            cooccurrence[index] = other.compute_durations(weights * self.get_mask(index))
        return cooccurrence
