"""Write the files of a batch without replacing an input or an edit."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyannote_birelnet.annotations.writers import FORMATS
from pyannote_birelnet.api.inputs import AudioInput
from pyannote_birelnet.api.manifest import ManifestEntry, OutputManifest
from pyannote_birelnet.errors import BirelnetError

log = logging.getLogger(__name__)

VISUALIZATION_SUFFIXES = {"plot": ".png", "report": ".html"}
OUTPUT_SUFFIXES = {name: entry.suffix for name, entry in FORMATS.items()} | VISUALIZATION_SUFFIXES


def _get_file_state(path: Path) -> tuple[int, ...] | None:
    """Return (device, inode, size, modification time), or None if `path` does not exist."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class OverwriteGuard:
    """Decides whether a path may be written.

    Args:
        input_paths: Files that are never replaced, under any of their names.
        output_paths: The files that the batch may write. `overwrite` applies to them only as they
            are at this moment, and not to later edits.
    """

    def __init__(
        self, input_paths: Iterable[Path], output_paths: Iterable[Path], overwrite: bool
    ) -> None:
        self.overwrite = overwrite
        self._input_inodes = {state[:2] for state in map(_get_file_state, input_paths) if state}
        self._initial_states = {path: _get_file_state(path) for path in output_paths}

    def add_output(self, path: Path) -> None:
        if path in self._initial_states:
            raise BirelnetError(f"{path} is also the output file of a recording")
        self._initial_states[path] = _get_file_state(path)

    def check_writable(self, path: Path, is_unmodified_output: bool) -> None:
        state = _get_file_state(path)
        if state is None:
            return
        if state[:2] in self._input_inodes:
            raise BirelnetError(f"{path} is an input, and an output never replaces an input")
        if not path.is_file():
            raise BirelnetError(f"cannot write {path}: it is not a regular file")
        if is_unmodified_output:
            return
        if state != self._initial_states[path]:
            raise BirelnetError(f"{path} was modified during this run, so it is kept")
        if not self.overwrite:
            raise BirelnetError(
                f"{path} exists, and was edited or written by something else; "
                "pass --overwrite (overwrite=True) to replace it"
            )


class OutputDirectory:
    """The output files of a batch and their manifest. The caller holds the directory's lock.

    Args:
        formats: Keys of `OUTPUT_SUFFIXES`; each recording gets one file of each.
    """

    def __init__(self, manifest: OutputManifest, formats: list[str], guard: OverwriteGuard) -> None:
        self.manifest = manifest
        self.formats = formats
        self.guard = guard

    def find_current_entry(self, name: str, output_id: str | None) -> ManifestEntry | None:
        """Return the entry of a recording's first file if all its files are up to date."""
        if output_id is None or self.guard.overwrite:
            return None
        entries = []
        for output_format in self.formats:
            entry = self.manifest.get_unmodified_entry(name + OUTPUT_SUFFIXES[output_format])
            if not entry or (entry.output_id, entry.format) != (output_id, output_format):
                return None
            entries.append(entry)
        return entries[0]

    def update_source(self, name: str, audio_input: AudioInput) -> None:
        """Record the current path of a recording that has moved."""
        for path in list_output_paths(self.manifest.directory, name, self.formats):
            entry = self.manifest.entries[path.name]
            if entry.source != audio_input.source:
                self.manifest.append(replace(entry, source=audio_input.source))

    def check_writable(self, name: str, audio_input: AudioInput) -> None:
        for path in list_output_paths(self.manifest.directory, name, self.formats):
            entry = self.manifest.get_unmodified_entry(path.name)
            is_same_recording = entry is not None and (
                entry.source == audio_input.source or entry.audio_digest is not None
            )
            self.guard.check_writable(path, is_same_recording)

    def write_recording(
        self,
        name: str,
        audio_input: AudioInput,
        output_id: str | None,
        contents: Mapping[str, bytes],
        speakers: list[list[Any]],
    ) -> None:
        """Write `contents`, which maps each of `formats` to a file's bytes."""
        self.check_writable(name, audio_input)
        for output_format, content in contents.items():
            self.manifest.write_file(
                name + OUTPUT_SUFFIXES[output_format],
                content,
                source=audio_input.source,
                audio_digest=audio_input.digest,
                output_id=output_id,
                format=output_format,
                speakers=speakers if output_format == self.formats[0] else None,
            )
        self._handle_stale_files(name, output_id)

    def _handle_stale_files(self, name: str, output_id: str | None) -> None:
        """Name the files of another result; with `overwrite`, remove its plot and its report."""
        for suffix in dict.fromkeys(OUTPUT_SUFFIXES.values()):
            entry = self.manifest.entries.get(name + suffix)
            path = self.manifest.directory / (name + suffix)
            if not entry or entry.output_id == output_id or not os.path.exists(path):
                continue
            is_removable = self.guard.overwrite and suffix in VISUALIZATION_SUFFIXES.values()
            if is_removable and self.manifest.get_unmodified_entry(entry.file):
                self.manifest.remove(entry.file)
                log.warning("removed %s, which showed an earlier result", path)
            else:
                log.warning("%s is out of date: it holds the result of an earlier run", path)


def list_output_paths(directory: Path, name: str, formats: Iterable[str]) -> list[Path]:
    return [directory / (name + OUTPUT_SUFFIXES[output_format]) for output_format in formats]
