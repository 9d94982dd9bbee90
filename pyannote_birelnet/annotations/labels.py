"""The record that label readers return, and the parsing and limits that they share."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.errors import BirelnetError, raise_errors
from pyannote_birelnet.files import read_text

MAX_FILE_MEGABYTES = 128
MAX_SECONDS = 1e9  # admits UEM files that state a large constant for "until the end"
MAX_ERRORS_PER_FILE = 50
MAX_QUOTED_LENGTH = 60  # characters of a value in an error message

COMMENT = re.compile(r";|#(?![A-Z/0]+[!?]|N/A)")  # excludes spreadsheet errors such as #REF!
FORMULA = re.compile(r"'*\s*[=+\-@]")  # a cell that a spreadsheet evaluates, possibly escaped
# Soft hyphen, zero-width space, directional marks, word joiner and byte order mark.
INVISIBLE_CHARACTERS = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


class Label(NamedTuple):
    """One record of a label file. A turn with an empty speaker is a region."""

    uri: str  # the recording id, as from `to_rttm_field`
    turn: Turn
    location: str  # "file:line"

    @property
    def file(self) -> str:
        return self.location.rpartition(":")[0]


def to_rttm_field(name: str) -> str:
    """Normalize `name` to NFC and replace its whitespace with underscores."""
    return re.sub(r"\s", "_", unicodedata.normalize("NFC", name))


def normalize_speaker(name: str) -> str:
    """Map names that look the same, such as those with a no-break space, to the same string."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", INVISIBLE_CHARACTERS.sub("", name))
    return " ".join(name.split())


def quote_value(text: str) -> str:
    return repr(text if len(text) <= MAX_QUOTED_LENGTH else f"{text[:MAX_QUOTED_LENGTH]}...")


def parse_seconds(text: str, location: str) -> float:
    """Parse seconds with a decimal point or a decimal comma."""
    try:
        seconds = float(text.replace(",", ".").replace("_", "?"))  # float() accepts "1_0"
    except ValueError:
        raise BirelnetError(f"{location}: {quote_value(text)} is not a time in seconds") from None
    if not 0 <= seconds <= MAX_SECONDS:
        raise BirelnetError(
            f"{location}: a time must be finite and between 0 and {MAX_SECONDS:g} s, "
            f"got {quote_value(text)}"
        )
    return seconds


def parse_timestamp(text: str, location: str) -> float:
    """Parse seconds, M:SS.s or H:MM:SS.s."""
    parts = text.strip().split(":")
    if len(parts) > 3:
        raise BirelnetError(f"{location}: {quote_value(text)} is not a time in seconds")
    return sum(parse_seconds(part, location) * 60**power for power, part in enumerate(parts[::-1]))


def make_turn(start: float, end: float, speaker: str, location: str) -> Turn:
    if end < start:
        raise BirelnetError(f"{location}: ends at {end:g} s, before its start at {start:g} s")
    return Turn(start, end, unicodedata.normalize("NFC", speaker))


def make_label(uri: str, start: float, end: float, speaker: str, location: str) -> Label:
    """Validate and normalize a speaker turn."""
    speaker = normalize_speaker(speaker)
    if not speaker:
        raise BirelnetError(f"{location}: the speaker's name is missing")
    return Label(to_rttm_field(uri), make_turn(start, end, speaker, location), location)


def parse_label(uri: str, start: str, end: str, speaker: str, location: str) -> Label:
    """Like `make_label`, for times as `parse_timestamp` accepts them."""
    start_seconds = parse_timestamp(start, location)
    end_seconds = parse_timestamp(end, location)
    return make_label(uri, start_seconds, end_seconds, speaker, location)


def read_label_text(path: Path) -> str:
    """Read a text file of at most `MAX_FILE_MEGABYTES`."""
    with suppress(OSError):  # read_text reports it
        if path.stat().st_size > MAX_FILE_MEGABYTES * 2**20:
            raise BirelnetError(f"{path}: larger than the limit of {MAX_FILE_MEGABYTES} MB")
    return read_text(path)


def parse_lines(path: Path, parse_line: Callable[[str, str], Label | None]) -> list[Label]:
    """Call `parse_line(line, location)` for each line that is neither blank nor a comment.

    The errors of up to `MAX_ERRORS_PER_FILE` lines are raised together.
    """
    labels = []
    errors = []
    for line_number, line in enumerate(read_label_text(path).split("\n"), 1):
        line = line.lstrip("\ufeff").strip()  # concatenated files keep their byte order marks
        if not line or COMMENT.match(line):
            continue
        try:
            if label := parse_line(line, f"{path}:{line_number}"):
                labels.append(label)
        except BirelnetError as error:
            errors.append(str(error))
        if len(errors) == MAX_ERRORS_PER_FILE:
            errors.append(f"{path}: stopped reading after {MAX_ERRORS_PER_FILE} invalid lines")
            break
    raise_errors(errors)
    return labels
