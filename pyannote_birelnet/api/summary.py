"""The talk time table of a batch."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import escape_cell
from pyannote_birelnet.api.manifest import OutputManifest
from pyannote_birelnet.api.outputs import OverwriteGuard
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import write_text

COLUMNS = ("file", "speaker", "seconds", "share", "turns", "longest_turn", "overlap")
NO_SPEAKER_ROW = ["", 0.0, 0.0, 0, 0.0, 0.0]


def compute_speaker_rows(turns: Sequence[Turn]) -> list[list[Any]]:
    """Return one row a speaker, with the `COLUMNS` after "file". Times are in seconds."""
    if not turns:
        return []
    spans = np.array([turn[:2] for turn in turns])
    boundaries, indices = np.unique(spans.ravel(), return_inverse=True)
    first, last = indices.reshape(-1, 2).T
    size = len(boundaries)
    active_count = np.cumsum(np.bincount(first, minlength=size) - np.bincount(last, minlength=size))
    cumulative_overlap = np.append(0, np.cumsum(np.diff(boundaries) * (active_count[:-1] > 1)))
    overlaps = cumulative_overlap[last] - cumulative_overlap[first]
    durations = spans[:, 1] - spans[:, 0]
    speakers = np.array([turn.speaker for turn in turns])
    rows = []
    for speaker in np.unique(speakers).tolist():
        mask = speakers == speaker
        seconds = float(durations[mask].sum())
        rows.append(
            [
                speaker,
                round(seconds, 3),
                round(seconds / float(durations.sum()), 4),
                int(mask.sum()),
                round(float(durations[mask].max()), 3),
                round(float(overlaps[mask].sum()), 3),
            ]
        )
    return rows


def format_summary(recordings: Iterable[tuple[str, list[list[Any]]]]) -> str:
    """Format (file, speaker rows) pairs as CSV. A recording without speech gets a row of zeros."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    for file_name, rows in recordings:
        for speaker, *values in rows or [NO_SPEAKER_ROW]:
            cells = [escape_cell(text) for text in (file_name, speaker)]
            writer.writerow([*cells, *values])
    content = buffer.getvalue()
    return content if content.isascii() else "\ufeff" + content  # Excel needs a BOM for UTF-8


class SummaryFile:
    """A summary's path, which is checked when the batch starts and again when it is written.

    With a `manifest`, a later run replaces an unedited summary without `overwrite`.
    """

    def __init__(self, path: Path, guard: OverwriteGuard, manifest: OutputManifest | None) -> None:
        if path.suffix.lower() != ".csv":
            raise BirelnetError(f"summary must be a path that ends in .csv, got {path}")
        self.path = path
        self.guard = guard
        self.manifest = manifest
        self.manifest_key = os.path.abspath(path)
        if manifest and os.path.realpath(path.parent) == os.path.realpath(manifest.directory):
            self.manifest_key = path.name
            self.path = manifest.directory / path.name
        guard.add_output(self.path)
        self._check_writable()

    def _check_writable(self) -> None:
        entry = self.manifest.get_unmodified_entry(self.manifest_key) if self.manifest else None
        self.guard.check_writable(self.path, entry is not None and not entry.source)

    def write(self, recordings: Iterable[tuple[str, list[list[Any]]]]) -> None:
        content = format_summary(recordings)
        self._check_writable()
        if self.manifest:
            self.manifest.write_file(self.manifest_key, content.encode(), format="summary")
        else:
            write_text(self.path, content)
