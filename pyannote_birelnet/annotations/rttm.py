"""Read and format RTTM."""

import re
from collections.abc import Iterable
from pathlib import Path

from pyannote_birelnet.annotations.labels import (
    Label,
    make_label,
    make_turn,
    parse_lines,
    parse_seconds,
    to_rttm_field,
)
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.errors import BirelnetError

_IGNORED_TYPES = """SEGMENT NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P
SPKR-INFO"""
IGNORED_RECORD_TYPES = frozenset(_IGNORED_TYPES.split())
# The confidence and signal lookahead fields.
OPTIONAL_FIELD = re.compile(r"<?NA>?|[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# The speaker and confidence fields of a name with a space, such as "Speaker 1" or "Guest 2".
NUMBERED_NAME = re.compile(
    r"(speaker|spkr?|person|participant|voice|talker) \d+|\S+ ([2-9]|1\d)", re.IGNORECASE
)


def read_rttm(path: Path) -> list[Label]:
    """Read the SPEAKER records."""
    return [label for label in read_rttm_records(path) if label.turn.speaker]


def read_rttm_records(path: Path) -> list[Label]:
    """Read the SPEAKER records, and the NOSCORE records as regions."""
    return parse_lines(path, _parse_record)


def _parse_record(line: str, location: str) -> Label | None:
    # A no-break space between two words is part of a name, unless it is the only separator.
    fields = line.split() if line.isascii() else re.split(r"\s*[ \t]\s*", line)
    if len(fields) < 8:
        fields = line.split()
    record_type = fields[0].upper()
    if record_type in IGNORED_RECORD_TYPES:
        return None
    is_region = record_type == "NOSCORE" and len(fields) >= 5
    if not is_region and (record_type != "SPEAKER" or len(fields) < 8):
        raise BirelnetError(
            f"{location}: expected 'SPEAKER file 1 start duration <NA> <NA> speaker <NA> <NA>'"
        )
    if not is_region and _has_extra_fields(fields):
        raise BirelnetError(f"{location}: too many fields; write _ for a space in a name")
    start = parse_seconds(fields[3], location)
    end = start + parse_seconds(fields[4], location)
    if is_region:
        return Label(to_rttm_field(fields[1]), make_turn(start, end, "", location), location)
    if fields[7] == "<NA>":
        raise BirelnetError(f"{location}: the speaker's name is missing from the eighth field")
    return make_label(fields[1], start, end, fields[7], location)


def _has_extra_fields(fields: list[str]) -> bool:
    return (
        len(fields) > 10
        or not all(map(OPTIONAL_FIELD.fullmatch, fields[8:]))
        or bool(NUMBERED_NAME.fullmatch(" ".join(fields[7:9])))
    )


def format_rttm(turns: Iterable[Turn], uri: str) -> str:
    return "".join(
        f"SPEAKER {to_rttm_field(uri)} 1 {round(start, 3):.3f} "
        f"{round(end, 3) - round(start, 3):.3f} "
        f"<NA> <NA> {to_rttm_field(speaker)} <NA> <NA>\n"
        for start, end, speaker in turns
    )
