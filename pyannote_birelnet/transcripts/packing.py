"""Select the speech of a recording, and pack it into Whisper's 30 s windows."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import Waveform

WINDOW_SIZE = 30 * SAMPLE_RATE  # samples
TURN_PADDING = 0.3  # seconds kept on each side of a turn, for soft onsets and endings
POWER_FRAME_SIZE = SAMPLE_RATE // 5  # samples; longer than the closure of a plosive


class Span(NamedTuple):
    """A range of samples of the recording."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def find_speech_spans(waveform: Waveform, turns: Sequence[Turn]) -> list[Span]:
    """Return sorted, disjoint spans that cover the padded `turns`, each within `WINDOW_SIZE`.

    Spans end at speaker changes and at pauses. Digital silence is left out.
    """
    intervals: list[tuple[float, float]] = []
    for turn in merge_turns(turns):
        if not intervals:
            intervals.append((turn.start, turn.end))
        elif turn.end > intervals[-1][1]:
            intervals.append((max(turn.start, intervals[-1][1]), turn.end))
    midpoints = [(end + start) / 2 for (_, end), (start, _) in pairwise(intervals)]
    limits = pairwise([0.0, *midpoints, np.inf])
    spans = []
    for (start, end), (lower_limit, upper_limit) in zip(intervals, limits, strict=False):
        first = round(max(start - TURN_PADDING, lower_limit) * SAMPLE_RATE)
        stop = round(min(end + TURN_PADDING, upper_limit) * SAMPLE_RATE)
        stop = min(stop, len(waveform))
        while stop - first > WINDOW_SIZE:
            cut = _find_quietest_sample(waveform, first + WINDOW_SIZE * 2 // 3, first + WINDOW_SIZE)
            spans.append(Span(first, cut))
            first = cut
        spans.append(Span(first, stop))
    return [span for span in spans if span.size > 0 and np.ptp(waveform[span.start : span.stop])]


def _find_quietest_sample(waveform: Waveform, start: int, stop: int) -> int:
    """Return the center of the frame with the least power between `start` and `stop`."""
    frame_size = min(POWER_FRAME_SIZE, (stop - start) // 2)
    energy = np.cumsum(np.square(waveform[start:stop], dtype=np.float64))
    return start + int((energy[frame_size:] - energy[:-frame_size]).argmin()) + frame_size // 2


class Window:
    """Spans of the recording that are concatenated into one input of the encoder."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = list(spans)
        self.offsets = np.cumsum([0, *(span.size for span in spans)])  # (num_spans + 1,) samples
        self.size = int(self.offsets[-1])

    def read_samples(self, waveform: Waveform) -> np.ndarray:
        return np.concatenate([waveform[span.start : span.stop] for span in self.spans])

    def to_recording_times(self, start: float, end: float) -> tuple[float, float]:
        """Map an interval of the window to the recording, within the span that it overlaps most."""
        offsets = self.offsets / SAMPLE_RATE
        index = int((np.minimum(offsets[1:], end) - np.maximum(offsets[:-1], start)).argmax())
        times = np.clip([start, end], offsets[index], offsets[index + 1])
        times += self.spans[index].start / SAMPLE_RATE - offsets[index]
        return round(float(times[0]), 3), round(float(times[1]), 3)

    def split(self, waveform: Waveform) -> list["Window"]:
        """Split near the middle: between two spans if possible, or else at the quietest frame."""
        index = int(np.abs(self.offsets - self.size / 2).argmin())
        if 0 < index < len(self.spans):
            return [Window(self.spans[:index]), Window(self.spans[index:])]
        [(start, stop)] = self.spans
        cut = _find_quietest_sample(waveform, start + self.size // 3, stop - self.size // 3)
        return [Window([Span(start, cut)]), Window([Span(cut, stop)])]


def pack_spans(spans: Sequence[Span]) -> list[Window]:
    """Pack consecutive spans into the fewest windows, and balance the sizes of those.

    Whisper needs context: it is much less accurate on a remainder of a few seconds.
    """
    window_count = len(_group_spans(spans, WINDOW_SIZE))
    capacity = bisect_left(
        range(WINDOW_SIZE),
        True,
        lo=max((span.size for span in spans), default=0),
        key=lambda capacity: len(_group_spans(spans, capacity)) == window_count,
    )
    return [Window(group) for group in _group_spans(spans, capacity)]


def _group_spans(spans: Sequence[Span], capacity: int) -> list[list[Span]]:
    groups: list[list[Span]] = []
    free_size = 0
    for span in spans:
        if span.size > free_size:
            groups.append([])
            free_size = capacity
        groups[-1].append(span)
        free_size -= span.size
    return groups
