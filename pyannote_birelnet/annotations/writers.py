"""Output formats. Speaker names and transcript text are escaped in each of them."""

import csv
import html
import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from pyannote_birelnet.annotations.labels import FORMULA
from pyannote_birelnet.annotations.rttm import format_rttm
from pyannote_birelnet.annotations.turns import Turn, list_speakers, merge_turns
from pyannote_birelnet.errors import BirelnetError

# Invisible. SRT has no escapes, so this interrupts what a player would parse as markup.
WORD_JOINER = "\u2060"
WHITESPACE_OR_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# Thai, Lao, Myanmar, Khmer, Chinese and Japanese, which have no spaces between words.
UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]"
)
SENTENCE_END = re.compile(r"(?<!\b[DM][rs])(?<!\bMrs)[.?!…。？！؟।][\"'”’»)」\s]{0,4}$")
PARAGRAPH_PAUSE = 3.0  # seconds; a longer pause starts a new paragraph
PARAGRAPH_LENGTH = 600  # characters; a longer paragraph ends with its current sentence


class AttributedSegment(NamedTuple):
    """A cue or a word, with its times in seconds."""

    start: float
    end: float
    speaker: str  # empty before assignment, and in a recording without turns
    text: str


@dataclass(frozen=True)
class Document:
    """The turns of one recording and, optionally, its transcript."""

    uri: str
    duration: float  # seconds
    turns: list[Turn]
    confidence: list[float]  # one value a turn, or empty if the pipeline gives none
    cues: list[AttributedSegment] | None = None  # None without a transcript
    words: list[AttributedSegment] = field(default_factory=list)
    matches: dict[str, float] = field(default_factory=dict)  # speaker to identification score

    def get_segments(self) -> list[AttributedSegment]:
        """Return the cues or, without a transcript, the turns with empty text."""
        if self.cues is None:
            return [AttributedSegment(*turn, "") for turn in self.turns]
        return self.cues

    def render(self, format: str) -> str:
        """Return the content of an output file in `format`, a key of `FORMATS`."""
        if format not in FORMATS:
            raise BirelnetError(f"format must be one of {', '.join(FORMATS)}, got {format!r}")
        return FORMATS[format].write(self)


def collapse_whitespace(text: str) -> str:
    """Replace each run of whitespace and control characters with one space."""
    return WHITESPACE_OR_CONTROL.sub(" ", text).strip()


def write_rttm(document: Document) -> str:
    return format_rttm(document.turns, document.uri)


def _to_record(segment: Turn | AttributedSegment) -> dict[str, object]:
    return {**segment._asdict(), "start": round(segment.start, 3), "end": round(segment.end, 3)}


def write_json(document: Document) -> str:
    turns = [_to_record(turn) for turn in document.turns]
    if document.confidence:
        for record, confidence in zip(turns, document.confidence, strict=True):
            record["confidence"] = round(confidence, 3)
    content = {
        "uri": document.uri,
        "duration": round(document.duration, 3),
        "speakers": list_speakers(document.turns),
        "turns": turns,
    }
    if document.matches:
        content["matches"] = {name: round(score, 3) for name, score in document.matches.items()}
    if document.cues is not None:
        content["cues"] = [_to_record(cue) for cue in document.cues]
        content["words"] = [_to_record(word) for word in document.words]
    return json.dumps(content, ensure_ascii=False) + "\n"


def escape_cell(text: str) -> str:
    text = collapse_whitespace(text)
    return f"'{text}" if FORMULA.match(text) else text


def write_csv(document: Document) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["start", "end", "speaker", "confidence" if document.cues is None else "text"])
    for index, (start, end, speaker, text) in enumerate(document.get_segments()):
        has_confidence = document.cues is None and document.confidence
        last_cell = round(document.confidence[index], 3) if has_confidence else escape_cell(text)
        writer.writerow([round(start, 3), round(end, 3), escape_cell(speaker), last_cell])
    content = buffer.getvalue()
    return content if content.isascii() else "\ufeff" + content  # Excel needs a BOM for UTF-8


def _format_clock_time(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _format_cue_timing(segment: AttributedSegment, decimal_mark: str) -> str:
    start = round(1000 * segment.start)
    end = max(round(1000 * segment.end), start + 1)  # players drop a cue without duration
    return " --> ".join(
        f"{_format_clock_time(time // 1000)}{decimal_mark}{time % 1000:03}" for time in (start, end)
    )


def _format_caption(segment: AttributedSegment) -> str:
    return collapse_whitespace(": ".join(filter(None, [segment.speaker, segment.text.strip()])))


def write_srt(document: Document) -> str:
    blocks = []
    for number, segment in enumerate(document.get_segments(), 1):
        caption = re.sub(r"[<{\\]|-(?=>)", rf"\g<0>{WORD_JOINER}", _format_caption(segment))
        blocks.append(f"{number}\n{_format_cue_timing(segment, ',')}\n{caption}\n\n")
    return "".join(blocks)


def write_vtt(document: Document) -> str:
    blocks = ["WEBVTT\n\n"]
    for segment in document.get_segments():
        caption = html.escape(_format_caption(segment), quote=False)
        blocks.append(f"{_format_cue_timing(segment, '.')}\n{caption}\n\n")
    return "".join(blocks)


def write_audacity(document: Document) -> str:
    return "".join(
        f"{segment.start:.3f}\t{segment.end:.3f}\t{_format_caption(segment)}\n"
        for segment in document.get_segments()
    )


def _merge_into_paragraphs(segments: list[AttributedSegment]) -> list[AttributedSegment]:
    paragraphs = []
    for _, (paragraph, *following) in groupby(segments, key=lambda segment: segment.speaker):
        for segment in following:
            pause = segment.start - paragraph.end
            ends_sentence = SENTENCE_END.search(paragraph.text[-5:])
            max_length = PARAGRAPH_LENGTH if ends_sentence else 2 * PARAGRAPH_LENGTH
            if pause > PARAGRAPH_PAUSE or len(paragraph.text) > max_length:
                paragraphs.append(paragraph)
                paragraph = segment
                continue
            separator = "" if UNSPACED_SCRIPT.match(paragraph.text[-1:]) else " "
            text = (paragraph.text + separator + segment.text).strip()
            paragraph = paragraph._replace(end=max(paragraph.end, segment.end), text=text)
        paragraphs.append(paragraph)
    return paragraphs


def write_paragraphs(document: Document) -> str:
    """Write "[00:01:05] speaker: text", with consecutive cues of a speaker in one paragraph."""
    return "\n".join(
        f"[{_format_clock_time(int(paragraph.start))}] {_format_caption(paragraph)}\n"
        for paragraph in _merge_into_paragraphs(document.get_segments())
    )


def _format_interval_tier(name: str, turns: list[Turn], duration: float) -> list[str]:
    times = [0, *(time for turn in turns for time in (turn.start, turn.end)), duration]
    intervals = [
        (start, end, "speech" if index % 2 else "")
        for index, (start, end) in enumerate(pairwise(f"{time:.3f}" for time in times))
        if start != end
    ]
    escaped_name = collapse_whitespace(name).replace('"', '""')
    lines = ['class = "IntervalTier"', f'name = "{escaped_name}"']
    lines += ["xmin = 0", f"xmax = {duration:.3f}", f"intervals: size = {len(intervals)}"]
    for number, (start, end, text) in enumerate(intervals, 1):
        lines.append(f"intervals [{number}]:")
        lines += [f"    xmin = {start}", f"    xmax = {end}", f'    text = "{text}"']
    return [" " * 8 + line for line in lines]


def write_textgrid(document: Document) -> str:
    """Write one interval tier a speaker, with the text "speech" in the speaker's turns."""
    duration = max([document.duration, *(turn.end for turn in document.turns)])
    speakers = list_speakers(document.turns) or ["nobody"]  # Praat requires at least one tier
    turns = merge_turns(document.turns)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0"]
    lines += [f"xmax = {duration:.3f}", "tiers? <exists>", f"size = {len(speakers)}", "item []:"]
    for number, speaker in enumerate(speakers, 1):
        speaker_turns = [turn for turn in turns if turn.speaker == speaker]
        lines.append(f"    item [{number}]:")
        lines += _format_interval_tier(speaker, speaker_turns, duration)
    return "\n".join(lines) + "\n"


class Format(NamedTuple):
    suffix: str  # not unique: "text" and "audacity" share one
    write: Callable[[Document], str]
    holds_words: bool  # whether the format can store a transcript


FORMATS = {
    "rttm": Format(".rttm", write_rttm, False),
    "json": Format(".json", write_json, True),
    "csv": Format(".csv", write_csv, True),
    "srt": Format(".srt", write_srt, True),
    "vtt": Format(".vtt", write_vtt, True),
    "text": Format(".txt", write_paragraphs, True),
    "audacity": Format(".txt", write_audacity, True),
    "textgrid": Format(".TextGrid", write_textgrid, False),
}
