"""Read .lst files, which list one recording id a line."""

from pathlib import Path

from pyannote_birelnet.annotations.labels import Label, parse_lines, to_rttm_field
from pyannote_birelnet.annotations.turns import Turn


def read_uri_list(path: Path) -> list[Label]:
    """Read the ids. The speaker of each label's empty turn is the id before normalization."""

    def parse_line(line: str, location: str) -> Label:
        return Label(to_rttm_field(line), Turn(0, 0, line), location)

    return parse_lines(path, parse_line)
