"""Read a directory of audio and label files into recordings."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from pyannote_birelnet.annotations.labels import Label
from pyannote_birelnet.annotations.readers import READERS, get_label_suffix
from pyannote_birelnet.annotations.turns import merge_turns
from pyannote_birelnet.annotations.uem import read_uem
from pyannote_birelnet.annotations.uri_list import read_uri_list
from pyannote_birelnet.audio.decoding import SUFFIXES
from pyannote_birelnet.data.pairing import RecordingIndex, select_only_match
from pyannote_birelnet.data.provenance import OutputIndex
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.data.references import LabelSource, select_reference
from pyannote_birelnet.data.splits import SPLIT_NAMES
from pyannote_birelnet.errors import BirelnetError, collect_errors
from pyannote_birelnet.files import find_files

logger = logging.getLogger(__name__)

# Notes and transcripts use these suffixes too, so a parse failure is not always an error.
GENERIC_SUFFIXES = {".csv", ".tsv", ".txt", ".lab"}
# Formats that can hold speaker labels but have no reader. They are named in error messages.
_UNREAD_EXTENSIONS = "cha ctm exb gz json jsonl mdtm seg srt stm trs vtt xls xlsx xml"
UNREAD_SUFFIXES = {f".{extension}" for extension in _UNREAD_EXTENSIONS.split()}
UNREAD_NAMES = {"segments", "utt2spk"}  # Kaldi
MAX_LISTED_FILES = 3


class DirectoryReader:
    """Reads `root` into `recordings`, and collects every error in `problems`.

    Args:
        results: The file or directory of hypotheses that are being scored. Its files are the
            reference only of recordings that have no other.
        read_uems: False if the caller replaces the dataset's regions.
    """

    def __init__(self, root: Path, results: Path | None = None, read_uems: bool = True) -> None:
        self.root = root
        self.results = results.resolve() if results else None
        self.problems: list[str] = []
        suffixes = {"", ".uem", ".lst", *SUFFIXES, *READERS, *UNREAD_SUFFIXES}
        self._paths: dict[str, list[Path]] = defaultdict(list)
        self.recordings = []
        for path in find_files(root, suffixes):
            self._paths[get_label_suffix(path)].append(path)
            if path.suffix.lower() in SUFFIXES:
                self.recordings.append(self._create_recording(path))
        if not self.recordings:
            self.problems.append(f"{root}: found no audio files")
            return
        self._index = RecordingIndex({recording: recording.name for recording in self.recordings})
        self._sources: dict[Recording, list[LabelSource]] = defaultdict(list)
        self._fallback_sources: dict[Recording, list[LabelSource]] = defaultdict(list)
        self._failed: set[Recording] = set()  # whose problem is already reported
        self._hints: dict[Recording, str] = {}  # why a recording has no labels
        self._parse_errors: dict[Recording, str] = {}  # of files with a generic suffix
        self._unused_paths: list[Path] = []  # may hold the labels of any recording
        self._read_references()
        for path in self._paths[".uem"] if read_uems else []:
            self._apply_file(path, read_uem, self._set_regions)
        for path in self._paths[".lst"]:
            if path.stem.lower() in SPLIT_NAMES:
                self._apply_file(path, read_uri_list, self._set_split)

    def _create_recording(self, path: Path) -> Recording:
        splits = [SPLIT_NAMES.get(name.lower()) for name in self._get_directories(path)]
        name = path.relative_to(self.root).with_suffix("").as_posix()
        return Recording(name, path, split=next(filter(None, splits), None))

    def _get_directories(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self.root).parts[:-1]

    def _find_by_stem(self, path: Path) -> list[Recording]:
        return self._index.find(path.stem, self._get_directories(path))

    def _read_references(self) -> None:
        outputs = OutputIndex()
        for suffix in READERS:
            for path in self._paths[suffix]:
                if outputs.find_entry(path) is None:
                    self._read_label_file(path, suffix)
                    continue
                for recording in self._find_by_stem(path):
                    self._hints[recording] = (
                        f"{path} is an unedited output of `diarize`, which is never a reference"
                    )
        self._find_unread_files(outputs)
        for recording in self.recordings:
            with collect_errors(self.problems):
                self._select_reference(recording)

    def _read_label_file(self, path: Path, suffix: str) -> None:
        is_generic = suffix in GENERIC_SUFFIXES
        try:
            labels = READERS[suffix](path)
        except BirelnetError as error:
            recordings = self._find_by_stem(path)
            if not is_generic:
                self.problems += str(error).splitlines()
                self._failed.update(recordings)
            elif recordings:
                self._parse_errors |= dict.fromkeys(recordings, str(error))
            if not recordings and suffix != ".txt":
                self._unused_paths.append(path)
            return
        is_result = self.results is not None and path.resolve().is_relative_to(self.results)
        is_fallback = (is_result and suffix == ".rttm") or (
            suffix in (".txt", ".lab") and not labels
        )
        sources = self._fallback_sources if is_fallback else self._sources
        for group, matches in self._index.match_file(path, labels, self._get_directories(path)):
            if not matches and not group:
                continue
            if not matches and suffix != ".rttm":
                logger.warning("%s: skipping %s, which has no audio file", path, group[0].uri)
                self._unused_paths.append(path)
            elif not is_fallback or len(matches) == 1:
                self._failed.update(matches if len(matches) > 1 else [])
                with collect_errors(self.problems):
                    _add_source(sources[select_only_match(path, group, matches)], path, group)

    def _find_unread_files(self, outputs: OutputIndex) -> None:
        for path in self._iterate_unread_files():
            if outputs.find_entry(path) is not None:
                continue
            recordings = self._find_by_stem(path)
            if not recordings:
                self._unused_paths.append(path)
            for recording in recordings:
                self._hints.setdefault(recording, _describe_unused_files([path]))

    def _iterate_unread_files(self) -> Iterator[Path]:
        yield from (path for path in self._paths[""] if path.name in UNREAD_NAMES)
        for suffix in sorted(UNREAD_SUFFIXES):
            yield from self._paths[suffix]

    def _select_reference(self, recording: Recording) -> None:
        sources = self._sources[recording]
        if not sources and recording in self._failed:
            return
        parse_error = self._parse_errors.get(recording)
        if not sources and parse_error:
            raise BirelnetError(parse_error)
        if sources := sources or self._fallback_sources[recording]:
            select_reference(recording, sources)
            return
        hint = f"if nobody speaks in it, add an empty {recording.audio.stem}.rttm"
        if self._unused_paths:
            hint = _describe_unused_files(self._unused_paths)
        raise BirelnetError(f"{recording.audio}: has no labels; {self._hints.get(recording, hint)}")

    def _apply_file(
        self,
        path: Path,
        read: Callable[[Path], list[Label]],
        apply: Callable[[Recording, list[Label]], None],
    ) -> None:
        with collect_errors(self.problems):
            for group, matches in self._index.match_file(
                path, read(path), self._get_directories(path)
            ):
                with collect_errors(self.problems):
                    if group:
                        apply(select_only_match(path, group, matches), group)

    def _set_regions(self, recording: Recording, labels: list[Label]) -> None:
        if recording.uem is None or recording.uem[0].file == labels[0].file:
            recording.uem = [*(recording.uem or []), *labels]
        elif merge_turns(x.turn for x in recording.uem) != merge_turns(x.turn for x in labels):
            raise BirelnetError(
                f"{recording.uem[0].file} and {labels[0].file} disagree about the regions of "
                f"{recording.audio.name}; keep only one of them in the dataset"
            )

    def _set_split(self, recording: Recording, labels: list[Label]) -> None:
        label = labels[0]
        split = SPLIT_NAMES[Path(label.file).stem.lower()]
        if recording.split not in (None, split):
            raise BirelnetError(f"{label.location}: {label.uri} is in {recording.split} too")
        recording.split = split


def _add_source(sources: list[LabelSource], path: Path, labels: list[Label]) -> None:
    """Append `labels`. A file can call one recording by several ids, such as "a" and "a.wav"."""
    if sources and sources[-1].path == path:
        sources[-1].labels.extend(labels)
    else:
        sources.append(LabelSource(path, labels))


def _describe_unused_files(paths: list[Path]) -> str:
    names = ", ".join(list(dict.fromkeys(map(str, paths)))[:MAX_LISTED_FILES])
    return (
        f"if they are in {names}, convert them to RTTM, TextGrid, ELAN, CSV or Audacity labels "
        "with the audio file's name"
    )
