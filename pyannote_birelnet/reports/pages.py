"""The offline HTML pages that `diarize --report` and `evaluate --report` write.

The modules that handle turns are imported on first use: through pyannote.core, they import
matplotlib.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pyannote_birelnet.reports.rendering import render_template

if TYPE_CHECKING:
    from pyannote_birelnet.annotations.turns import Turn
    from pyannote_birelnet.annotations.writers import Document
    from pyannote_birelnet.audio.spooling import Waveform
    from pyannote_birelnet.data.recording import Recording
    from pyannote_birelnet.metrics.scoring import Comparison, Score


class ScoredRecording(NamedTuple):
    """The evaluation of one recording."""

    name: str
    recording: Recording
    duration: float  # seconds
    turns: list[Turn]  # the hypothesis
    comparison: Comparison
    score: Score


def render_editor_page(document: Document, waveform: Waveform) -> str:
    """Render the turn editor for `document`, with `waveform` embedded as MP3."""
    from pyannote_birelnet.reports.editor import build_editor_context

    return render_template("editor.html", **build_editor_context(document, waveform))


def render_evaluation_page(files: Sequence[ScoredRecording]) -> str:
    """Render reference, hypothesis and errors of each recording, in order of decreasing DER."""
    from pyannote_birelnet.reports.evaluation import build_evaluation_context

    return render_template("evaluation.html", **build_evaluation_context(files))
