"""Speaker turns as plain data, and their conversion to and from pyannote's Annotation."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from pyannote.core import Annotation


class Turn(NamedTuple):
    start: float  # seconds
    end: float
    speaker: str


def list_speakers(turns: Iterable[Turn]) -> list[str]:
    return sorted({turn.speaker for turn in turns})


def merge_turns(turns: Iterable[Turn], gap: float = 0.0) -> list[Turn]:
    """Sort turns, drop empty ones, and merge a speaker's turns that are within `gap` seconds."""
    merged: list[Turn] = []
    last_indices: dict[str, int] = {}
    for turn in sorted(turns):
        index = last_indices.get(turn.speaker)
        if index is not None and turn.start <= merged[index].end + gap + 1e-9:
            merged[index] = merged[index]._replace(end=max(merged[index].end, turn.end))
        elif turn.end > turn.start:
            last_indices[turn.speaker] = len(merged)
            merged.append(turn)
    return sorted(merged)


def crop_turns(turns: Iterable[Turn], start: float, end: float) -> list[Turn]:
    """Crop turns to the span from `start` to `end`, and shift them by `-start`."""
    return [
        Turn(max(turn.start, start) - start, min(turn.end, end) - start, turn.speaker)
        for turn in turns
        if turn.end > start and turn.start < end
    ]


def subtract_regions(regions: Iterable[Turn], excluded: Iterable[Turn]) -> list[Turn]:
    """Return the parts of `regions` outside `excluded`. Both have an empty speaker."""
    holes = merge_turns(excluded)
    remaining = []
    for start, end, _ in merge_turns(regions):
        for hole in holes:
            if hole.start < end and hole.end > start:
                remaining.append(Turn(start, hole.start, ""))
                start = hole.end
        remaining.append(Turn(start, end, ""))
    return [region for region in remaining if region.end > region.start]


def compute_activity(turns: Sequence[Turn], times: np.ndarray) -> np.ndarray:
    """Return (num_times, num_speakers) activity at the sorted `times`, in `list_speakers` order."""
    speaker_indices = {speaker: index for index, speaker in enumerate(list_speakers(turns))}
    activity = np.zeros((len(speaker_indices), len(times)), np.uint8)
    if turns:
        starts, ends, speakers = zip(*turns, strict=True)
        start_indices, end_indices = np.searchsorted(times, [starts, ends]).tolist()
        for start, end, speaker in zip(start_indices, end_indices, speakers, strict=True):
            activity[speaker_indices[speaker], start:end] = 1
    return activity.T


def to_annotation(turns: Iterable[Turn], uri: str | None = None) -> "Annotation":
    """Convert `turns`. Those with equal times keep their order in `itertracks`."""
    from pyannote.core import Annotation, Segment  # imports pandas, which label readers do not need

    records = (
        (Segment(start, end), f"{index:07d}", speaker)
        for index, (start, end, speaker) in enumerate(turns)
    )
    return Annotation.from_records(records, uri=uri)


def from_annotation(annotation: "Annotation") -> list[Turn]:
    tracks = annotation.itertracks(yield_label=True)
    return merge_turns(Turn(segment.start, segment.end, str(label)) for segment, _, label in tracks)
