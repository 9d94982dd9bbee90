import copy
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
import transformers

from pyannote_birelnet.annotations.turns import Turn, to_annotation
from pyannote_birelnet.annotations.writers import AttributedSegment
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.assignment import assign_speakers
from pyannote_birelnet.transcripts.packing import WINDOW_SIZE
from pyannote_birelnet.transcripts.recognition import (
    Hypothesis,
    Recognition,
    compute_longest_gap,
    count_looping_tokens,
    get_language_code,
)


def find_word(words, text):
    return next(word for word in words if text in word.text)


def test_quiet_speech_between_long_pauses_keeps_its_times(transcriber, waveform):
    pause = np.random.default_rng(0).normal(0, 1e-4, 100 * SAMPLE_RATE).astype(np.float32)
    cut = round(14.45 * SAMPLE_RATE)  # between "Diane in New Jersey" and "I'm Sheila"
    recording = 0.01 * np.concatenate(
        [waveform[:cut], pause, waveform[cut : 18 * SAMPLE_RATE], pause]
    )
    turns = [Turn(10.5, 14.4, "Diane"), Turn(114.5, 117.9, "Sheila")]
    progress = []
    cues, words = transcriber.transcribe(recording, turns, lambda *counts: progress.append(counts))
    assert find_word(words, "Jersey").speaker == "Diane"
    assert find_word(words, "Chicago").speaker == "Sheila"
    assert 117 < find_word(words, "Chicago").end < 118.2
    assert all(10 < word.start < 15 or 114 < word.start < 118.3 for word in words)
    assert " ".join(cue.text for cue in cues) == " ".join(word.text for word in words)
    assert progress[-1][0] == progress[-1][1] > 0


def test_text_and_word_times_match_transformers(transcriber, waveform, tmp_path):
    samples = waveform[10 * SAMPLE_RATE : 18 * SAMPLE_RATE].copy()
    pipeline = transformers.pipeline(
        "automatic-speech-recognition", "openai/whisper-tiny", device="cpu"
    )
    model = pipeline.model
    inputs = pipeline.feature_extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
    expected_tokens = model.generate(inputs.input_features, language="en")[0]
    expected_text = pipeline.tokenizer.decode(expected_tokens, skip_special_tokens=True)
    shorter = samples[: 3 * SAMPLE_RATE]  # leaves the batch first
    (_, recognition), language = transcriber.recognizer.recognize([shorter, samples], None)
    assert language == "en"
    assert recognition.longest_gap < 2
    assert "".join(word.text for word in recognition.words) == expected_text

    options = {"language": "en", "num_beams": 1}
    result = pipeline(samples, return_timestamps="word", generate_kwargs=options)
    path = tmp_path / "result.json"
    path.write_text(json.dumps(result))
    annotation = to_annotation([Turn(0.5, 4.45, "Diane"), Turn(4.5, 8, "Sheila")])
    words = assign_speakers(annotation, result).words
    assert words == assign_speakers(annotation, path).words
    assert [word.text for word in words] == [chunk["text"].strip() for chunk in result["chunks"]]
    for text, speaker in [("Jersey", "Diane"), ("Chicago", "Sheila")]:
        assert find_word(words, text).speaker == speaker
        expected_start = pytest.approx(find_word(words, text).start, abs=0.4)
        assert find_word(recognition.words, text).start == expected_start


@pytest.mark.parametrize("turns", [[], [Turn(1, 4, "A")]])
def test_silence_has_no_text(transcriber, turns):
    assert transcriber.transcribe(np.zeros(5 * SAMPLE_RATE, np.float32), turns) == ([], [])


def test_a_window_with_a_gap_is_decoded_again_in_halves(transcriber, waveform):
    languages = []

    def recognize(windows, language):
        languages.append(language)
        word = AttributedSegment(1, 2, "", " word")
        return [Recognition([word], longest_gap=4.0) for samples in windows], "fr"

    transcriber = copy.copy(transcriber)
    transcriber.recognizer = SimpleNamespace(batch_size=4, recognize=recognize)
    _, words = transcriber.transcribe(waveform, [Turn(0, 15, "A"), Turn(15, 30, "B")])
    assert words == [(1, 2, "A", "word"), (16, 17, "B", "word")]
    assert languages == [None, "fr"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(" Hi, it's $12.", [" Hi,", " it's", " $12."]), ("鑫鑫。", ["鑫", "鑫。"])],
)
def test_tokens_merge_into_whole_words(transcriber, text, expected):
    tokens = transcriber.recognizer.tokenizer.encode(text, add_special_tokens=False)
    attention = np.random.default_rng(0).random((1, len(tokens) + 1, 50))
    assert [word.text for word in transcriber.recognizer.align_words(tokens, attention)] == expected


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([9, *[1] * 32], 31),
        ([9, *list(range(10)) * 4], 30),
        ([1, 2] * 6, 0),  # "no, no, no" is speech
        (list(range(100)), 0),
    ],
)
def test_a_loop_is_reduced_to_one_period(tokens, expected):
    assert count_looping_tokens(tokens) == expected


def test_a_confident_loop_in_likely_silence_is_not_speech():
    assert Hypothesis(0, WINDOW_SIZE, no_speech_probability=0.9, tokens=[1, 2, 3]).is_speech()
    assert not Hypothesis(0, WINDOW_SIZE, no_speech_probability=0.9, tokens=[1] * 32).is_speech()


def test_the_command_transcribes_into_paragraphs(command, tmp_path, waveform):
    write_wav(tmp_path / "call.wav", waveform[10 * SAMPLE_RATE : 18 * SAMPLE_RATE])
    options = ["--transcribe", "openai/whisper-tiny", "--language", "en", "--format", "text"]
    stdout = command("diarize", tmp_path / "call.wav", *options)[1]
    assert re.search(r"^\[00:00:0\d\] SPEAKER_\d+: .*Chicago", stdout, re.MULTILINE)


def test_the_command_assigns_speakers_to_a_transcript(command, tmp_path, waveform):
    write_wav(tmp_path / "call.wav", waveform[10 * SAMPLE_RATE : 14 * SAMPLE_RATE])
    (tmp_path / "call.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:03.000\nThis is Diane.\n")
    options = ["--transcript", tmp_path, "--format", "srt", "--num-speakers", "1"]
    stdout = command("diarize", tmp_path / "call.wav", *options)[1]
    assert "00:00:01,000 --> 00:00:03,000\nSPEAKER_00: This is Diane.\n" in stdout


def test_an_early_end_of_text_leaves_a_gap():
    words = [AttributedSegment(start, start + 1, "", "a") for start in range(5)]
    assert compute_longest_gap(words, 15 * SAMPLE_RATE) == 11


def test_languages_are_codes_names_or_locales():
    assert [get_language_code(name) for name in ("DE", "German", "de-AT", "de_AT")] == ["de"] * 4
    with pytest.raises(BirelnetError, match="got 'Elvish'"):
        get_language_code("Elvish")
