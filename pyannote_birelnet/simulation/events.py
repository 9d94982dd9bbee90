"""Short non-speech sounds: knocks, breaths, tones, rings and beeps. Each has an RMS near 1."""

import numpy as np

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.simulation.acoustics import (
    apply_equalizer,
    apply_fade,
    compute_low_shelf_gains,
    generate_white_noise,
    sample_gains,
)
from pyannote_birelnet.simulation.corpus import SoundCorpus


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sample_burst(rng: np.random.Generator, noise: SoundCorpus | None) -> np.ndarray:
    """Sample a knock, a thump, a breath or a rustle."""
    sample_count = int(SAMPLE_RATE * sample_log_uniform(rng, 0.03, 1.5))
    if noise and rng.random() < 0.5:
        sound = noise.sample_waveform(rng, sample_count)
    else:
        gains = sample_gains(rng, 8, rng.uniform(-40, 10))
        if rng.random() < 0.4:
            gains *= compute_low_shelf_gains(rng.uniform(20, 45), rng.uniform(120, 300))
        sound = apply_equalizer(generate_white_noise(rng, sample_count), gains)
        sound /= sound.std()
    if rng.random() < 0.5:
        return sound * np.exp(np.linspace(0.5, -6, sample_count, dtype=np.float32))
    return apply_fade(sound, sample_count // 3, sample_count // 2) / 2


def sample_tone(rng: np.random.Generator) -> np.ndarray:
    """Sample a beep, a dual tone or a ring: one to three partials, sometimes modulated."""
    sample_count = int(SAMPLE_RATE * sample_log_uniform(rng, 0.08, 3))
    phases = np.arange(sample_count, dtype=np.float32) * np.float32(2 * np.pi / SAMPLE_RATE)
    frequency = sample_log_uniform(rng, 300, 2500)
    ratios = [1.0, rng.uniform(1.03, 1.8), float(rng.integers(2, 4))][: rng.integers(1, 4)]
    sound = np.sum([np.sin(phases * np.float32(frequency * ratio)) for ratio in ratios], axis=0)
    if rng.random() < 0.3:
        sound *= np.sin(phases * np.float32(sample_log_uniform(rng, 2, 30))) > 0
    return apply_fade(sound / sound.std(), 40, 40)
