import io
import warnings

import matplotlib
import pytest
from matplotlib.image import imread

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import Document
from pyannote_birelnet.reports.timeline import render_timeline_png, timeline


def test_each_speaker_has_a_row_of_bars_in_minutes():
    turns = [Turn(0, 60, "Bob"), Turn(60, 180, "Ann"), Turn(300, 360, "Bob")]
    [axes] = timeline(turns, 600, "Call").axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Ann", "Bob"]
    extents = [
        [tuple(path.get_extents().intervalx) for path in row.get_paths()]
        for row in axes.collections
    ]
    assert extents == [[(1, 3)], [(0, 1), (5, 6)]]
    assert (axes.get_title(), axes.get_xlabel()) == ("Call", "minutes")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["$a_{$ \\x", "caf\udce9", "会议\t\U0010fffd"])
def test_any_name_is_plotted_without_warnings(name):
    document = Document(name, 1, [Turn(0, 1, name)], [1])
    assert imread(io.BytesIO(render_timeline_png(document))).shape[1] == 1440


def test_character_missing_from_the_default_font_uses_another():
    [axes] = timeline([], 1, "\N{SCRIPT SMALL G}\udce9").axes  # in matplotlib's STIX fonts
    assert axes.get_title() == "\N{SCRIPT SMALL G}\ufffd"
    assert len(axes.title.get_fontfamily()) == 2


def test_global_state_is_unchanged_even_during_rendering(monkeypatch):
    def get_state():
        return list(warnings.filters), dict(dict.items(matplotlib.rcParams))

    states = []
    draw = matplotlib.figure.Figure.draw

    def record_and_draw(figure, renderer):
        states.append(get_state())
        draw(figure, renderer)

    monkeypatch.setattr(matplotlib.figure.Figure, "draw", record_and_draw)
    with matplotlib.rc_context({"savefig.format": "svg"}):
        expected = get_state()
        assert render_timeline_png(Document("会议", 1, [], [])).startswith(b"\x89PNG")
        assert states[-1] == get_state() == expected
