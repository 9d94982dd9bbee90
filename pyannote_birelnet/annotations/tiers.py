"""Derive speakers from the tiers of Praat and ELAN files."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from pyannote_birelnet.annotations.labels import Label, normalize_speaker, parse_label, quote_value
from pyannote_birelnet.errors import BirelnetError

logger = logging.getLogger(__name__)

SPEAKER_TIER_NAMES = ("speaker", "speakers")
# Forced aligners write one tier for each speaker and layer, such as "Ann - words" or "phones@Ann".
SPEECH_LAYER = re.compile(
    r"(word|phone|phoneme|syllable|utterance|sentence|phrase|transcript|transcription)s?"
    r"|ortho|ort|text",
    re.IGNORECASE,
)
OTHER_LAYER = re.compile(
    r"(note|comment|noise|event|translation|gesture|tone)s?|gloss|music|silences", re.IGNORECASE
)
NAME_PART = re.compile(r"[^\W_]+")
NAME_SEPARATORS = " -_@:./|[]()\u2013"
SILENCE_MARKS = {"", "sil", "sp", "<sil>", "[sil]", "<eps>", "<p:>", "silent", "<silence>"}
SPEECH_MARK = "speech"  # the text of every turn in this package's TextGrid output


class Interval(NamedTuple):
    start: str
    end: str
    text: str
    location: str


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]  # a point is an interval whose start equals its end
    participant: str = ""  # overrides the speaker in the name


def convert_tiers(tiers: list[Tier], path: Path) -> list[Label]:
    """Treat each tier as a speaker, or the texts of a tier called "speaker" as speaker names."""
    tiers = [
        Tier(normalize_speaker(tier.name), intervals, tier.participant.strip())
        for tier in tiers
        if (intervals := [one for one in tier.intervals if one.text.strip() not in SILENCE_MARKS])
    ]
    # Point tiers mark events. Alone, they are converted, so that their lack of length is reported.
    tiers = [tier for tier in tiers if any(i.start != i.end for i in tier.intervals)] or tiers
    if speaker_tiers := [tier for tier in tiers if _has_speaker_names(tier)]:
        return [
            parse_label(path.stem, *interval)
            for tier in speaker_tiers
            for interval in tier.intervals
        ]
    labels = []
    skipped_names = []
    for tier in tiers:
        speaker = _get_speaker(tier)
        if speaker is None:
            skipped_names.append(quote_value(tier.name))
            continue
        labels += [
            parse_label(path.stem, start, end, speaker, location)
            for start, end, _, location in tier.intervals
        ]
    if skipped_names and not labels:
        raise BirelnetError(
            f"{path}: the tiers {', '.join(skipped_names)} name no speaker; "
            "name each tier after its speaker, or add a tier called 'speaker'"
        )
    if skipped_names:
        logger.warning(
            "%s: skipping tiers that name no speaker: %s", path, ", ".join(skipped_names)
        )
    return labels


def _has_only_speech_marks(tier: Tier) -> bool:
    return all(interval.text == SPEECH_MARK for interval in tier.intervals)


def _has_speaker_names(tier: Tier) -> bool:
    return tier.name.lower() in SPEAKER_TIER_NAMES and not _has_only_speech_marks(tier)


def _get_speaker(tier: Tier) -> str | None:
    """Return the speaker of a tier, or None if the tier is not a speaker's speech."""
    name = tier.name
    parts = [] if _has_only_speech_marks(tier) else list(NAME_PART.finditer(name))
    for part in parts[-1:] + parts[:1]:
        if OTHER_LAYER.fullmatch(part[0]):
            return None
        if SPEECH_LAYER.fullmatch(part[0]):
            speaker = (name[: part.start()] + name[part.end() :]).strip(NAME_SEPARATORS)
            return tier.participant or speaker or None
    return tier.participant or name
