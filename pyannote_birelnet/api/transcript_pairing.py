"""Pair each recording with its transcript, by relative path."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pyannote_birelnet.annotations.rttm import to_rttm_field
from pyannote_birelnet.api.inputs import AudioInput
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.readers import SUFFIXES

# What tools insert before the suffix: a language tag (yt-dlp) or a description (Zoom).
QUALIFIER = re.compile(
    r"\.([a-z]{2,3}([-_][a-z0-9]+)*|transcript(ion)?|captions?|subtitles?|words|whisperx?|auto)$",
    re.IGNORECASE,
)


class _Match(NamedTuple):
    cost: tuple[int, int]  # lower is closer: (directory mismatch, number of dropped qualifiers)
    paths: list[Path]


def pair_transcripts(
    inputs: Sequence[AudioInput], directory: Path, transcript_paths: Iterable[Path]
) -> list[Path | BirelnetError]:
    """Return each recording's transcript among those in `directory`, or why it has none."""
    index = _TranscriptIndex(directory, transcript_paths)
    matches = [index.find_match(audio_input) for audio_input in inputs]
    claims: dict[Path, list[tuple[tuple[int, int], Path]]] = defaultdict(list)
    for audio_input, match in zip(inputs, matches, strict=True):
        for path in match.paths:
            claims[path].append((match.cost, audio_input.path))
    for claimants in claims.values():
        claimants.sort()

    def select_transcript(audio_input: AudioInput, match: _Match) -> Path | BirelnetError:
        if not match.paths:
            expected = Path(*audio_input.subdirectories, audio_input.stem)
            return BirelnetError(f"{directory} holds no transcript called {expected}")
        # Whisper writes every format, and the first of SUFFIXES has word times.
        path, *others = sorted(match.paths, key=lambda path: SUFFIXES.index(path.suffix.lower()))
        for other in others:
            if other.stem != path.stem or other.suffix.lower() == path.suffix.lower():
                return BirelnetError(f"its transcript could be {path} or {other}")
        for cost, claimant in claims[path][:2]:
            if claimant != audio_input.path and cost <= match.cost:
                return BirelnetError(f"the transcript {path} could also belong to {claimant}")
        return path

    return list(map(select_transcript, inputs, matches))


def _normalize_parts(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(to_rttm_field, parts))


def _strip_qualifiers(stem: str) -> Iterator[str]:
    """Yield "a.transcript.en", "a.transcript" and "a" for "a.transcript.en"."""
    yield stem
    while qualifier := QUALIFIER.search(stem):
        stem = stem[: qualifier.start()]
        yield stem


class _TranscriptIndex:
    def __init__(self, directory: Path, paths: Iterable[Path]) -> None:
        # name -> subdirectories -> [(number of dropped qualifiers, path)]
        self._paths: dict[str, dict[tuple[str, ...], list[tuple[int, Path]]]] = defaultdict(dict)
        for path in paths:
            subdirectories = _normalize_parts(path.parts[len(directory.parts) : -1])
            for dropped_count, name in enumerate(_strip_qualifiers(to_rttm_field(path.stem))):
                self._paths[name].setdefault(subdirectories, []).append((dropped_count, path))

    def find_match(self, audio_input: AudioInput) -> _Match:
        """Find the transcripts whose subdirectories are the longest tail of the recording's."""
        full_name, stem = _normalize_parts([audio_input.path.name, audio_input.stem])
        # "a.wav.srt" is closer to "a.wav" than "a.srt" is.
        groups = [(self._paths.get(full_name, {}), -1), (self._paths.get(stem, {}), 0)]
        parents = _normalize_parts(Path(os.path.abspath(audio_input.path)).parts[:-1])
        options = [(parents[start:], start - len(parents)) for start in range(len(parents) + 1)]
        # An equal relative path is closer than a flat directory is to a nested recording.
        flat_cost = 1 if audio_input.subdirectories else 0
        options[-1] = ((), flat_cost)
        if not audio_input.subdirectories:
            options += [(next(iter(group)), 2) for group, _ in groups if len(group) == 1]
        for subdirectories, directory_cost in options:
            candidates = [
                (dropped_count + name_cost, path)
                for group, name_cost in groups
                for dropped_count, path in group.get(subdirectories, [])
                if directory_cost < 2 or not _mirrors_other_directory(audio_input.path, path.parent)
            ]
            if candidates:
                lowest_cost = min(candidates)[0]
                paths = {path for cost, path in candidates if cost == lowest_cost}
                return _Match((directory_cost, lowest_cost), sorted(paths))
        return _Match((0, 0), [])


def _mirrors_other_directory(audio_path: Path, transcript_directory: Path) -> bool:
    """Tell whether `transcript_directory` is named after a directory next to the recording's."""
    parent = Path(os.path.abspath(audio_path)).parent
    neighbors = (parent / transcript_directory.name, parent.parent / transcript_directory.name)
    return any(path.is_dir() and not path.samefile(transcript_directory) for path in neighbors)
