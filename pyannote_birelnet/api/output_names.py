"""Give each recording of a batch a unique output name that is stable from run to run."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from pyannote_birelnet.annotations.rttm import to_rttm_field
from pyannote_birelnet.api.inputs import AudioInput
from pyannote_birelnet.api.manifest import ManifestEntry


def normalize_name(name: str) -> str:
    """Map names that a file system or an RTTM file would not distinguish to the same key."""
    return to_rttm_field(name).casefold()


def assign_output_names(
    inputs: Sequence[AudioInput], entries: Iterable[ManifestEntry] = ()
) -> list[str]:
    """Return each recording's output name, without a suffix.

    A recording keeps the name that it has in `entries`, the manifest entries of existing files.
    Any other takes the first candidate that neither those nor another recording could use.
    """
    recorded = [entry for entry in entries if entry.source]
    names = _find_recorded_names(inputs, recorded)
    used_names = {normalize_name(entry.name) for entry in recorded}
    candidates = [_list_candidate_names(audio_input) for audio_input in inputs]
    claim_counts = Counter(normalize_name(name) for group in candidates for name in group)
    numbers: dict[str, count[int]] = defaultdict(lambda: count(2))
    for index, audio_input in enumerate(inputs):
        if index in names:
            continue
        for name in candidates[index]:
            key = normalize_name(name)
            if key not in used_names and claim_counts[key] == 1:
                break
        else:
            while key in used_names or claim_counts[key]:
                name = f"{audio_input.stem}_{next(numbers[normalize_name(audio_input.stem)])}"
                key = normalize_name(name)
        used_names.add(key)
        names[index] = name
    return [names[index] for index in range(len(inputs))]


def _list_candidate_names(audio_input: AudioInput) -> list[str]:
    stem = audio_input.stem
    if audio_input.waveform is not None:
        return [stem]
    parent_name = os.path.basename(os.path.dirname(audio_input.source))
    return [stem, f"{parent_name}_{stem}", f"{stem}_{audio_input.path.suffix[1:]}"]


def _find_recorded_names(
    inputs: Sequence[AudioInput], entries: list[ManifestEntry]
) -> dict[int, str]:
    """Match recordings to entries by path or, if they have moved, by file name and content."""
    # A name belongs to the source of its latest entry.
    latest = {normalize_name(entry.name): entry for entry in entries}
    by_source = {entry.source: entry for entry in latest.values()}
    names = {}
    for index, audio_input in enumerate(inputs):
        if entry := by_source.pop(audio_input.source, None):
            names[index] = entry.name

    unclaimed: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for source, entry in reversed(by_source.items()):
        if entry.audio_digest or not os.path.exists(source):
            unclaimed[Path(source).name][entry.audio_digest].append(entry.name)
    for index, audio_input in enumerate(inputs):
        if index not in names and audio_input.path.name in unclaimed:
            by_digest = unclaimed[audio_input.path.name]
            # Without a digest the match is unverified, so replacing needs `overwrite`.
            if matches := by_digest[audio_input.digest] or by_digest[None]:
                names[index] = matches.pop()
    return names
