"""Read Praat TextGrid files in the long, short and chronological text formats."""

import re
from collections.abc import Iterator
from pathlib import Path

from pyannote_birelnet.annotations.labels import Label, quote_value, read_label_text
from pyannote_birelnet.annotations.tiers import Interval, Tier, convert_tiers
from pyannote_birelnet.errors import BirelnetError

CHRONOLOGICAL_HEADER = "Praat chronological TextGrid text file"
# Praat reads only quoted strings and free-standing numbers. It skips words, indices in square
# brackets, and comments from "!" to the end of the line.
TOKEN = re.compile(
    r'"(?P<string>(?:[^"]++|"")*+)"|(?P<unterminated>")|![^\n]*+|\[[^][\n]*+\]'
    r'|(?P<number>[-+]?\.?\d[^\s"!]*+)|[^\s"!=[]++'
)


class TokenStream:
    """The strings and numbers of a TextGrid, in order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line_number = 1  # of the latest token that was read
        self._tokens = self._tokenize(read_label_text(path))
        self._next_token = next(self._tokens, None)

    @staticmethod
    def _tokenize(text: str) -> Iterator[tuple[str, str, int]]:
        """Yield each token's type, value and line number."""
        line_number = 1
        offset = 0
        for match in TOKEN.finditer(text):
            if match.lastgroup:
                line_number += text.count("\n", offset, match.start())
                offset = match.start()
                yield match.lastgroup, match[match.lastgroup].replace('""', '"'), line_number

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line_number}"

    def is_exhausted(self) -> bool:
        return self._next_token is None

    def make_error(self, cause: str) -> BirelnetError:
        return BirelnetError(f"{self.location}: not a complete Praat TextGrid: {cause}")

    def read(self, expected_type: str) -> str:
        """Read a token of `expected_type`: "string" or "number"."""
        if self._next_token is None or self._next_token[0] == "unterminated":
            raise self.make_error(f"expected a {expected_type}, but the file ends")
        token_type, value, self.line_number = self._next_token
        if token_type != expected_type:
            raise self.make_error(f"expected a {expected_type}, got {quote_value(value)}")
        self._next_token = next(self._tokens, None)
        return value

    def read_count(self) -> int:
        value = self.read("number")
        if not re.fullmatch(r"\d{1,9}", value):
            raise self.make_error(f"expected a count, got {quote_value(value)}")
        return int(value)

    def skip_time_domain(self) -> None:
        self.read("number")
        self.read("number")


def read_textgrid(path: Path) -> list[Label]:
    tokens = TokenStream(path)
    if tokens.read("string") == CHRONOLOGICAL_HEADER:
        return convert_tiers(_read_chronological_tiers(tokens), path)
    if tokens.read("string") != "TextGrid":
        raise tokens.make_error('expected the object class "TextGrid"')
    tokens.skip_time_domain()
    tiers = []
    for _ in range(tokens.read_count()):
        name, has_intervals = _read_tier_header(tokens)
        intervals = [_read_interval(tokens, has_intervals) for _ in range(tokens.read_count())]
        tiers.append(Tier(name, intervals))
    if not tokens.is_exhausted():
        raise tokens.make_error("there are more tiers or intervals than its sizes state")
    return convert_tiers(tiers, path)


def _read_chronological_tiers(tokens: TokenStream) -> list[Tier]:
    tokens.skip_time_domain()
    headers = [_read_tier_header(tokens) for _ in range(tokens.read_count())]
    tiers = [Tier(name, []) for name, _ in headers]
    while not tokens.is_exhausted():
        tier_number = tokens.read_count()
        if not 1 <= tier_number <= len(tiers):
            raise tokens.make_error(f"there is no tier {tier_number}")
        _, has_intervals = headers[tier_number - 1]
        tiers[tier_number - 1].intervals.append(_read_interval(tokens, has_intervals))
    return tiers


def _read_tier_header(tokens: TokenStream) -> tuple[str, bool]:
    """Return the tier's name, and whether it has intervals rather than points."""
    tier_class = tokens.read("string")
    if tier_class not in ("IntervalTier", "TextTier"):
        raise tokens.make_error(f"expected a tier class, got {quote_value(tier_class)}")
    name = tokens.read("string")
    tokens.skip_time_domain()
    return name, tier_class == "IntervalTier"


def _read_interval(tokens: TokenStream, has_end: bool) -> Interval:
    start = tokens.read("number")
    location = tokens.location
    end = tokens.read("number") if has_end else start
    return Interval(start, end, tokens.read("string"), location)
