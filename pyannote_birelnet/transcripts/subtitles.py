"""Parse SRT and WebVTT subtitles."""

import html
import math
import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from pyannote_birelnet.annotations.writers import AttributedSegment
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.cues import Cue
from pyannote_birelnet.transcripts.timing import MIN_DURATION, parse_time, repair_cues

# Matches invalid times too, so that a damaged timing line is not taken for text.
TIMING_LINE = re.compile(r"(-?(?:\w+:[\d-][\w:.,]*|NaN:[\w:.,]*|[\d.,]+(?=\s*--)))\s*-+>\s*(\S*)")
TIMESTAMP = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,6})(?:[.,:](\d{1,9}))?")
UNPADDED_TIMESTAMP = re.compile(r"\d+:(?:\d:\d+|\d+:\d)[.,]\d+")
INLINE_TIMESTAMP = re.compile(r"<(\d+:[\d:.]+)>")
VTT_MARKUP = re.compile(r"<[^<>\s][^<>]*>")
SRT_MARKUP = re.compile(
    r"</?(?:[bius]|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}|<\d+:[\d:.]+>|</?c>", re.IGNORECASE
)


class CueBlock(NamedTuple):
    start: float
    end: float
    lines: list[str]  # with markup


def parse_subtitles(content: str, is_vtt: bool) -> list[Cue]:
    """Parse the content of an SRT file or, if `is_vtt`, of a WebVTT file."""
    blocks = _split_blocks(content, is_vtt)
    if _has_rolling_captions(blocks, is_vtt):
        blocks = blocks[:1] + [
            block._replace(lines=block.lines[1:]) if _repeats(block, previous, is_vtt) else block
            for previous, block in pairwise(blocks)
        ]
    return repair_cues([_parse_block(block, is_vtt) for block in blocks])


def _parse_timestamp(text: str, is_unpadded: bool = False) -> float:
    """Convert [[H:]M:]S[.f] to seconds, or to NaN. If `is_unpadded`, f counts milliseconds."""
    if not (match := TIMESTAMP.fullmatch(text)):
        return math.nan
    hours, minutes, seconds, fraction = match.groups("0")
    fraction = fraction.zfill(3) if is_unpadded else fraction
    return parse_time(f"{3600 * int(hours) + 60 * int(minutes) + int(seconds)}.{fraction}")


def _split_blocks(content: str, is_vtt: bool) -> list[CueBlock]:
    lines = content.replace("\ufeff", "").split("\n")
    timings = {
        index: match.groups()
        for index, line in enumerate(lines)
        if (match := TIMING_LINE.match(line.strip()))
    }
    if not timings and content.strip() and not _is_vtt_header(content):
        raise BirelnetError("found no timing line, such as '00:00:01,000 --> 00:00:02,000'")
    # Microsoft Teams pads no field: it writes 11.090 s as 0:0:11.90.
    is_unpadded = any(
        UNPADDED_TIMESTAMP.fullmatch(time) for times in timings.values() for time in times
    )
    blocks = []
    for index, next_index in pairwise([*timings, len(lines)]):
        start, end = (_parse_timestamp(time, is_unpadded) for time in timings[index])
        body = lines[index + 1 : next_index]
        if is_vtt:
            # YouTube's first line is a space. Notes and identifiers follow a blank line.
            body = body[1:] if body and body[0].isspace() else body
            body = list(takewhile(str.strip, body))
        else:
            body = [line for line in body if line.strip()]
            if next_index < len(lines) and body and body[-1].strip().isdigit():
                body.pop()  # the number of the next cue
        blocks.append(CueBlock(start, end, body))
    return blocks


def _is_vtt_header(content: str) -> bool:
    return content.lstrip().startswith("WEBVTT") and "-->" not in content


def _strip_markup(text: str, is_vtt: bool) -> str:
    if not is_vtt:
        return SRT_MARKUP.sub("", text)
    # html.unescape raises on a character reference with thousands of digits.
    return html.unescape(re.sub(r"&(?=#\d{9})", "&amp;", VTT_MARKUP.sub("", text)))


def _repeats(block: CueBlock, previous: CueBlock, is_vtt: bool) -> bool:
    """Return whether the first line of `block` is the last line of `previous`, scrolled up."""
    if not block.lines or not previous.lines:
        return False
    if len(block.lines) == 1 and block.end - block.start > MIN_DURATION:
        return False
    first_line = _strip_markup(block.lines[0], is_vtt)
    return first_line.split() == _strip_markup(previous.lines[-1], is_vtt).split()


def _has_rolling_captions(blocks: list[CueBlock], is_vtt: bool) -> bool:
    """Detect YouTube's 10 ms cues that repeat a line, or a repeated line in most cues."""
    repeats = [block for previous, block in pairwise(blocks) if _repeats(block, previous, is_vtt)]
    return 2 * len(repeats) > len(blocks) or any(
        len(block.lines) == 1 or INLINE_TIMESTAMP.search(block.lines[-1]) for block in repeats
    )


def _parse_block(block: CueBlock, is_vtt: bool) -> Cue:
    marked_text = " ".join(line.strip() for line in block.lines)
    segment = AttributedSegment(block.start, block.end, "", _strip_markup(marked_text, is_vtt))
    parts = INLINE_TIMESTAMP.split(marked_text)  # text, timestamp, text, ...
    if len(parts) == 1:
        return Cue(segment)
    starts = [block.start, *map(_parse_timestamp, parts[1::2])]
    words = [
        AttributedSegment(start, math.nan, "", _strip_markup(text, is_vtt))
        for start, text in zip(starts, parts[::2], strict=True)
    ]
    return Cue(segment, [word for word in words if word.text.strip()])
