"""Colors and text conversion that plots and pages share."""

import re

# The Okabe-Ito palette for color vision deficiency, with olive and gray for its yellow and black.
SPEAKER_COLORS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#7a6a00",
    "#666666",
)
REPLACEMENT_CHARACTER = "\ufffd"


def get_speaker_color(speaker_index: int) -> str:
    return SPEAKER_COLORS[speaker_index % len(SPEAKER_COLORS)]


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which stand for a file name's non-UTF-8 bytes, with U+FFFD."""
    return re.sub("[\ud800-\udfff]", REPLACEMENT_CHARACTER, text)
