import math

import pytest

WORDS = [("Hi", 0.5, 1.0), ("there.", 2.2, 2.6), ("Pay", 3.5, 3.9), ("12", 4.0, 4.5)]
TEXT = " Hi there. Pay 12"
EXPECTED = [("A", "Hi there."), ("B", "Pay 12")]


def make_words(words, prefix=""):
    return [{"word": prefix + text, "start": start, "end": end} for text, start, end in words]


def make_segments(words, text=TEXT):
    return {"segments": [{"start": 0.5, "end": 4.5, "text": text, "words": words}]}


def make_whisper_cpp_item(text, start, end):
    return {"text": text, "offsets": {"from": 1000 * start, "to": 1000 * end}}


UNPUNCTUATED_WORDS = make_words([(text.strip("."), start, end) for text, start, end in WORDS])
WHISPER_CPP_TOKENS = [("[_BEG_]", 0, 0), (" Hi", 0.5, 1), (" the", 2.2, 2.4), ("re.", 2.4, 2.6)]
WHISPER_CPP_TOKENS += [(" Pay", 3.5, 3.9), (" 12", 4, 4.5), ("[_TT_225]", 4.5, 4.5)]
RESULTS = {
    "whisper": make_segments(make_words(WORDS, " ")),
    "whisperx": make_segments([*make_words(WORDS[:3]), {"word": "12"}]),
    "segment list": make_segments(make_words(WORDS))["segments"],
    "transformers": {
        "chunks": [
            {"text": f" {text}", "timestamp": [start, end if end < 4 else None]}
            for text, start, end in WORDS
        ]
    },
    "openai words": {"text": TEXT, "segments": None, "words": UNPUNCTUATED_WORDS},
    "openai words and segments": {**make_segments(None), "words": UNPUNCTUATED_WORDS},
    "whisper.cpp words": {
        "transcription": [make_whisper_cpp_item(f" {text}", *times) for text, *times in WORDS]
    },
    "whisper.cpp tokens": {
        "transcription": [
            {
                **make_whisper_cpp_item(TEXT, 0.5, 4.5),
                "tokens": [make_whisper_cpp_item(*token) for token in WHISPER_CPP_TOKENS],
            }
        ]
    },
    "times as text": make_segments(make_words([(t, str(a), str(b)) for t, a, b in WORDS])),
}


@pytest.mark.parametrize("name", RESULTS)
def test_words_go_to_the_nearest_speaker_and_split_their_cue(attribute_cues, name):
    assert attribute_cues(RESULTS[name]) == EXPECTED


def test_whisper_cpp_segments_are_in_milliseconds(read_cues):
    [cue] = read_cues({"transcription": [make_whisper_cpp_item(" Good morning.", 1.5, 2.25)]})
    assert cue.segment[:2] == (1.5, 2.25)


@pytest.mark.parametrize("has_text", [True, False])
def test_chinese_keeps_its_spacing_around_digits_and_latin_letters(attribute_cues, has_text):
    first, second = "我买了25个。", "用USB吧"
    words = [(character, 0.2 * n, 0.2 * n + 0.1) for n, character in enumerate(first)]
    words += [(character, 4 + 0.1 * n, 4.1 + 0.1 * n) for n, character in enumerate(second)]
    result = make_segments(make_words(words), (first + second) * has_text)
    assert attribute_cues(result) == [("A", first), ("B", second)]


def test_a_split_cue_keeps_its_quotation_marks(attribute_cues):
    result = make_segments(UNPUNCTUATED_WORDS, 'Hi, there! "Pay $12."')
    assert attribute_cues(result) == [("A", "Hi, there!"), ("B", '"Pay $12."')]


@pytest.mark.parametrize("key", ["start", "end", "both"])
@pytest.mark.parametrize("value", [None, math.nan, math.inf, -1, 1e308, 5000, "", "n/a", [1]])
@pytest.mark.parametrize("index", [1, 2])
def test_one_invalid_word_time_comes_from_the_neighbours(attribute_cues, index, value, key):
    words = make_words(WORDS)
    words[index].update(dict.fromkeys(["start", "end"] if key == "both" else [key], value))
    assert attribute_cues(make_segments(words)) == EXPECTED


@pytest.mark.parametrize("times", [(4.2, 4.18), (4.2, 4.2), (None, 4.4), (math.nan, math.nan)])
def test_one_invalid_segment_time_comes_from_the_neighbours(attribute_cues, times):
    segments = [(-0.04, 2, "Good morning."), (*times, "Oh."), (4.5, 6, "Good day.")]
    result = [{"start": start, "end": end, "text": text} for start, end, text in segments]
    expected = [("A", "Good morning."), ("B", "Oh."), ("B", "Good day.")]
    assert attribute_cues({"segments": result}) == expected


def test_a_last_chunk_without_an_end_lasts_as_long_as_its_text(attribute_cues):
    chunks = [{"text": " A long sentence that the second speaker says", "timestamp": [1.9, None]}]
    assert attribute_cues({"chunks": chunks})[0][0] == "B"


def test_words_without_duration_get_one(attribute_cues):
    words = [(text, start, start) for text, start, _ in WORDS]
    assert attribute_cues(make_segments(make_words(words))) == EXPECTED


def test_a_long_sentence_is_split_into_equal_cues(read_cues):
    cues = read_cues({"words": make_words([("la", n, n + 1) for n in range(21)])})
    assert [len(cue.words) for cue in cues] == [10, 11]


@pytest.mark.parametrize("result", [[], {"segments": []}, {"text": "", "chunks": []}])
def test_a_transcript_of_silence_has_no_cues(read_cues, result):
    assert read_cues(result) == []
