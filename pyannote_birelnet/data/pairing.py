"""Match the recording ids in label, UEM and result files with recordings."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyannote_birelnet.annotations.labels import Label, to_rttm_field
from pyannote_birelnet.annotations.readers import group_by_uri
from pyannote_birelnet.audio.decoding import SUFFIXES
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.errors import BirelnetError

logger = logging.getLogger(__name__)

# Extensions that annotation tools leave in a recording id.
ID_SUFFIXES = SUFFIXES | {".cha", ".csv", ".eaf", ".json", ".rttm", ".textgrid", ".trs", ".txt"}
# Corpora append the microphone to a session's name: "ES2002a.Mix-Headset", "R01_M02_MS801".
MICROPHONE_NAME = re.compile(
    r"(array|ch|chan|channel|far|headset|ihm|interaction|lapel|mdm|mic|mix|mixed|mono|ms|near|sdm"
    r"|stereo|u)(?![a-z])|\d+k(hz)?$",
    re.IGNORECASE,
)


def split_id(uri: str) -> list[str]:
    """Split a recording id into its directory names and its last component."""
    return re.split(r"[/\\]", to_rttm_field(uri))


def remove_extension(name: str) -> str:
    stem, _, extension = name.rpartition(".")
    return stem if stem and f".{extension.lower()}" in ID_SUFFIXES else name


class RecordingIndex:
    """Finds recordings by id. Among those with the same stem, the relative path decides.

    Args:
        paths: The relative path of each recording, without its suffix.
        include_output_names: Also accept the names that `diarize` gives outputs with one stem.
    """

    def __init__(self, paths: Mapping[Recording, str], include_output_names: bool = False) -> None:
        self._directories: dict[Recording, list[str]] = {}
        self._by_name: dict[str, list[Recording]] = defaultdict(list)
        self._by_alias: dict[str, list[Recording]] = defaultdict(list)
        self._by_session: dict[str, list[Recording]] = defaultdict(list)
        for recording, path in paths.items():
            *directories, name = split_id(path)
            self._directories[recording] = directories
            stem = to_rttm_field(recording.audio.stem)
            for key in {name, stem, to_rttm_field(recording.audio.name)}:
                self._by_name[key].append(recording)
            if include_output_names:
                parent_name = recording.audio.absolute().parent.name
                for alias in (f"{parent_name}_{stem}", f"{stem}_{recording.audio.suffix[1:]}"):
                    self._by_alias[to_rttm_field(alias)].append(recording)
            for separator in re.finditer(r"[._-]", stem):
                if MICROPHONE_NAME.match(stem, separator.end()):
                    self._by_session[stem[: separator.start()]].append(recording)
        self._directory_names = {name for names in self._directories.values() for name in names}

    def find(self, uri: str, label_directories: Sequence[str]) -> list[Recording]:
        """Return the best matches of `uri` in a file below the relative `label_directories`."""
        *id_directories, name = split_id(uri)
        label_directories = [to_rttm_field(directory) for directory in label_directories]
        stem = remove_extension(name)
        candidates = (
            self._by_name.get(name)
            or self._by_name.get(stem)
            or self._by_alias.get(name)
            or self._by_session.get(stem, [])
        )
        ranks = {
            recording: self._rank(recording, id_directories, label_directories)
            for recording in candidates
            if not self._is_in_other_directory(recording, id_directories or label_directories)
        }
        best_rank = max(ranks.values(), default=None)
        return [recording for recording, rank in ranks.items() if rank == best_rank]

    def _is_in_other_directory(self, recording: Recording, directories: Sequence[str]) -> bool:
        """Tell whether `directories` name other recordings' directory instead of this one's."""
        own_names = set(self._directories[recording])
        other_names = set(directories) & self._directory_names - own_names
        return bool(other_names and own_names.difference(directories))

    def _rank(
        self, recording: Recording, id_directories: list[str], label_directories: list[str]
    ) -> tuple[int, ...]:
        own = self._directories[recording]
        return (
            bool(id_directories) and own in (id_directories, label_directories + id_directories),
            len(set(own) & set(id_directories)),
            own == label_directories,
            len(set(own) & set(label_directories)),
        )

    def match_file(
        self, path: Path, labels: Sequence[Label], label_directories: Sequence[str]
    ) -> list[tuple[list[Label], list[Recording]]]:
        """Group the labels of the file `path` by id, each group with its matching recordings.

        If the file is empty, or its only id matches nothing, its own stem is the id.
        """
        groups = group_by_uri(labels)
        matches = [(group, self.find(uri, label_directories)) for uri, group in groups.items()]
        if len(matches) > 1 or (matches and matches[0][1]):
            return matches
        recordings = self.find(path.stem, label_directories)
        if labels and len(recordings) == 1 and labels[0].uri != "<NA>":
            logger.warning(
                "%s: no recording is called %s; pairing the file with %s by its name",
                path,
                labels[0].uri,
                recordings[0].audio,
            )
        return [(list(labels), recordings)]


def select_only_match(path: Path, labels: Sequence[Label], matches: list[Recording]) -> Recording:
    """Return the recording that `labels` from the file `path` describe. There must be one."""
    location = labels[0].location if labels else path
    uri = labels[0].uri if labels else path.stem
    if not matches:
        raise BirelnetError(f"{location}: no audio file is called {uri} at a matching path")
    if len(matches) > 1:
        raise BirelnetError(f"{location}: {uri} could be {matches[0].audio} or {matches[1].audio}")
    return matches[0]
