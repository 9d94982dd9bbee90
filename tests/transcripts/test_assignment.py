import json
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, merge_turns, to_annotation
from pyannote_birelnet.annotations.writers import AttributedSegment
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.assignment import (
    assign_speakers,
    assign_speakers_to_words,
    find_speakers,
)
from pyannote_birelnet.transcripts.cues import Cue

ANNOTATION = to_annotation([Turn(0, 2, "A"), Turn(4, 6, "B")], "call")
WORDS = [{"word": " Hi.", "start": 0.5, "end": 1.0}, {"word": " Yes.", "start": 4.5, "end": 5.0}]
SEGMENT = {"start": 0.5, "end": 5.0, "text": " Hi. Yes.", "words": WORDS}
EXPECTED = [(0.5, 1.0, "A", "Hi."), (4.5, 5.0, "B", "Yes.")]


def find_speaker_naively(segment, turns):
    overlaps = [min(turn.end, segment.end) - max(turn.start, segment.start) for turn in turns]
    if max(overlaps) <= 0:
        return turns[np.argmax(overlaps)].speaker
    totals = Counter()
    for turn, overlap in zip(turns, overlaps, strict=True):
        totals[turn.speaker] += max(0, overlap)
    return max(sorted(totals), key=lambda speaker: round(totals[speaker], 6))


@pytest.mark.parametrize("seed", range(10))
def test_speakers_match_a_naive_search(seed):
    rng = np.random.default_rng(seed)
    turns = merge_turns(
        Turn(start, start + rng.exponential(2), str(rng.integers(4)))
        for start in rng.uniform(5, 100, 30)
    )
    segments = [
        AttributedSegment(start, start + rng.exponential(2), "", "")
        for start in rng.uniform(0, 110, 100)
    ]
    assert find_speakers(segments, turns) == [find_speaker_naively(s, turns) for s in segments]


def test_many_words_and_turns_take_near_linear_time():
    turns = [Turn(index, index + 0.9, str(index % 5)) for index in range(50_000)]
    cues = [Cue(AttributedSegment(turn.start, turn.end, "", "a")) for turn in turns]
    start = time.process_time()
    segments, _ = assign_speakers_to_words(cues, turns, 50_000)
    assert time.process_time() - start < 5
    assert [segment.speaker for segment in segments] == [turn.speaker for turn in turns]


def test_words_have_no_speaker_in_a_recording_without_turns():
    document = assign_speakers(to_annotation([]), {"segments": [SEGMENT]})
    assert document.cues == [(0.5, 5.0, "", "Hi. Yes.")]


def test_results_in_memory_and_paths_agree(tmp_path):
    path = tmp_path / "call.json"
    path.write_text(json.dumps({"segments": [SEGMENT]}))
    segment = SimpleNamespace(**{**SEGMENT, "words": [SimpleNamespace(**word) for word in WORDS]})
    chunks = [{"text": word["word"], "timestamp": (word["start"], word["end"])} for word in WORDS]
    transcripts = [
        path,
        str(path),
        {"segments": [SEGMENT], "word_segments": WORDS},  # WhisperX
        {"text": " Hi. Yes.", "chunks": chunks},  # transformers
        (iter([segment]), SimpleNamespace(language="en")),  # faster-whisper
        iter([segment]),
        SimpleNamespace(text="Hi. Yes.", segments=None, words=segment.words),  # OpenAI's client
    ]
    for transcript in transcripts:
        document = assign_speakers(ANNOTATION, transcript)
        assert document.cues == document.words == EXPECTED
    assert json.loads(document.render("json"))["speakers"] == ["A", "B"]


def test_the_exclusive_diarization_decides_overlapped_words():
    overlapping = to_annotation([Turn(0, 6, "A"), Turn(4, 6, "B")])
    output = SimpleNamespace(
        speaker_diarization=overlapping, exclusive_speaker_diarization=ANNOTATION
    )
    assert assign_speakers(output, [SEGMENT]).words == EXPECTED


def test_swapped_arguments_are_refused():
    with pytest.raises(BirelnetError, match=r"output must be .* got dict"):
        assign_speakers({"segments": [SEGMENT]}, ANNOTATION)


def test_a_pipeline_result_keeps_its_duration_and_confidence(output):
    document = birelnet.assign_speakers(output, [SEGMENT])
    assert document.turns == output.turns()
    assert document.confidence == output.confidence
    assert document.duration == output.duration
