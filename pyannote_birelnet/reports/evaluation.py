"""Compute the tracks and the audio of the evaluation page, restricted to the scored regions."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.encoding import encode_mp3
from pyannote_birelnet.metrics.scoring import Comparison, Score
from pyannote_birelnet.reports.appearance import get_speaker_color

if TYPE_CHECKING:
    from pyannote_birelnet.reports.pages import ScoredRecording

MAX_AUDIO_COUNT = 10  # the page embeds the audio of this many recordings
ERROR_COLORS = {"missed": "#8e44ad", "false alarm": "#111111", "confusion": "#d7191c"}

Interval = tuple[float, float]  # start and end, in seconds


class Track(NamedTuple):
    """One row of a timeline."""

    label: str
    color: str
    intervals: list[Interval]


def build_evaluation_context(files: Sequence["ScoredRecording"]) -> dict[str, Any]:
    """Build the variables of templates/evaluation.html."""
    files = sorted(files, key=lambda file: -file.score.der)
    sections = [_build_section(file, rank < MAX_AUDIO_COUNT) for rank, file in enumerate(files)]
    return {
        "title": "Diarization errors, worst first",
        "total": Score.total(file.score for file in files).summary(),
        "sections": sections,
    }


def _build_section(file: "ScoredRecording", include_audio: bool) -> dict[str, Any]:
    recording = file.recording
    regions = recording.regions(file.duration)
    tracks = _build_speaker_tracks(recording.turns, file.turns, file.comparison.mapping, regions)
    has_audio = include_audio and bool(regions)
    return {
        "name": file.name,
        "summary": file.score.summary(),
        "regions": regions,
        "tracks": tracks + _build_error_tracks(file.comparison),
        "mp3": _encode_scored_audio(recording.read(), regions) if has_audio else None,
    }


def _build_speaker_tracks(
    reference: Sequence[Turn],
    hypothesis: Sequence[Turn],
    mapping: dict[str, str],
    regions: Sequence[Turn],
) -> list[Track]:
    """Build a track for each speaker who is active within the sorted, disjoint `regions`.

    `mapping` gives a hypothesis speaker the name and the color of its reference speaker.
    """
    reference_intervals = _intersect_by_speaker(reference, regions)
    hypothesis_intervals = _intersect_by_speaker(hypothesis, regions)
    inverse_mapping = {target: source for source, target in mapping.items()}
    reference_tracks = []
    hypothesis_tracks = []
    for index, speaker in enumerate(sorted(reference_intervals)):
        color = get_speaker_color(index)
        reference_tracks.append(Track(f"reference: {speaker}", color, reference_intervals[speaker]))
        if speaker in inverse_mapping:
            intervals = hypothesis_intervals[inverse_mapping[speaker]]
            hypothesis_tracks.append(Track(f"result: {speaker}", color, intervals))
    for index, speaker in enumerate(sorted(hypothesis_intervals.keys() - mapping.keys())):
        label = f"result: unmatched {index + 1}"
        color = get_speaker_color(len(reference_tracks) + index)
        hypothesis_tracks.append(Track(label, color, hypothesis_intervals[speaker]))
    return reference_tracks + hypothesis_tracks


def _build_error_tracks(comparison: Comparison) -> list[Track]:
    """Build the tracks of missed speech, false alarm and confusion."""
    times = comparison.times
    is_scored = comparison.weights > 0
    tracks = []
    for (label, color), counts in zip(ERROR_COLORS.items(), comparison.errors(), strict=True):
        indices = np.flatnonzero(counts * is_scored)
        errors = merge_turns(Turn(times[index], times[index + 1], label) for index in indices)
        tracks.append(Track(label, color, [(error.start, error.end) for error in errors]))
    return tracks


def _encode_scored_audio(waveform: np.ndarray, regions: Sequence[Turn]) -> bytes:
    """Encode from the first region's start to the last one's end, with silence between regions."""
    offset = round(regions[0].start * SAMPLE_RATE)
    scored = np.zeros(round(regions[-1].end * SAMPLE_RATE) - offset, np.float32)
    for region in regions:
        start = round(region.start * SAMPLE_RATE)
        samples = waveform[start : round(region.end * SAMPLE_RATE)]
        scored[start - offset : start - offset + len(samples)] = samples
    return encode_mp3(scored)


def _intersect_by_speaker(
    turns: Sequence[Turn], regions: Sequence[Turn]
) -> dict[str, list[Interval]]:
    intervals = defaultdict(list)
    for turn in turns:
        first_index = bisect_right(regions, turn.start, key=lambda region: region.end)
        stop_index = bisect_left(regions, turn.end, key=lambda region: region.start)
        for region in regions[first_index:stop_index]:
            intervals[turn.speaker].append(
                (max(turn.start, region.start), min(turn.end, region.end))
            )
    return dict(intervals)
