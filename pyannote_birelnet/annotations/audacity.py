"""Read Audacity label tracks and .lab files: start, end and speaker on each line."""

from pathlib import Path

from pyannote_birelnet.annotations.labels import Label, parse_label, parse_lines
from pyannote_birelnet.errors import BirelnetError


def read_audacity(path: Path) -> list[Label]:
    def parse_line(line: str, location: str) -> Label | None:
        if line.startswith("\\"):  # the frequency range of the preceding label
            return None
        fields = line.split("\t" if "\t" in line else None, 2)
        if line.startswith('"'):  # saved by a spreadsheet
            fields = [field.removeprefix('"').removesuffix('"') for field in fields]
        if len(fields) < 2:
            raise BirelnetError(f"{location}: expected start, end and speaker, separated by tabs")
        speaker = fields[2] if len(fields) == 3 else ""
        return parse_label(path.stem, fields[0], fields[1], speaker, location)

    return parse_lines(path, parse_line)
