"""The editor's commands, in Chromium."""

from dataclasses import replace

import numpy as np
import pytest

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import FORMATS, AttributedSegment, Document
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.reports.editor import PEAK_BLOCK_SIZE, PEAK_WINDOW_SIZE, compute_peaks
from pyannote_birelnet.reports.pages import render_editor_page

MARKUP = "</script></title><!--<img src=x>{{7*7}}$a_{$&amp;\"'"


def test_peaks_equal_the_maximum_of_each_window():
    waveform = np.random.default_rng(0).normal(0, 0.3, PEAK_BLOCK_SIZE + 1000).astype(np.float32)
    windows = np.split(waveform, range(PEAK_WINDOW_SIZE, len(waveform), PEAK_WINDOW_SIZE))
    expected = [255 * min(1, float(np.abs(window).max())) ** 0.5 for window in windows]
    np.testing.assert_allclose(compute_peaks(waveform), expected, atol=0.501)


def test_unedited_download_equals_the_rttm_output(open_editor, noise):
    rng = np.random.default_rng(1)
    starts = np.arange(0, 19, 0.25) + 0.0005
    turns = [Turn(x, x + rng.uniform(0.01, 0.24), f"A {rng.integers(3)}") for x in starts.tolist()]
    document = Document("réunion 1", 20, turns, [1.0] * len(turns))
    path = open_editor(render_editor_page(document, noise)).download()
    assert path.name == "réunion 1.rttm"
    assert path.read_text(encoding="utf-8") == FORMATS["rttm"].write(document)


def test_download_is_read_as_a_dataset(editor, noise, tmp_path):
    editor.rename(1, " Zoë\u00a0de\u0085la Cruz ")
    editor.download()
    write_wav(tmp_path / "team call.wav", noise)
    [recording] = open_datasets(tmp_path)[0].recordings
    speakers = [turn.speaker for turn in recording.turns]
    assert speakers == ["Zoë_de_la_Cruz", "Bob", "Cy", "Zoë_de_la_Cruz"]


def test_keyboard_edits_are_undone_and_redone(editor, document):
    editor.press("ArrowDown", *["ArrowRight"] * 10, "s", "2")  # split Ann's turn at 3 s
    editor.press("ArrowDown", "Delete")
    editor.press("ArrowDown", "ArrowLeft", "i", "Shift+ArrowRight", "o")
    editor.press("Escape", "2", "End", "a", "r", *"Di", "Enter")
    expected = [(1, 3, "Ann"), (3, 5, "Di"), (7.8, 17.8, "Cy"), (14, 18, "Ann"), (19, 20, "Di")]
    assert editor.download_turns() == expected
    editor.press(*["Control+z"] * 8)
    assert editor.download_turns() == document.turns
    editor.press(*["Control+Shift+z"] * 8)
    assert editor.download_turns() == expected


def test_controls_reassign_split_and_delete(editor):
    editor.page.mouse.click(*editor.get_point(16, row=0))
    editor.click("Split")
    editor.page.select_option("#turn-speaker", label="Cy")
    editor.page.fill("#turn-end", "99")
    editor.page.mouse.click(*editor.get_point(7, row=1))
    editor.click("Delete")
    editor.page.mouse.dblclick(*editor.get_point(2, row=2))
    turns = [(round(start), round(end), name) for start, end, name in editor.download_turns()]
    assert turns == [(1, 5, "Ann"), (2, 3, "Cy"), (8, 12, "Cy"), (14, 16, "Ann"), (16, 20, "Cy")]


def test_invalid_edits_are_refused_with_a_message(editor):
    editor.press("s")
    assert editor.get_text("#status") == ["Select a turn first."]
    editor.press("ArrowDown", "s")
    assert "inside the selected turn" in editor.get_text("#status")[0]
    for value, message in [("0.5", "must end after"), ("", "must be a number")]:
        editor.page.fill("#turn-end", value)
        editor.press("Enter")
        assert message in editor.get_text("#status")[0]
    for name in (" ", "<NA>"):
        editor.rename(1, name)
        assert "not a valid speaker name" in editor.get_text("#status")[0]
    assert editor.get_selection() == (1, 5, "Ann")
    assert editor.page.is_disabled("[data-command=undo]")


def test_review_visits_unconfirmed_turns_by_increasing_confidence(editor):
    starts = []
    for key in "nnnpcnnn":
        editor.press(key)
        starts.append(editor.get_selection().start)
    assert starts == [6, 14, 8, 14, 8, 1, 6, 8]
    editor.press(*"ccc")
    assert editor.get_text("#status") == ["No turn is left to review."]


def test_merge_counts_overlapping_turns_once(editor):
    editor.page.select_option("#merge-source", label="Cy")
    editor.page.select_option("#merge-target", label="Bob")
    editor.click("Merge")
    assert editor.download_turns() == [(1, 5, "Ann"), (6, 12, "Bob"), (14, 18, "Ann")]
    assert editor.get_text("#speakers td") == ["", "0:08", "57%", "2", "", "0:06", "43%", "1"]


def test_names_that_share_an_rttm_field_are_merged(editor):
    editor.rename(1, "Ann Lee")
    editor.rename(3, "Ann_Lee")
    assert editor.get_text("#labels div") == ["Ann Lee", "Bob"]
    editor.click("Undo")
    assert editor.get_text("#labels div") == ["Ann Lee", "Bob", "Cy"]


def test_transcript_follows_the_edits_and_plays_a_cue(editor):
    editor.rename(1, "Di")
    editor.press("ArrowDown", "3")
    editor.rename(2, "Di")
    assert editor.get_text("#transcript b") == ["Cy", "Di", "Cy", "Di"]
    editor.click("0:14")
    assert editor.get_selection() == (14, 18, "Di")
    assert editor.get_text("#transcript .current bdi") == ["Gray stones."]
    editor.press("Delete")
    assert editor.get_text("#transcript b")[3] == ""


def test_playing_a_turn_stops_at_its_end(editor):
    editor.press("ArrowDown", "ArrowRight", "o", "Enter")
    editor.page.wait_for_function(
        "audio => audio.paused && audio.played.length > 0",
        arg=editor.page.query_selector("audio"),
    )
    assert editor.get_text("#clock") == ["0:01.20 / 0:20"]


def test_a_seek_never_interrupts_another_and_the_last_one_applies(editor):
    editor.page.wait_for_function("() => document.querySelector('audio').readyState === 4")
    times = editor.page.evaluate(
        """() => ["ArrowRight", "ArrowRight", "ArrowRight"].map((key) => {
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
            return document.querySelector("audio").currentTime;
        })"""
    )
    assert times == [0.2, 0.2, 0.2]
    editor.page.wait_for_function("() => document.querySelector('audio').currentTime === 0.6")
    assert editor.get_text("#clock") == ["0:00.60 / 0:20"]


def test_recording_without_speech_can_be_labelled(open_editor, noise):
    editor = open_editor(render_editor_page(Document("quiet", 0.5, [], []), noise[:8000]))
    assert editor.page.is_visible("text=No speech.")
    assert editor.download().read_text() == ""
    editor.click("Add turn")
    editor.click("Add speaker")
    editor.press(*"Bo", "Enter")
    assert editor.get_text("#labels div") == ["SPEAKER_00", "Bo"]
    assert editor.download_turns() == [(0, 0.5, "SPEAKER_00")]


def test_names_and_words_stay_text(open_editor, noise):
    cues = [AttributedSegment(1, 9, MARKUP, MARKUP)]
    document = Document(MARKUP, 20, [Turn(1, 9, MARKUP)], [1], cues)
    editor = open_editor(render_editor_page(document, noise))
    assert editor.page.title() == MARKUP
    assert editor.get_text("h1, #labels div, #transcript b, #transcript bdi") == [MARKUP] * 4
    editor.rename(1, "<img src=y>")
    editor.page.reload()
    editor.press("ArrowDown")
    assert editor.get_text("#status")[0].startswith("<img src=y>")
    assert editor.page.locator("img").count() == 0


def test_surrogates_become_replacement_characters(open_editor, noise):
    cues = [AttributedSegment(1, 2, "Ren\udce9", "\ud83d")]
    document = Document("caf\udce9", 20, [Turn(1, 2, "Ren\udce9")], [1], cues)
    editor = open_editor(render_editor_page(document, noise))
    assert editor.get_text("h1") == ["caf\ufffd"]
    assert editor.download_turns() == [(1, 2, "Ren\ufffd")]


def test_edits_and_undo_history_survive_a_reload(editor, document):
    editor.press("ArrowDown", "Delete")
    editor.rename(2, "Di")
    editor.page.reload()
    assert editor.download_turns() == [(6, 9, "Di"), (8, 12, "Cy"), (14, 18, "Ann")]
    editor.press("Control+z", "Control+z")
    editor.page.reload()
    assert editor.download_turns() == document.turns


@pytest.mark.parametrize("difference", ["audio", "turns", "name"])
def test_edits_apply_only_to_their_own_result(
    editor, editor_html, open_editor, document, noise, difference
):
    editor.rename(1, "Di")
    if difference == "audio":
        noise = noise[::-1]
    elif difference == "turns":
        document = replace(document, turns=[Turn(1, 4, "Ann"), *document.turns[1:]])
    else:
        document = replace(document, uri="other call")
    other = open_editor(render_editor_page(document, noise))  # at the same path
    assert other.get_text("#labels div") == ["Ann", "Bob", "Cy"]
    other.rename(1, "Ed")
    assert open_editor(editor_html).get_text("#labels div") == ["Di", "Bob", "Cy"]


def test_two_tabs_keep_each_others_edits(editor, editor_html, open_editor):
    with editor.page.context.new_page() as tab:
        open_editor(editor_html, tab).rename(1, "Di")
        editor.page.wait_for_selector("#labels >> text=Di")
    editor.rename(2, "Ed")
    editor.page.reload()
    assert editor.get_text("#labels div") == ["Di", "Ed", "Cy"]


def test_discarding_edits_empties_the_storage(editor):
    editor.rename(1, "Di")
    editor.page.once("dialog", lambda dialog: dialog.accept())
    editor.click("Discard all edits")
    assert editor.get_text("#labels div") == ["Ann", "Bob", "Cy"]
    assert editor.page.evaluate("localStorage.length") == 0


def test_full_storage_is_reported_and_editing_continues(editor):
    editor.page.evaluate("""() => {
        for (let size = 2 ** 23; size >= 1; size /= 2) {
            try { localStorage.setItem(size, "x".repeat(size)); } catch {}
        }
    }""")
    editor.rename(1, "Di")
    assert editor.page.is_visible("#storage-warning")
    assert editor.download_turns()[0] == (1, 5, "Di")
    editor.page.evaluate("localStorage.clear()")
    editor.rename(1, "Ed")
    assert editor.page.is_hidden("#storage-warning")
