"""The manifest of an output directory: which file was written from which recording."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyannote_birelnet.data.provenance import MANIFEST_NAME
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import translate_write_errors, write_atomically, write_text
from pyannote_birelnet.identity import hash_file
from pyannote_birelnet.migrations.manifests import migrate_manifest_entry

FORMAT_VERSION = 2


@dataclass(frozen=True)
class ManifestEntry:
    """One line of the manifest. The field names are the stored keys."""

    file: str  # relative to the output directory; absolute for a summary outside it
    hash: str  # of the file as it was written
    source: str = ""  # `AudioInput.source`; empty for a summary
    audio_digest: str | None = None
    output_id: str | None = None  # from `identity.identify_output`
    format: str | None = None
    speakers: list[list[Any]] | None = None  # the rows of the summary
    format_version: int = FORMAT_VERSION

    @property
    def name(self) -> str:
        """The output name of the recording."""
        return self.file.rpartition(".")[0]


class OutputManifest:
    """An append-only log, in which the last entry of a file replaces the earlier ones."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.path = directory / MANIFEST_NAME
        self.entries: dict[str, ManifestEntry] = {}  # in the order of writing
        self._has_superseded_entries = False
        if self.path.exists():
            with self.path.open("rb") as file:
                for line in file:
                    if entry := self._parse_entry(line):
                        self._insert(entry)

    def _parse_entry(self, line: bytes) -> ManifestEntry | None:
        """Return None for a line that a crash truncated."""
        try:
            content = migrate_manifest_entry(json.loads(line))
            version = content["format_version"]
            if version == FORMAT_VERSION:
                entry = ManifestEntry(**content)
                return entry if type(entry.file) is type(entry.source) is str else None
        except (KeyError, TypeError, ValueError):
            return None
        raise BirelnetError(f"{self.path} has format_version {version}; upgrade pyannote-birelnet")

    def _insert(self, entry: ManifestEntry) -> None:
        if self.entries.pop(entry.file, None):
            self._has_superseded_entries = True
        self.entries[entry.file] = entry

    def list_existing_entries(self) -> list[ManifestEntry]:
        return [entry for entry in self.entries.values() if (self.directory / entry.file).exists()]

    def get_unmodified_entry(self, file_name: str) -> ManifestEntry | None:
        """Return the entry of a file if the file still has the content that was written."""
        entry = self.entries.get(file_name)
        path = self.directory / file_name
        return entry if entry and path.is_file() and hash_file(path) == entry.hash else None

    def append(self, entry: ManifestEntry) -> None:
        # The leading newline terminates a truncated last line.
        with translate_write_errors(self.path), self.path.open("a") as file:
            file.write("\n" + json.dumps(vars(entry)))
        self._insert(entry)

    def write_file(self, file_name: str, content: bytes, **fields: Any) -> None:
        """Write a file atomically, and append its entry, which has these other `fields`."""
        with write_atomically(self.directory / file_name) as temporary_path:
            temporary_path.write_bytes(content)
            self.append(ManifestEntry(file_name, hash_file(temporary_path), **fields))

    def remove(self, file_name: str) -> None:
        """Delete a file and its entry."""
        (self.directory / file_name).unlink()
        del self.entries[file_name]
        self._has_superseded_entries = True

    def compact(self) -> None:
        """Drop superseded entries, which may hold speaker names that the outputs do not."""
        if self._has_superseded_entries:
            lines = (json.dumps(vars(entry)) for entry in self.entries.values())
            write_text(self.path, "\n".join(lines))
            self._has_superseded_entries = False
