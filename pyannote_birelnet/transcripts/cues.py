"""Cues, and the correspondence between the text of a cue and its words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pyannote_birelnet.annotations.writers import SENTENCE_END, UNSPACED_SCRIPT, AttributedSegment

# Limits of a cue that is built from words.
MAX_CUE_WORDS = 20
MAX_CUE_PAUSE = 1.5  # seconds


@dataclass(frozen=True)
class Cue:
    """A subtitle or a recognizer's segment, with its words if they have times."""

    segment: AttributedSegment
    words: list[AttributedSegment] = field(default_factory=list)


def split_text_by_words(text: str, words: Sequence[AttributedSegment]) -> list[str]:
    """Return one substring of `text` a word, with its leading space and its punctuation.

    The substrings concatenate to `text`. If `text` lacks a word, they are built from `words`.
    """
    offsets = []
    previous_end = 0
    for word in words:
        start = text.find(word.text.strip(), previous_end)
        if start < 0:
            return _add_spaces([word.text for word in words])
        space = text.rfind(" ", previous_end, start)
        offsets.append(start if space < 0 else space)
        previous_end = start + len(word.text.strip())
    return [text[start:end] for start, end in pairwise([0, *offsets[1:], len(text)])]


def _add_spaces(words: list[str]) -> list[str]:
    if any(word.startswith(" ") for word in words):  # Whisper's words include their spaces
        return words
    # WhisperX splits Chinese and Japanese into characters, including any Latin ones.
    has_unspaced_script = any(UNSPACED_SCRIPT.search(word) for word in words)
    spaced_words = words[:1]
    for previous, word in pairwise(words):
        are_characters = has_unspaced_script and len(previous) == len(word) == 1
        is_unspaced = are_characters or UNSPACED_SCRIPT.search(previous[-1:] + word[:1])
        spaced_words.append(word if is_unspaced else f" {word}")
    return spaced_words


def join_words(words: Sequence[AttributedSegment], substrings: Sequence[str]) -> AttributedSegment:
    """Return the segment that spans `words`, with the concatenated `substrings` as its text."""
    start = min(word.start for word in words)
    end = max(word.end for word in words)
    return AttributedSegment(start, end, words[0].speaker, "".join(substrings).strip())


def group_words_into_cues(words: list[AttributedSegment], text: str = "") -> list[Cue]:
    """Group words into sentences. `text`, if given, supplies the spacing and punctuation."""
    substrings = split_text_by_words(text, words)
    boundaries = [0]
    for stop, word in enumerate(words, 1):
        if (
            stop == len(words)
            or SENTENCE_END.search(substrings[stop - 1])
            or words[stop].start - word.end > MAX_CUE_PAUSE
        ):
            first = boundaries[-1]
            cue_count = math.ceil((stop - first) / MAX_CUE_WORDS)  # of equal length
            boundaries += [first + (stop - first) * (n + 1) // cue_count for n in range(cue_count)]
    return [
        Cue(join_words(words[first:stop], substrings[first:stop]), words[first:stop])
        for first, stop in pairwise(boundaries)
    ]
