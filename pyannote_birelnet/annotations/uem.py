"""Read UEM files, which list the regions to score."""

from pathlib import Path

from pyannote_birelnet.annotations.labels import (
    Label,
    make_turn,
    parse_lines,
    parse_seconds,
    to_rttm_field,
)
from pyannote_birelnet.errors import BirelnetError


def read_uem(path: Path) -> list[Label]:
    """Read the regions, as turns with an empty speaker."""
    return parse_lines(path, _parse_region)


def _parse_region(line: str, location: str) -> Label:
    fields = line.split()
    if len(fields) != 4:
        raise BirelnetError(f"{location}: expected 'file 1 start end'")
    start = parse_seconds(fields[2], location)
    end = parse_seconds(fields[3], location)
    return Label(to_rttm_field(fields[0]), make_turn(start, end, "", location), location)
