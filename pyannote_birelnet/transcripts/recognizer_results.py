"""Parse the results of speech recognizers, given as JSON data or as their own objects."""

import statistics
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any

from pyannote_birelnet.annotations.writers import UNSPACED_SCRIPT, AttributedSegment
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.cues import Cue, group_words_into_cues, split_text_by_words
from pyannote_birelnet.transcripts.timing import (
    parse_time,
    repair_cues,
    repair_times,
    require_times,
)

MAX_WORD_LENGTH = 4  # median characters of a word, in scripts without spaces


def parse_recognizer_result(result: Any) -> list[Cue]:
    """Parse a result of Whisper, WhisperX, faster-whisper, whisper.cpp, transformers or OpenAI."""
    if isinstance(result, tuple) and len(result) == 2 and hasattr(result[1], "language"):
        result = result[0]  # faster-whisper returns (segments, info)
    text = _get_text(result, "text") or ""
    if (chunks := _get_list(result, "chunks")) is not None:
        return _parse_chunks(chunks, text)
    if (chunks := _get_list(result, "transcription")) is not None:
        return _parse_chunks(chunks, text)
    segments = _get_list(result, "segments" if _get_field(result, "cues") is None else "cues")
    words = _get_list(result, "words")
    if segments:
        return _distribute_words(_parse_segments(segments), _parse_words(words or []))
    if words is not None:
        return _group_words(_parse_words(words), text)
    if segments is not None:
        return []
    if _is_list(result):
        return _parse_chunks(list(result), text)
    raise BirelnetError(
        "expected 'segments', 'words', 'chunks' or 'transcription' with times; "
        "run the recognizer with timestamps enabled"
    )


def _get_field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _get_list(item: Any, name: str) -> list[Any] | None:
    value = _get_field(item, name)
    return list(value) if _is_list(value) else None


def _get_text(item: Any, name: str) -> str | None:
    value = _get_field(item, name)
    if isinstance(value, str | int | float):
        return str(value).encode(errors="replace").decode()  # JSON allows lone surrogates
    return None


def _parse_item(item: Any) -> AttributedSegment:
    """Parse the times and the text of a segment, a chunk or a word."""
    text = _get_text(item, "word")
    text = _get_text(item, "text") if text is None else text
    if text is None:
        raise BirelnetError(f"expected an item with 'text' or 'word', got {item!r:.80}")
    if (offsets := _get_field(item, "offsets")) is not None:  # whisper.cpp, in milliseconds
        start, end = (parse_time(_get_field(offsets, name)) / 1000 for name in ("from", "to"))
    elif (timestamp := _get_list(item, "timestamp")) is not None:  # transformers
        start, end = map(parse_time, [*timestamp, None, None][:2])
    else:
        start, end = (parse_time(_get_field(item, name)) for name in ("start", "end"))
    return AttributedSegment(start, end, "", text)


def _parse_words(items: list[Any]) -> list[AttributedSegment]:
    return [word for word in map(_parse_item, items) if word.text.strip()]


def _parse_tokens(items: list[Any]) -> list[AttributedSegment]:
    """Merge whisper.cpp's subword tokens into words. Other recognizers' tokens have no times."""
    words: list[AttributedSegment] = []
    for token in _parse_words([item for item in items if _get_field(item, "offsets")]):
        if token.text.startswith("[_"):  # a special token, such as [_BEG_]
            continue
        if not words or token.text.startswith(" ") or UNSPACED_SCRIPT.match(token.text):
            words.append(token)
        else:
            words[-1] = words[-1]._replace(end=token.end, text=words[-1].text + token.text)
    return words


def _parse_segments(items: list[Any]) -> list[Cue]:
    cues = []
    for item in items:
        words = _parse_words(_get_list(item, "words") or [])
        words = words or _parse_tokens(_get_list(item, "tokens") or [])
        segment = _parse_item(item)
        if words and not segment.text.strip():
            segment = segment._replace(text="".join(split_text_by_words("", words)))
        cues.append(Cue(segment, words))
    return repair_cues(cues)


def _parse_chunks(items: list[Any], text: str) -> list[Cue]:
    """Parse a list that holds either segments or single words."""
    cues = _parse_segments(items)
    chunks = [cue.segment for cue in cues]
    if any(cue.words or len(cue.segment.text.split()) > 1 for cue in cues):
        return cues
    unspaced_lengths = [len(chunk.text) for chunk in chunks if UNSPACED_SCRIPT.search(chunk.text)]
    if unspaced_lengths and statistics.median(unspaced_lengths) > MAX_WORD_LENGTH:
        return cues
    return group_words_into_cues(chunks, text)


def _group_words(words: list[AttributedSegment], text: str) -> list[Cue]:
    require_times(words)
    return group_words_into_cues(repair_times(words), text)


def _distribute_words(cues: list[Cue], words: list[AttributedSegment]) -> list[Cue]:
    """Add each top-level word, as OpenAI's API returns them, to the cue of its midpoint."""
    if not cues or any(cue.words for cue in cues):
        return cues
    starts = [cue.segment.start for cue in cues]
    for word in repair_times(words, starts[0], cues[-1].segment.end):
        index = bisect_right(starts, (word.start + word.end) / 2) - 1
        cues[max(0, index)].words.append(word)
    return cues
