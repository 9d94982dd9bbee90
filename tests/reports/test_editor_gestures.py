"""Zooming, scrolling and dragging in the editor, with a mouse and on a phone."""

import pytest

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import Document
from pyannote_birelnet.reports.pages import render_editor_page

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def drag_mouse(editor, origin, distance):
    editor.page.mouse.move(*origin)
    editor.page.mouse.down()
    editor.page.mouse.move(origin[0] + distance, origin[1], steps=2)
    editor.page.mouse.up()


def drag_fingers(editor, origins, distances):
    session = editor.page.context.new_cdp_session(editor.page)
    for event_type, ratio in [("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)]:
        points = [
            {"x": x + ratio * distance, "y": y}
            for (x, y), distance in zip(origins, distances, strict=True)
        ]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_dragging_an_edge_is_one_undo_step_and_keeps_the_turn_valid(editor):
    second_width = editor.get_box("#viewport")["width"] / 20
    drag_mouse(editor, editor.get_point(5, row=0), 2 * second_width)
    assert editor.get_selection()[:2] == pytest.approx((1, 7), abs=0.03)
    editor.press("Control+z")
    assert editor.get_selection() == (1, 5, "Ann")
    drag_mouse(editor, editor.get_point(1, row=0), 10 * second_width)
    assert editor.get_selection() == (4.99, 5, "Ann")


def test_one_second_turn_in_an_hour_can_be_zoomed_and_edited(open_editor, noise):
    turns = [Turn(start, start + 1, f"S{start % 3}") for start in range(0, 3600, 2)]
    confidence = [0.1 if turn.start == 2500 else 0.9 for turn in turns]
    editor = open_editor(render_editor_page(Document("hour", 3600, turns, confidence), noise))
    editor.press(*["ArrowDown"] * 2, *["+"] * 12)
    assert editor.get_box("#selection")["width"] > 500
    editor.press("n", "Space")
    box = editor.get_box("#selection")
    assert box["width"] > 200
    drag_mouse(editor, (box["x"] + box["width"], box["y"] + 10), -box["width"] / 4)
    assert editor.get_selection()[:2] == pytest.approx((2500, 2500.75), abs=0.01)


def test_wheel_drag_and_scroll_bar_move_the_view_without_editing(editor):
    x, y = editor.get_point(3, row=0)
    editor.page.mouse.click(x, y)
    width = editor.get_box("#selection")["width"]
    editor.page.keyboard.down("Control")
    editor.page.mouse.wheel(0, -100)
    editor.page.keyboard.up("Control")
    editor.page.wait_for_selector("#scroll:enabled")
    drag_mouse(editor, (x, y), 50)
    box = editor.get_box("#selection")
    assert box["width"] == pytest.approx(2 * width, abs=1)
    assert box["x"] + box["width"] / 2 == pytest.approx(x + 50, abs=2)
    editor.page.press("#scroll", "End")
    editor.get_box("#viewport")
    assert editor.get_text("#drawing text")[0] == "0:10"
    assert editor.page.is_disabled("[data-command=undo]")


def test_audio_in_several_chunks_is_played_whole(open_editor, document, noise, monkeypatch):
    monkeypatch.setattr("pyannote_birelnet.reports.editor.AUDIO_CHUNK_SIZE", 10_000)
    editor = open_editor(render_editor_page(document, noise))
    audio = editor.page.query_selector("audio")
    editor.page.mouse.click(*editor.get_point(19.7, row=0))
    editor.press("Space")
    editor.page.wait_for_function("audio => audio.ended", arg=audio)
    played = audio.evaluate("audio => [audio.played.start(0), audio.played.end(0)]")
    assert played == pytest.approx([19.7, 20], abs=0.15)


def test_phone_fits_the_page_and_edits_by_touch(browser, open_editor, editor_html):
    with browser.new_context(**PHONE) as context:
        context.add_init_script("delete Uint8Array.fromBase64")  # as in older browsers
        editor = open_editor(editor_html, context.new_page())
        editor.page.wait_for_function("() => document.querySelector('audio').duration > 19")
        editor.rename(3, "A very long name " * 10)
        assert editor.page.evaluate("document.documentElement.scrollWidth") == 360
        second_width = editor.get_box("#viewport")["width"] / 20

        drag_fingers(editor, [editor.get_point(14, row=0)], [-3 * second_width])
        assert editor.get_text("#speakers td")[1] == "0:08"  # an unselected turn is not resized
        editor.page.touchscreen.tap(*editor.get_point(16, row=0))
        drag_fingers(editor, [editor.get_point(14, row=0)], [-3 * second_width])
        width = editor.get_box("#selection")["width"]
        assert editor.get_selection()[:2] == pytest.approx((11, 18), abs=0.1)

        origins = [editor.get_point(12, row=1), editor.get_point(16, row=1)]
        drag_fingers(editor, origins, [-second_width, second_width])
        assert editor.get_box("#selection")["width"] == pytest.approx(1.5 * width, rel=0.05)
