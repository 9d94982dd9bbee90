"""Augment the chunks of labelled recordings."""

from dataclasses import dataclass

import numpy as np

from pyannote_birelnet.annotations.turns import Turn, crop_turns, list_speakers
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.data.recording import Chunk, ChunkSource
from pyannote_birelnet.simulation.acoustics import (
    SPEED_DENOMINATOR,
    apply_equalizer,
    apply_fade,
    change_speed,
    db_to_gain,
    sample_gains,
)

MAX_SPEED_OFFSET = 6  # in units of 1 / SPEED_DENOMINATOR
CONCATENATION_PROBABILITY = 0.3
OVERLAY_PROBABILITY = 0.15
FADE_LENGTH = 160  # samples
MAX_SPEAKERS = 4  # in a chunk that combines two


@dataclass(frozen=True)
class AugmentedSource:
    """Changes the speed, equalization and gain of chunks, and combines some with another."""

    source: ChunkSource
    probability: float

    def sample_chunk(self, rng: np.random.Generator, duration: float) -> Chunk:
        if rng.random() >= self.probability:
            return self.source.sample_chunk(rng, duration)
        speed_offset = int(rng.integers(-MAX_SPEED_OFFSET, MAX_SPEED_OFFSET + 1))
        chunk = self._sample_perturbed(rng, duration, speed_offset)
        value = rng.random()
        if value >= CONCATENATION_PROBABILITY + OVERLAY_PROBABILITY:
            return chunk
        # At a speed that differs by 12% or more, the same person counts as another speaker.
        difference = int(rng.integers(MAX_SPEED_OFFSET, 2 * MAX_SPEED_OFFSET))
        other_offset = speed_offset + (-difference if speed_offset > 0 else difference)
        other = self._sample_perturbed(rng, duration, other_offset)
        start = rng.uniform(0.2, 0.8) * duration
        if value < CONCATENATION_PROBABILITY:
            split_sample = round(start * SAMPLE_RATE)
            waveform = np.zeros_like(chunk.waveform)
            waveform[:split_sample] = chunk.waveform[:split_sample]
            apply_fade(waveform[:split_sample], 0, FADE_LENGTH)
            head = Chunk(waveform, crop_turns(chunk.turns, 0, start))
            combined = _overlay(head, other, start, duration)
        else:
            combined = _overlay(chunk, other, start, min(duration, start + rng.uniform(0.5, 5)))
        return combined if len(list_speakers(combined.turns)) <= MAX_SPEAKERS else chunk

    def _sample_perturbed(
        self, rng: np.random.Generator, duration: float, speed_offset: int
    ) -> Chunk:
        speed = 1 + speed_offset / SPEED_DENOMINATOR
        chunk = self.source.sample_chunk(rng, 1.25 * duration * speed)
        shift = rng.uniform(0, 0.24) * duration
        waveform = change_speed(chunk.waveform, speed)[round(shift * SAMPLE_RATE) :]
        waveform = waveform[: round(duration * SAMPLE_RATE)]
        gains = sample_gains(rng, 2, rng.normal(0, 3)) * db_to_gain(rng.normal(0, 4))
        turns = [Turn(start / speed, end / speed, speaker) for start, end, speaker in chunk.turns]
        return Chunk(apply_equalizer(waveform, gains), crop_turns(turns, shift, shift + duration))


def _overlay(chunk: Chunk, other: Chunk, start: float, end: float) -> Chunk:
    """Add the part of `other` from `start` to `end` seconds to a copy of `chunk`."""
    span = slice(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
    waveform = chunk.waveform.copy()
    waveform[span] += apply_fade(other.waveform[span], FADE_LENGTH, FADE_LENGTH)
    turns = [
        Turn(start + turn.start, start + turn.end, f"other {turn.speaker}")
        for turn in crop_turns(other.turns, start, end)
    ]
    return Chunk(waveform, chunk.turns + turns)
