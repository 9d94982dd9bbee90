"""Read CSV and TSV files with start, end and speaker columns."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pyannote_birelnet.annotations.labels import (
    COMMENT,
    FORMULA,
    Label,
    parse_label,
    parse_timestamp,
    quote_value,
    read_label_text,
)
from pyannote_birelnet.errors import BirelnetError

DELIMITERS = ",;\t"
MAX_ROWS_BEFORE_HEADER = 100
# The first name of each field takes precedence over the others.
COLUMN_NAMES = {
    "start": ("start", "begin", "onset"),
    "end": ("end", "stop", "offset"),
    "speaker": ("speaker", "label", "name"),
    "uri": ("file", "uri", "recording", "audio"),
}
# "Start", "start_time" and "Start time (s)" name the start column; "start_ms" does not.
COLUMN_HEADING = re.compile(
    rf"\W*+({'|'.join(name for names in COLUMN_NAMES.values() for name in names)})"
    r"[\W_]*+(time|id|name|label|path)?[\W_]*+(s|secs?|seconds)?\W*+",
    re.IGNORECASE,
)


class Row(NamedTuple):
    location: str
    cells: list[str]  # without trailing empty cells
    has_comment_prefix: bool


def read_table(path: Path) -> list[Label]:
    """Read start, end and speaker: in that order, or in any order under a header.

    A `file` column assigns each row to a recording. Without one, the recording is `path.stem`.
    """
    text = read_label_text(path)
    if not text.strip():
        raise BirelnetError(f"{path}: the file is empty; expected at least a header")
    first_rows = {
        delimiter: list(islice(_iterate_rows(text, delimiter, path), MAX_ROWS_BEFORE_HEADER))
        for delimiter in DELIMITERS
    }
    for delimiter, candidates in first_rows.items():
        for index, header in enumerate(candidates):
            if matches := _match_header(header.cells):
                body = islice(_iterate_rows(text, delimiter, path), index + 1, None)
                rows = [row for row in body if row.cells != header.cells]
                columns = {
                    field: _select_column(field, indices, header, rows)
                    for field, indices in matches.items()
                }
                return _parse_rows(rows, columns, len(header.cells), path)
    delimiter = max(DELIMITERS, key=lambda key: sum(len(row.cells) == 3 for row in first_rows[key]))
    rows = list(_iterate_rows(text, delimiter, path))
    return _parse_rows(rows, {"start": 0, "end": 1, "speaker": 2}, 3, path)


def _iterate_rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [cell.lstrip("\ufeff").strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("sep="):
                has_comment_prefix = bool(COMMENT.match(cells[0]))
                yield Row(f"{path}:{reader.line_num}", cells, has_comment_prefix)
    except csv.Error as error:
        raise BirelnetError(f"{path}:{reader.line_num}: {error}") from error


def _match_header(cells: list[str]) -> dict[str, list[int]] | None:
    """Return the candidate column indices of each field, or None if `cells` is not a header."""
    headings = [match[1].lower() if (match := COLUMN_HEADING.fullmatch(c)) else "" for c in cells]
    matches = {}
    for field, names in COLUMN_NAMES.items():
        accepted = names[:1] if names[0] in headings else names
        if indices := [index for index, heading in enumerate(headings) if heading in accepted]:
            matches[field] = indices
    return matches if {"start", "end", "speaker"} <= matches.keys() else None


def _select_column(field: str, indices: list[int], header: Row, rows: list[Row]) -> int:
    """Return the first of the columns `indices`, which must all give the same information."""
    first, *others = indices
    for other in others:
        pairs = {
            (_get_cell(row, first), _get_cell(row, other))
            for row in rows
            if not row.has_comment_prefix or len(row.cells) > other
        }
        if field in ("start", "end"):
            is_equivalent = all(left == right for left, right in pairs)
        else:  # an id column and a name column correspond one to one
            is_equivalent = len(pairs) == len(dict(pairs)) == len({right for _, right in pairs})
        if not is_equivalent:
            raise BirelnetError(
                f"{header.location}: both column {quote_value(header.cells[first])} and column "
                f"{quote_value(header.cells[other])} could be the {COLUMN_NAMES[field][0]}; "
                "rename or remove one of them"
            )
    return first


def _get_cell(row: Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def _is_comment(row: Row, columns: dict[str, int], first_cells: set[str]) -> bool:
    """Tell a comment or a commented-out row from a row whose first cell is a name like "#1"."""
    if not row.has_comment_prefix:
        return False
    if row.cells[0].lstrip("#; ") in first_cells:
        return True
    try:
        for field in ("start", "end"):
            parse_timestamp(_get_cell(row, columns[field]), row.location)
    except BirelnetError:
        return True
    return False


def _parse_rows(rows: list[Row], columns: dict[str, int], width: int, path: Path) -> list[Label]:
    first_cells = {row.cells[0] for row in rows if row.cells[0] and not row.has_comment_prefix}
    required_width = 1 + max(columns["start"], columns["end"])
    labels = []
    for row in rows:
        if _is_comment(row, columns, first_cells):
            continue
        if not required_width <= len(row.cells) <= width:
            raise BirelnetError(
                f"{row.location}: expected start, end and speaker, "
                "or a header that names those columns"
            )
        values = {field: _get_cell(row, index) for field, index in columns.items()}
        speaker = values["speaker"]
        if FORMULA.match(speaker):
            speaker = speaker.removeprefix("'")
        uri = values.get("uri") or path.stem
        labels.append(parse_label(uri, values["start"], values["end"], speaker, row.location))
    return labels
