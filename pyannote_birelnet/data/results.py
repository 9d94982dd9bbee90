"""Read the hypotheses and regions that `evaluate` gets from outside the dataset."""

import logging
from collections.abc import Callable, Mapping
from functools import cache
from os.path import realpath
from pathlib import Path

from pyannote_birelnet.annotations.labels import Label
from pyannote_birelnet.annotations.readers import check_speaker_count, get_label_suffix
from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.annotations.uem import read_uem
from pyannote_birelnet.data.pairing import RecordingIndex, select_only_match
from pyannote_birelnet.data.provenance import OutputIndex
from pyannote_birelnet.data.recording import Recording, format_names
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import find_files

logger = logging.getLogger(__name__)


def read_results(
    source: Path, names: Mapping[Recording, str], scored: list[Recording]
) -> dict[Recording, list[Label]]:
    """Read the hypothesis of each `scored` recording from an RTTM file or a directory of them.

    RTTM has no record for a recording without speech, so an absent recording has no turns.

    Args:
        names: The relative path of every recording in the datasets, scored or not.
    """
    results = _assign_labels(source, ".rttm", read_rttm, names, scored)
    if not results and (source.is_dir() or read_rttm(source)):
        missing = format_names([names[recording] for recording in scored])
        raise BirelnetError(f"{source} has no results for any of the recordings: {missing}")
    if absent := [names[recording] for recording in scored if recording not in results]:
        logger.warning(
            "%s has no turns for %s; all speech there counts as missed",
            source,
            format_names(absent),
        )
    for labels in results.values():
        check_speaker_count(labels)
    own_references = [
        names[recording]
        for recording, labels in results.items()
        if labels
        and recording.labels
        and realpath(labels[0].file) == realpath(recording.labels[0].file)
    ]
    if own_references:
        logger.warning("the results of %s are their own reference", format_names(own_references))
    return {recording: results.get(recording, []) for recording in scored}


def read_regions(
    source: Path, names: Mapping[Recording, str], scored: list[Recording]
) -> dict[Recording, list[Label]]:
    """Read the regions of each `scored` recording from a UEM file or a directory of them."""
    regions = _assign_labels(source, ".uem", read_uem, names, scored)
    if absent := [names[recording] for recording in scored if not regions.get(recording)]:
        raise BirelnetError(f"{source} has no regions for {format_names(absent)}")
    return regions


def _assign_labels(
    source: Path,
    suffix: str,
    read: Callable[[Path], list[Label]],
    names: Mapping[Recording, str],
    scored: list[Recording],
) -> dict[Recording, list[Label]]:
    index = RecordingIndex(names, include_output_names=True)
    outputs = OutputIndex()
    hash_audio = cache(Recording.hash_audio)
    scored_set = set(scored)
    is_directory = source.is_dir()
    paths = find_files(source, {suffix, ""}) if is_directory else [source]
    assigned: dict[Recording, list[Label]] = {}
    origins: dict[Recording, Path] = {}
    unknown_ids = []
    for path in paths:
        if is_directory and get_label_suffix(path) != suffix:
            continue
        directories = path.relative_to(source).parts[:-1] if is_directory else ()
        for labels, matches in index.match_file(path, read(path), directories):
            if len(matches) != 1 and (
                digest := (outputs.find_entry(path) or {}).get("audio_digest")
            ):
                # The manifest identifies the audio of an output whose name does not.
                matches = [one for one in matches or scored if hash_audio(one) == digest] or matches
            if labels and not matches:
                unknown_ids.append(labels[0].uri)
            if scored_set.isdisjoint(matches):
                continue
            recording = select_only_match(path, labels, matches)
            if origins.setdefault(recording, path) != path:
                raise BirelnetError(f"{path}: {names[recording]} is in {origins[recording]} too")
            assigned.setdefault(recording, []).extend(labels)
    if unknown_ids and assigned:
        logger.warning(
            "%s: skipping ids that match no recording: %s", source, format_names(unknown_ids)
        )
    return assigned
