"""Assign speakers to the words and cues of a transcript."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from pyannote.core import Annotation

from pyannote_birelnet.annotations.turns import Turn, from_annotation, merge_turns
from pyannote_birelnet.annotations.writers import AttributedSegment, Document
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.cues import Cue, join_words, split_text_by_words
from pyannote_birelnet.transcripts.readers import read_transcript
from pyannote_birelnet.transcripts.recognizer_results import parse_recognizer_result
from pyannote_birelnet.transcripts.timing import MIN_DURATION, TIME_TOLERANCE


def assign_speakers(output: Any, transcript: Any) -> Document:
    """Give each word and cue of a transcript its speaker.

    Args:
        output: The result of this package's or of a stock pyannote pipeline, or an Annotation.
        transcript: The result of Whisper, faster-whisper, WhisperX, OpenAI's API or transformers'
            speech recognition pipeline, or the path of a JSON, SRT or WebVTT file.

    Returns:
        A document whose `cues` and `words` are (start, end, speaker, text) tuples.
        `document.render("srt")` gives it in an output format.
    """
    annotation = getattr(output, "speaker_diarization", output)
    if not isinstance(annotation, Annotation):
        raise BirelnetError(
            f"output must be a pipeline's result or an Annotation, got {type(output).__name__}"
        )
    if isinstance(transcript, str | os.PathLike):
        cues = read_transcript(Path(transcript))
    else:
        cues = parse_recognizer_result(transcript)
    exclusive_turns = from_annotation(getattr(output, "exclusive_speaker_diarization", annotation))
    duration = getattr(output, "duration", None)
    segments, words = assign_speakers_to_words(cues, exclusive_turns, duration or math.inf)
    tracks = annotation.itertracks(yield_label=True)
    turns = [Turn(segment.start, segment.end, str(label)) for segment, _, label in tracks]
    ends = [turn.end for turn in turns] + [segment.end for segment in segments]
    duration = duration or max(ends, default=0.0)
    confidence = getattr(output, "confidence", [])
    if len(confidence) != len(turns):  # the caller has edited the annotation
        confidence = []
    return Document(annotation.uri or "audio", duration, turns, confidence, segments, words)


def assign_speakers_to_words(
    cues: Sequence[Cue], turns: Sequence[Turn], duration: float
) -> tuple[list[AttributedSegment], list[AttributedSegment]]:
    """Return the cues, split at speaker changes, and the words, all with their speakers.

    A word, or a cue without words, goes to the speaker with the longest overlap or, without any
    overlap, to the nearest turn. `duration` is that of the audio, in seconds.
    """
    units = [unit for cue in cues for unit in cue.words or [cue.segment]]
    last_start = max((unit.start for unit in units), default=0.0)
    if last_start > duration + TIME_TOLERANCE:
        raise BirelnetError(
            f"the transcript continues to {last_start:.0f} s, far past the end of the audio at "
            f"{duration:.0f} s; its times must be in seconds, and from this recording"
        )
    attributed_units = (
        unit._replace(speaker=speaker)
        for unit, speaker in zip(units, find_speakers(units, turns), strict=True)
    )
    segments = []
    words = []
    for cue in cues:
        if cue.words:
            cue_words = list(islice(attributed_units, len(cue.words)))
            segments += _split_at_speaker_changes(cue.segment, cue_words)
            words += cue_words
        else:
            segments.append(next(attributed_units))
    return _trim_segments(segments, duration), _trim_segments(words, duration)


def find_speakers(segments: Sequence[AttributedSegment], turns: Sequence[Turn]) -> list[str]:
    """Return the speaker of each segment, in O(speakers * segments * log(turns)) time."""
    speaker_turns = defaultdict(list)
    for turn in merge_turns(turns):
        speaker_turns[turn.speaker].append((turn.start, turn.end))
    if not speaker_turns:
        return [""] * len(segments)
    speakers = sorted(speaker_turns)
    starts = np.array([segment.start for segment in segments])
    ends = np.array([segment.end for segment in segments])
    best_scores = np.full(len(segments), -np.inf)
    best_indices = np.zeros(len(segments), int)
    for index, speaker in enumerate(speakers):
        scores = _score_overlap(starts, ends, np.array(speaker_turns[speaker]))
        best_indices[scores > best_scores] = index
        best_scores = np.maximum(scores, best_scores)
    return [speakers[index] for index in best_indices]


def _score_overlap(starts: np.ndarray, ends: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return each segment's overlap with the sorted, disjoint (num_turns, 2) `turns`, in seconds.

    A segment without overlap gets the negated distance to the nearest turn.
    """
    turn_starts, turn_ends = turns.T
    speech_until_ends = np.cumsum(turn_ends - turn_starts)
    speech_until = np.concatenate([[0.0], speech_until_ends.repeat(2)[:-1]])
    overlaps = np.interp(ends, turns.ravel(), speech_until)
    overlaps -= np.interp(starts, turns.ravel(), speech_until)
    next_indices = np.searchsorted(turn_ends, starts, side="right")
    gaps_before = starts - np.append(-np.inf, turn_ends)[next_indices]
    gaps_after = np.append(turn_starts, np.inf)[next_indices] - ends
    scores = np.where(gaps_after < 0, overlaps, -np.minimum(gaps_before, gaps_after))
    return scores.round(6)  # so that rounding errors do not break ties


def _split_at_speaker_changes(
    segment: AttributedSegment, words: list[AttributedSegment]
) -> list[AttributedSegment]:
    runs = [list(run) for _, run in groupby(words, key=lambda word: word.speaker)]
    if len(runs) == 1:
        return [segment._replace(speaker=words[0].speaker)]
    substrings = iter(split_text_by_words(segment.text, words))
    return [join_words(run, list(islice(substrings, len(run)))) for run in runs]


def _trim_segments(segments: list[AttributedSegment], duration: float) -> list[AttributedSegment]:
    """Strip the text, and end each segment within the audio if it starts there."""
    return [
        AttributedSegment(start, min(end, max(duration, start + MIN_DURATION)), name, text.strip())
        for start, end, name, text in segments
    ]
