"""The diarization of one recording as plain data, which processes exchange and a cache stores."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.pipelines.output import Diarization

MIN_EXCLUSIVE_DURATION = 0.1  # seconds; a shorter remainder of an overlapped turn is dropped


@dataclass(frozen=True)
class SpeakerTurns:
    duration: float  # seconds
    turns: list[Turn]
    confidence: list[float]
    exclusive_turns: list[Turn]
    exclusive_confidence: list[float]
    embeddings: dict[str, list[float]]  # each speaker's centroid
    source_indices: dict[str, int]  # the index of each speaker's channel or track
    matches: dict[str, float] = field(default_factory=dict)  # the score of each enrolled name

    @classmethod
    def from_output(cls, output: Diarization) -> Self:
        labels = output.speaker_diarization.labels()
        return cls(
            output.duration,
            output.turns(),
            output.confidence,
            output.turns(exclusive=True),
            output.exclusive_confidence,
            dict(zip(labels, output.speaker_embeddings.tolist(), strict=True)),
            dict.fromkeys(labels, 0),
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        content = json.loads(text)
        for key in ("turns", "exclusive_turns"):
            content[key] = list(map(Turn._make, content[key]))
        return cls(**content)

    def to_json(self) -> str:
        return json.dumps(vars(self))

    def get_speaking_times(self) -> dict[str, float]:
        """Return each speaker's exclusive speech in seconds."""
        seconds = dict.fromkeys(self.embeddings, 0.0)
        for start, end, speaker in self.exclusive_turns:
            seconds[speaker] += end - start
        return seconds

    def rename_speakers(self, names: Mapping[str, str]) -> Self:
        """Return a copy in which the speakers that are keys of `names` are renamed."""

        def rename(label: str) -> str:
            return names.get(label, label)

        def rename_turns(turns: list[Turn]) -> list[Turn]:
            return [Turn(start, end, rename(speaker)) for start, end, speaker in turns]

        return replace(
            self,
            turns=rename_turns(self.turns),
            exclusive_turns=rename_turns(self.exclusive_turns),
            embeddings={rename(label): value for label, value in self.embeddings.items()},
            source_indices={rename(label): value for label, value in self.source_indices.items()},
        )


def merge_sources(sources: Sequence[SpeakerTurns]) -> SpeakerTurns:
    """Merge simultaneous channels or tracks, whose speakers are distinct, and renumber those."""
    scored_turns = sorted(
        (turn, index, confidence)
        for index, source in enumerate(sources)
        for turn, confidence in zip(source.turns, source.confidence, strict=True)
    )
    labels: dict[tuple[int, str], str] = {}
    for turn, index, _ in scored_turns:
        labels.setdefault((index, turn.speaker), f"SPEAKER_{len(labels):02d}")
    turns = [turn._replace(speaker=labels[index, turn.speaker]) for turn, index, _ in scored_turns]
    confidence = [value for _, _, value in scored_turns]
    exclusive = _remove_overlap(turns)
    return SpeakerTurns(
        max(source.duration for source in sources),
        turns,
        confidence,
        [turn for turn, _ in exclusive],
        [confidence[index] for _, index in exclusive],
        {label: sources[index].embeddings[old] for (index, old), label in labels.items()},
        {label: index for (index, _), label in labels.items()},
    )


def _remove_overlap(turns: list[Turn]) -> list[tuple[Turn, int]]:
    """Give each instant to the longest of the sorted `turns`. Returns (piece, index of turn)."""
    pieces: list[tuple[Turn, int]] = []
    active: list[int] = []
    next_index = 0
    for start, end in pairwise(sorted({time for turn in turns for time in turn[:2]})):
        while next_index < len(turns) and turns[next_index].start <= start:
            active.append(next_index)
            next_index += 1
        active = [index for index in active if turns[index].end > start]
        if not active:
            continue
        longest = max(active, key=lambda index: turns[index].end - turns[index].start)
        if pieces and pieces[-1][1] == longest:
            start = pieces.pop()[0].start
        pieces.append((Turn(start, end, turns[longest].speaker), longest))
    return [
        (piece, index)
        for piece, index in pieces
        if piece.end - piece.start >= MIN_EXCLUSIVE_DURATION or piece == turns[index]
    ]
