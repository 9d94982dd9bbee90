import csv
import io
import json
import re

import pytest

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import FORMATS, AttributedSegment, Document
from pyannote_birelnet.errors import BirelnetError

TURNS = [Turn(0.5, 2.0, "Ann"), Turn(1.5, 4.0, "Bob")]


def make_document(*cues):
    return Document("call", 5.0, TURNS, [0.9, 0.8], [AttributedSegment(*cue) for cue in cues])


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("csv", '"start","end","speaker","confidence"\n0.5,2.0,"Ann",0.9\n1.5,4.0,"Bob",0.8\n'),
        ("audacity", "0.500\t2.000\tAnn\n1.500\t4.000\tBob\n"),
        ("text", "[00:00:00] Ann\n\n[00:00:01] Bob\n"),
        ("vtt", "00:00:00.500 --> 00:00:02.000\nAnn\n\n00:00:01.500 --> 00:00:04.000\nBob\n"),
        ("srt", "Ann\n\n2\n00:00:01,500 --> 00:00:04,000\nBob\n"),
        ("rttm", "SPEAKER call 1 1.500 2.500 <NA> <NA> Bob <NA> <NA>\n"),
    ],
)
def test_turns_are_written_without_a_transcript(format, expected):
    assert expected in Document("call", 5.0, TURNS, [0.9, 0.8]).render(format)


def test_textgrid_tiers_cover_the_recording():
    content = Document("call", 5.0, [Turn(0, 2, 'A "B"'), TURNS[1]], []).render("textgrid")
    assert re.findall(r"name = (.*)", content) == ['"A ""B"""', '"Bob"']
    assert re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.*)"', content) == [
        ("0.000", "2.000", "speech"),
        ("2.000", "5.000", ""),
        ("0.000", "1.500", ""),
        ("1.500", "4.000", "speech"),
        ("4.000", "5.000", ""),
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_a_silent_recording_names_no_speaker(format):
    assert "-->" not in Document("call", 5.0, [], [], []).render(format)


def test_json_has_identification_scores_only_after_a_match():
    document = Document("call", 5.0, TURNS, [0.9, 0.8], matches={"Ann": 0.71234})
    content = json.loads(document.render("json"))
    assert content["matches"] == {"Ann": 0.712}
    assert content["turns"][1] == {"start": 1.5, "end": 4.0, "speaker": "Bob", "confidence": 0.8}
    assert "matches" not in json.loads(make_document().render("json"))


def test_names_and_words_stay_text():
    name = '=HYPERLINK("x")'
    text = "-1\n\n2\n00:00:01,000 --> 00:00:02,000\n<b>{\\an8}é\x1b[2J"
    document = make_document((0, 1, name, text))
    _, row = csv.reader(io.StringIO(document.render("csv")))
    assert row[2] == f"'{name}"
    assert row[3].startswith("'-1")
    for format in ("srt", "vtt"):
        assert document.render(format).count("-->") == 1
        assert "<b>" not in document.render(format)
    assert "{\\" not in document.render("srt")
    assert "\x1b" not in document.render("text")
    assert document.render("text").count("\n") == 1


def test_a_subtitle_ends_after_it_starts():
    assert "00:00:03,500 --> 00:00:03,501" in make_document((3.5, 3.5002, "A", "x")).render("srt")


def test_paragraphs_end_at_speaker_changes_and_long_pauses():
    document = make_document(
        (0, 1, "Ann", "Hello."),
        (1.5, 2, "Ann", "Who is it?"),
        (2, 3, "Bob", "你好。"),
        (3, 4, "Bob", "是我。"),
        (3661, 3662, "Bob", "Bye."),
    )
    assert document.render("text").split("\n\n") == [
        "[00:00:00] Ann: Hello. Who is it?",
        "[00:00:02] Bob: 你好。是我。",
        "[01:01:01] Bob: Bye.\n",
    ]


def test_a_monologue_is_split_into_paragraphs_after_sentences():
    cues = [
        (index, index + 1, "Ann", ["One half,", "another half."][index % 2]) for index in range(201)
    ]
    paragraphs = make_document(*cues[1:-1]).render("text").strip().split("\n\n")
    assert len(paragraphs) == 4
    assert all(paragraph.endswith(".") for paragraph in paragraphs)


def test_an_unknown_format_is_refused():
    with pytest.raises(BirelnetError, match="got 'docx'"):
        make_document().render("docx")
