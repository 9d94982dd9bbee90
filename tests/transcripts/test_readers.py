import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import FORMATS, AttributedSegment, Document
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.assignment import assign_speakers_to_words
from pyannote_birelnet.transcripts.readers import MAX_FILE_SIZE, read_transcript
from pyannote_birelnet.transcripts.recognizer_results import parse_recognizer_result

CUES = [AttributedSegment(0.5, 1.5, "", "One two."), AttributedSegment(4.5, 5.5, "", "Three.")]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".json", '{"segments": [', r"transcript\.json:1: not JSON"),
        (".json", {"text": "no times"}, r"transcript\.json: expected 'segments'"),
        (".json", [{"begin": 1, "text": "a b"}], "1 of 1 segments have no valid start or end"),
        (".json", [{"start": 1, "end": 2}], "expected an item with 'text'"),
        (".json", [{"start": 1000, "end": 2000, "text": "in ms"}], "far past"),
        pytest.param(".json", "[" * 100_000, r"transcript\.json", id="nested"),
        (".srt", "plain text", "found no timing line"),
        (".vtt", "WEBVTT\n\nsoon --> later\nx", "found no timing line"),
        (".docx", "", "must end in one of"),
    ],
)
def test_an_invalid_transcript_gets_one_line(attribute_cues, suffix, content, message):
    with pytest.raises(BirelnetError, match=message) as error:
        attribute_cues(content, suffix)
    assert "\n" not in str(error.value)


def test_an_oversized_file_is_refused(tmp_path):
    with open(tmp_path / "large.json", "wb") as file:
        file.truncate(MAX_FILE_SIZE + 1)
    with pytest.raises(BirelnetError, match="at most 256 MiB"):
        read_transcript(tmp_path / "large.json")


def test_the_json_output_reads_back(read_cues):
    cues = read_cues(Document("call", 6.0, [], [], CUES).render("json"))
    assert [cue.segment for cue in cues] == CUES


@pytest.mark.parametrize("format", ["srt", "vtt", "json"])
def test_every_prefix_of_a_file_is_read_or_refused(attribute_cues, format):
    content = Document("call", 6.0, [], [], CUES).render(format)
    for size in range(len(content)):
        try:
            cues = attribute_cues(content[:size], f".{format}")
        except BirelnetError as error:
            assert f"transcript.{format}" in str(error)
        else:
            assert [speaker for speaker, _ in cues] == ["A", "B"][: len(cues)]


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
@pytest.mark.parametrize("unit", ["<", "<font ", "{\\", "1:", "1", "&a", "<1:"])
def test_a_long_repetitive_line_is_read_in_linear_time(read_cues, suffix, unit):
    start = time.process_time()
    assert len(read_cues(f"00:01.000 --> 00:02.000\n{unit * 50_000}", suffix)) == 1
    assert time.process_time() - start < 1


keys = st.sampled_from(["start", "end", "text", "word", "words", "timestamp", "offsets", "from"])
values = st.recursive(
    st.none() | st.floats() | st.floats(0, 6) | st.sampled_from(["a", " b.", "", "好", "\ud800"]),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(keys, children),
    max_leaves=6,
)
items = st.fixed_dictionaries({"text": values | st.just("a"), "start": values, "end": values})


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sampled_from(["segments", "chunks", "words"]), st.lists(items | values, max_size=4))
def test_any_json_gives_valid_cues_or_an_error(key, content):
    try:
        cues = parse_recognizer_result({key: content})
        cues, words = assign_speakers_to_words(cues, [Turn(0, 3, "A"), Turn(3, 6, "B")], 6)
    except BirelnetError:
        return
    assert all(0 <= segment.start < segment.end for segment in cues + words)
    document = Document("call", 6, [], [], cues, words)
    outputs = {format: document.render(format).encode() for format in FORMATS}
    assert len(json.loads(outputs["json"])["cues"]) == len(cues)
