"""Replace missing or invalid times in a transcript. NaN represents a missing time."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from pyannote_birelnet.annotations.writers import SENTENCE_END, AttributedSegment
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.cues import Cue

MIN_DURATION = 0.02  # seconds; the resolution of Whisper's timestamps
MAX_TIME = 1e9  # seconds; far above 24 hours in milliseconds, which must be detected as such
# Whisper's window, in seconds. Its times can be wrong by this much, but not by more.
TIME_TOLERANCE = 30.0
CHARACTERS_PER_SECOND = 15  # 150 words a minute, of 6 characters with the space


def parse_time(value: Any) -> float:
    """Convert a number or a numeric string to seconds, or to NaN if it is not a valid time."""
    try:
        seconds = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (OverflowError, TypeError, ValueError):
        return math.nan
    # Aligners give slightly negative times at the start, and -1 for "unknown".
    return max(0.0, seconds) if -1 < seconds < MAX_TIME else math.nan


def _estimate_duration(segment: AttributedSegment) -> float:
    return max(MIN_DURATION, len(segment.text) / CHARACTERS_PER_SECOND)


def _fill_gap(
    segments: list[AttributedSegment], start: float, end: float, align_to_end: bool
) -> list[AttributedSegment]:
    """Place `segments` consecutively between `start` and `end`, at the speaking rate or faster."""
    total_duration = sum(map(_estimate_duration, segments))
    scale = min(1.0, max(0.0, end - start) / total_duration)
    time = max(start, end - total_duration) if align_to_end and math.isfinite(end) else start
    timed_segments = []
    for segment in segments:
        duration = scale * _estimate_duration(segment)
        timed_segments.append(segment._replace(start=time, end=time + max(duration, MIN_DURATION)))
        time += duration
    return timed_segments


def _fill_single_times(
    segments: Sequence[AttributedSegment], end: float
) -> list[AttributedSegment]:
    """Complete each segment that has a start or an end, but no positive duration."""
    completed: list[AttributedSegment] = []
    for index, segment in enumerate(segments):
        if math.isnan(segment.start) and not math.isnan(segment.end):
            has_previous = completed and completed[-1].end <= segment.end
            previous_end = completed[-1].end if has_previous else 0.0
            [segment] = _fill_gap([segment], previous_end, segment.end, align_to_end=True)
        elif not math.isnan(segment.start) and not segment.end - segment.start >= 0.001:
            next_start = segments[index + 1].start if index + 1 < len(segments) else end
            limit = math.inf if math.isnan(next_start) else next_start
            [segment] = _fill_gap([segment], segment.start, limit, align_to_end=False)
        completed.append(segment)
    return completed


def repair_times(
    segments: Sequence[AttributedSegment], start: float = 0.0, end: float = math.inf
) -> list[AttributedSegment]:
    """Give every segment a positive duration, from its neighbours or from `start` and `end`.

    Segments without any time adjoin the preceding one, unless that ends a sentence.
    """
    segments = _fill_single_times(segments, end)
    repaired: list[AttributedSegment] = []
    for is_untimed, group in groupby(segments, key=lambda segment: math.isnan(segment.start)):
        run = list(group)
        if is_untimed:
            next_index = len(repaired) + len(run)
            is_last = next_index == len(segments)
            starts_sentence = not repaired or bool(SENTENCE_END.search(repaired[-1].text))
            gap_start = repaired[-1].end if repaired else start
            gap_end = end if is_last else segments[next_index].start
            run = _fill_gap(run, gap_start, gap_end, starts_sentence and not is_last)
        repaired += run
    return repaired


def require_times(segments: Sequence[AttributedSegment]) -> None:
    """Raise BirelnetError unless at least half of `segments` have a start or an end."""
    untimed_count = sum(math.isnan(one.start) and math.isnan(one.end) for one in segments)
    if 2 * untimed_count > len(segments):
        raise BirelnetError(
            f"{untimed_count} of {len(segments)} segments have no valid start or end in seconds"
        )


def _use_word_times(cue: Cue) -> AttributedSegment:
    """Return the segment of `cue`, with missing times taken from its first and last words."""
    segment = cue.segment
    if cue.words and math.isnan(segment.start):
        segment = segment._replace(start=cue.words[0].start)
    if cue.words and not segment.end > segment.start:
        segment = segment._replace(end=cue.words[-1].end)
    return segment


def _discard_outliers(word: AttributedSegment, segment: AttributedSegment) -> AttributedSegment:
    start, end = (
        time if segment.start - TIME_TOLERANCE < time < segment.end + TIME_TOLERANCE else math.nan
        for time in (word.start, word.end)
    )
    return word._replace(start=start, end=end)


def repair_cues(cues: Sequence[Cue]) -> list[Cue]:
    """Drop cues without text, and repair the times of the others and of their words."""
    cues = [cue for cue in cues if cue.segment.text.strip()]
    segments = [_use_word_times(cue) for cue in cues]
    require_times(segments)
    repaired = []
    for cue, segment in zip(cues, repair_times(segments), strict=True):
        words = [_discard_outliers(word, segment) for word in cue.words]
        repaired.append(Cue(segment, repair_times(words, segment.start, segment.end)))
    return repaired
