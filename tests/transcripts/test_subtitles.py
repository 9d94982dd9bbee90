import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyannote_birelnet.annotations.writers import WORD_JOINER, AttributedSegment, Document
from pyannote_birelnet.transcripts.subtitles import parse_subtitles

ROLLING_VTT = """WEBVTT
Kind: captions

00:00:00.200 --> 00:00:01.490 align:start position:0%
\x20
no<00:00:01.000><c> way</c>

00:00:01.490 --> 00:00:01.500 align:start position:0%
no way
\x20

00:00:01.500 --> 00:00:05.490 align:start position:0%
no way
really<00:00:04.200><c> yes</c>

00:00:05.490 --> 00:00:05.500 align:start position:0%
really yes
\x20
"""
ROLLING_SRT = """1\n00:00:00,200 --> 00:00:03,990\n \nyes\n
2\n00:00:03,990 --> 00:00:04,000\nyes\n \n
3\n00:00:04,000 --> 00:00:05,000\nyes\nyes\n"""


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (
            ".srt",
            "\ufeff1\r\n00:00:00,500 --> 00:00:04,200\r\n<i>1 < 2</i>\r\nyes\r\n\r\n"
            "2\r\n00:00:04,200 --> 00:00:05,000\r\n42",
        ),
        (".SRT", "1\n0:0:0.5-->0:0:4.2\n1 < 2 yes\n2\n00:00:04,200 --> 00:00:05,000\n42\n\n"),
        (".srt", "1\n00:00:00:500 -> 00:00:04:200\n1 < 2 yes\n\n2\n4.2 --> 5\n42"),
        (
            ".vtt",
            "WEBVTT\n\nNOTE x\n\n00:00.500 --> 00:04.200 line:0\n<v X>1 &lt; 2 yes\n \n"
            "name\n00:04.200 --> 00:05.000\n42\n",
        ),
    ],
)
def test_markup_numbers_and_notes_are_not_text(attribute_cues, suffix, content):
    assert attribute_cues(content, suffix) == [("A", "1 < 2 yes"), ("B", "42")]


def test_rolling_captions_give_each_word_once_at_its_inline_time(attribute_cues):
    assert attribute_cues(ROLLING_VTT, ".vtt") == [("A", "no way"), ("A", "really"), ("B", "yes")]


def test_rolling_captions_keep_a_line_that_is_spoken_twice(attribute_cues):
    assert attribute_cues(ROLLING_SRT, ".srt") == [("A", "yes"), ("B", "yes")]


def test_ordinary_captions_keep_repeated_lines(attribute_cues):
    content = "1\n00:00:00,000 --> 00:00:04,000\nNo.\n\n2\n00:00:04,000 --> 00:00:05,000\nNo.\nWhy?"
    assert attribute_cues(content, ".srt") == [("A", "No."), ("B", "No. Why?")]


@pytest.mark.parametrize(
    ("first_timing", "expected_start"),
    [("0:0:1.5 --> 0:0:2.250", 615.07), ("0:00:01.50 --> 0:00:02.25", 615.7)],
)
def test_milliseconds_are_unpadded_only_if_minutes_are(read_cues, first_timing, expected_start):
    cues = read_cues(f"WEBVTT\n\n{first_timing}\na\n\n0:10:15.70 --> 0:10:16.100\nb\n", ".vtt")
    assert cues[1].segment[:2] == (expected_start, 616.1)


@pytest.mark.parametrize(
    "timing",
    ["00:00:04,100 --> 00:00:04,000", "NaN:NaN:NaN,NaN --> 00:00:04,400", "00:00:04,100 -->"],
)
def test_one_invalid_time_does_not_lose_the_cue(attribute_cues, timing):
    content = f"1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n{timing}\nb\n"
    assert attribute_cues(content, ".srt") == [("A", "a"), ("B", "b")]


texts = st.lists(
    st.sampled_from(["a", "7", " ", "<i>", "&amp;", "-->", "{\\b}", "\n", "0:1", "好"])
)
segments = st.builds(
    lambda start, length, text: AttributedSegment(start / 1000, (start + length) / 1000, "A", text),
    st.integers(0, 10**8),
    st.integers(30, 10**5),
    texts.map(lambda parts: "x" + "".join(parts)),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(segments, max_size=5), st.sampled_from(["srt", "vtt"]))
def test_written_subtitles_read_back(cues, format):
    content = Document("call", 1.0, [], [], cues).render(format)
    actual = [cue.segment for cue in parse_subtitles(content, is_vtt=format == "vtt")]
    assert [cue[:2] for cue in actual] == [cue[:2] for cue in cues]
    actual_texts = [cue.text.replace(WORD_JOINER, "").split() for cue in actual]
    assert actual_texts == [f"A: {cue.text}".split() for cue in cues]
