"""Plan one speaker's track: which parts of their recordings fill which turns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import signal

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.simulation.acoustics import (
    SPEED_DENOMINATOR,
    add_at,
    apply_fade,
    db_to_gain,
)
from pyannote_birelnet.simulation.corpus import INT16_TO_UNIT_RMS, SourceSpeaker

MIN_CLIP_DURATION = 0.12  # seconds
MAX_BACKCHANNEL_DURATION = 0.8  # seconds
MAX_CONTEXT_LENGTH = 5000  # samples of breath and room tone kept on each side of a phrase
HUM_SHELF_DB = 25.0  # the low shelf that turns a word into an "mm"
SHELF_FILTER = signal.butter(2, 500, fs=SAMPLE_RATE, output="sos").astype(np.float32)


class SpeakingStyle(NamedTuple):
    """How people talk, and how tightly the labels follow their speech."""

    max_pause: float = 0.3  # seconds between the phrases of a turn
    max_hesitation: float = 0.6  # seconds
    hesitation_probability: float = 0.15
    backchannel_gain_db: float = -2.0
    gain_deviation_db: float = 2.0  # between turns
    effort_deviation_db: float = 0.0  # of the low shelf; quiet speech has less treble
    hum_probability: float = 0.0  # of a backchannel
    max_label_margin: float = 0.0  # seconds of labelled silence at each end of a turn


DEFAULT_STYLE = SpeakingStyle()
MEETING_STYLE = SpeakingStyle(
    max_pause=0.35,
    max_hesitation=1.1,
    hesitation_probability=0.3,
    backchannel_gain_db=-6.0,
    gain_deviation_db=3.5,
    effort_deviation_db=3.0,
    hum_probability=0.3,
    max_label_margin=0.2,
)
CALL_STYLE = SpeakingStyle(max_pause=0.15, max_hesitation=0.27, effort_deviation_db=2.0)


class Clip(NamedTuple):
    """A part of a speaker's recordings. Positions count samples before the speed change."""

    offset: int  # where its speech starts in the track
    start: int  # of its speech, in the speaker's samples
    end: int
    leading_context: int
    trailing_context: int
    gain_db: float
    shelf_db: float


@dataclass(frozen=True)
class SpeakerTrack:
    """Everything that one speaker says."""

    speaker: SourceSpeaker
    speed_numerator: int  # the speed is this over SPEED_DENOMINATOR
    clips: list[Clip]
    turns: list[Turn]

    def assemble(self, first_sample: int, sample_count: int) -> np.ndarray:
        """Return a part of the dry track, before the speed change. Speech has an RMS near 1."""
        waveform = np.zeros(sample_count, np.float32)
        for clip in self.clips:
            samples = self.speaker.samples[
                clip.start - clip.leading_context : clip.end + clip.trailing_context
            ]
            offset = clip.offset - clip.leading_context - first_sample
            if not -len(samples) < offset < sample_count:
                continue
            speech = samples * (db_to_gain(clip.gain_db) * INT16_TO_UNIT_RMS)
            if clip.shelf_db:
                speech += (db_to_gain(clip.shelf_db) - 1) * signal.sosfilt(SHELF_FILTER, speech)
                speech /= db_to_gain(0.8 * clip.shelf_db)
            fade_in_length = max(clip.leading_context // 2, 80)
            fade_out_length = max(clip.trailing_context // 2, 500)
            add_at(waveform, apply_fade(speech, fade_in_length, fade_out_length), offset)
        return waveform


def plan_track(
    rng: np.random.Generator,
    speaker: SourceSpeaker,
    speed: float,
    pattern: list[Turn],
    style: SpeakingStyle = DEFAULT_STYLE,
) -> SpeakerTrack:
    """Fill the turns of `pattern` with the speaker's phrases, in their recorded order.

    The track's turns start and end where its speech does, except for the style's label margin.
    """
    clips = []
    turns = []
    speed_numerator = round(speed * SPEED_DENOMINATOR)
    rate = SAMPLE_RATE * speed_numerator / SPEED_DENOMINATOR
    phrase_index = int(rng.integers(len(speaker.phrases)))
    for turn in pattern:
        duration = turn.end - turn.start
        gain_db, shelf_db = _sample_vocal_effort(rng, style, duration < MAX_BACKCHANNEL_DURATION)
        margins = min(style.max_label_margin, duration / 5) * rng.random(2)
        time = turn.start + (margins[0] if turn.start else 0)
        time_limit = turn.end - margins[1]
        speech_end = turn.start
        while time_limit - time >= MIN_CLIP_DURATION:
            start, end = speaker.phrases[phrase_index].tolist()
            leading, trailing = _sample_context(rng, speaker, phrase_index)
            phrase_index = (phrase_index + 1) % len(speaker.phrases)
            available = int((time_limit - time) * rate)
            if end - start > available:
                if rng.random() < (0.8 if time == 0 else 0.2):  # starts within the phrase
                    start += int(rng.integers(end - start - available + 1))
                    leading = 0
                end = start + available
                trailing = 0
            clip_gain_db = gain_db + rng.normal(0, style.gain_deviation_db / 2)
            offset = round(time * rate)
            clips.append(Clip(offset, start, end, leading, trailing, clip_gain_db, shelf_db))
            speech_end = time + (end - start) / rate
            hesitates = rng.random() < style.hesitation_probability
            max_pause = style.max_hesitation if hesitates else style.max_pause
            time = speech_end + rng.uniform(0.02, max_pause)
        if speech_end > turn.start:
            turns.append(Turn(turn.start, speech_end + margins[1], speaker.name))
    return SpeakerTrack(speaker, speed_numerator, clips, turns)


def _sample_vocal_effort(
    rng: np.random.Generator, style: SpeakingStyle, is_backchannel: bool
) -> tuple[float, float]:
    """Sample a turn's gain and low shelf, in dB."""
    mean_db = style.backchannel_gain_db if is_backchannel else 0
    gain_db = rng.normal(mean_db, style.gain_deviation_db)
    if not style.effort_deviation_db:
        return gain_db, 0.0
    if is_backchannel and rng.random() < style.hum_probability:
        return gain_db, HUM_SHELF_DB
    return gain_db, rng.normal(-gain_db / 3, style.effort_deviation_db)


def _sample_context(
    rng: np.random.Generator, speaker: SourceSpeaker, phrase_index: int
) -> tuple[int, int]:
    """Sample how many samples to keep before and after a phrase: at most half of each pause."""
    phrases = speaker.phrases
    start, end = phrases[phrase_index].tolist()
    previous_end = phrases[phrase_index - 1, 1] if phrase_index else 0
    is_last = phrase_index + 1 == len(phrases)
    next_start = len(speaker.samples) if is_last else phrases[phrase_index + 1, 0]
    leading = min((start - previous_end) // 2, MAX_CONTEXT_LENGTH * rng.random())
    trailing = min((next_start - end) // 2, MAX_CONTEXT_LENGTH * rng.random())
    return int(leading), int(trailing)
