"""The recording channel that all speakers of a conversation share."""

from typing import NamedTuple

import numpy as np

from pyannote_birelnet.simulation.acoustics import (
    FREQUENCIES,
    compute_band_pass_gains,
    compute_low_shelf_gains,
    db_to_gain,
    sample_gains,
)

TELEPHONE_GAINS = (FREQUENCIES < 3950).astype(float)
FLAT_GAINS = np.ones(len(FREQUENCIES))


class Nonlinearities(NamedTuple):
    """Levels are relative to the RMS of speech. 0 turns an effect off."""

    overdrive_limit: float = 0.0
    mu_law_full_scale: float = 0.0
    clipping_limit: float = 0.0
    quantization_step: float = 0.0
    compression_exponent: float = 0.0
    compression_floor: float = 0.0  # a power


class Channel(NamedTuple):
    """Each array has one gain for each of `FREQUENCIES`."""

    noise_gains: np.ndarray  # applied to unit white noise
    input_gains: np.ndarray  # before overdrive and mu-law
    output_gains: np.ndarray  # after them
    nonlinearities: Nonlinearities


def sample_channel(
    rng: np.random.Generator, is_telephone: bool, is_distorted: bool, proximity_probability: float
) -> Channel:
    """Sample a noise floor, a microphone and a transmission line.

    Args:
        proximity_probability: Of the bass boost that a microphone near the mouth has.
    """
    noise_gains = sample_gains(rng, 4, rng.uniform(-45, 5))
    noise_gains *= db_to_gain(rng.uniform(-65, -15)) / np.sqrt(np.square(noise_gains).mean())
    gains = sample_gains(rng, rng.uniform(0, 4), rng.normal(0, 6))
    if rng.random() < proximity_probability:
        gains *= compute_low_shelf_gains(rng.uniform(0, 18), rng.uniform(120, 300))
    if rng.random() < 0.3:
        gains *= compute_band_pass_gains(rng.uniform(20, 200), rng.uniform(5000, 8000))
    effects = _sample_distortion(rng) if is_distorted else {}
    if rng.random() < 0.1:
        effects["overdrive_limit"] = 6 ** rng.uniform(0, 1.2)
    if is_telephone:
        gains *= compute_band_pass_gains(rng.uniform(50, 330), rng.uniform(3300, 3900))
        if rng.random() < 0.5:
            effects["mu_law_full_scale"] = rng.uniform(12, 50)
    output_gains = TELEPHONE_GAINS if is_telephone else FLAT_GAINS
    return Channel(noise_gains, gains, output_gains, Nonlinearities(**effects))


def _sample_distortion(rng: np.random.Generator) -> dict[str, float]:
    """Sample clipping, quantization to few bits, or a broadcaster's dynamic range compression."""
    distortion_type = rng.integers(3)
    if distortion_type == 0:
        return {"clipping_limit": rng.uniform(1, 4)}
    if distortion_type == 1:
        return {"quantization_step": float(db_to_gain(rng.uniform(-30, -10)))}
    return {
        "compression_exponent": rng.uniform(0.15, 0.4),
        "compression_floor": float(db_to_gain(rng.uniform(-50, -20))),
    }
