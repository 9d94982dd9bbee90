"""Plot turns as a matplotlib figure. Neither pyplot nor `rcParams` is modified."""

import io
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure

from pyannote_birelnet.annotations.turns import Turn, list_speakers
from pyannote_birelnet.annotations.writers import Document
from pyannote_birelnet.reports.appearance import REPLACEMENT_CHARACTER, get_speaker_color

MAX_LABEL_LENGTH = 40  # characters
MAX_FIGURE_HEIGHT = 60  # inches
DEFAULT_FONT_FAMILY = "DejaVu Sans"  # bundled with matplotlib


def timeline(turns: list[Turn], duration: float, title: str = "") -> Figure:
    """Plot `turns` with one row per speaker, from 0 to `duration` seconds."""
    speakers = list_speakers(turns)
    unit = "minutes" if duration > 300 else "seconds"
    unit_duration = 60 if unit == "minutes" else 1
    height = min(1.3 + 0.35 * len(speakers), MAX_FIGURE_HEIGHT)
    figure = Figure((12, height), layout="constrained")
    axes = figure.subplots()
    for row, speaker in enumerate(speakers):
        bars = [
            (turn.start / unit_duration, (turn.end - turn.start) / unit_duration)
            for turn in turns
            if turn.speaker == speaker
        ]
        axes.broken_barh(bars, (row - 0.35, 0.7), color=get_speaker_color(row), linewidth=0.2)

    labels = [speaker[:MAX_LABEL_LENGTH] for speaker in speakers]
    font_families, replacements = _select_fonts("".join([title, *labels]))
    text_style: dict[str, Any] = {"fontfamily": font_families, "parse_math": False, "usetex": False}
    labels = [label.translate(replacements) for label in labels]
    axes.set_yticks(range(len(speakers)), labels, **text_style)
    axes.set_title(title.translate(replacements), **text_style)
    axes.set_xlim(0, max(duration, 0.01) / unit_duration)
    axes.set_ylim(max(len(speakers), 1) - 0.5, -0.5)
    axes.set_xlabel(unit)
    return figure


def render_timeline_png(document: Document) -> bytes:
    """Render the timeline of `document` as a PNG image, 1440 pixels wide."""
    buffer = io.BytesIO()
    figure = timeline(document.turns, document.duration, document.uri)
    figure.savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()


def _select_fonts(text: str) -> tuple[list[str], dict[int, str]]:
    """Select installed font families that cover `text`.

    matplotlib warns about every missing glyph, and a warnings filter would be process-wide.

    Returns:
        The families, and a `str.translate` table for the characters that none of them covers.
    """
    installed_families = {
        font.name
        for font in font_manager.fontManager.ttflist
        # Last Resort maps every character to a placeholder box.
        if font.weight == 400 and font.style == "normal" and "Last Resort" not in font.name
    }
    families = [DEFAULT_FONT_FAMILY]
    missing = set(map(ord, text.replace("\n", ""))) - _read_code_points(DEFAULT_FONT_FAMILY)
    for family in sorted(installed_families):
        if missing and (covered := missing & _read_code_points(family)):
            families.append(family)
            missing -= covered
    return families, dict.fromkeys(missing, REPLACEMENT_CHARACTER)


def _read_code_points(family: str) -> set[int]:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return set(font_manager.get_font(path).get_charmap())
