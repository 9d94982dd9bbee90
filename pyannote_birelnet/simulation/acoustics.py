"""Frequency responses, statistical room responses and waveform operations, in NumPy."""

from functools import cache

import numpy as np
from scipy import fft, signal

from pyannote_birelnet.audio import SAMPLE_RATE

EQUALIZER_TAP_COUNT = 256
FREQUENCIES = fft.rfftfreq(EQUALIZER_TAP_COUNT, 1 / SAMPLE_RATE)  # Hz, of a frequency response
MEL_POSITIONS = np.log1p(FREQUENCIES / 700) / np.log1p(FREQUENCIES[-1] / 700)  # 0 to 1
RIPPLE_POSITIONS = np.linspace(0, 1, 10)  # on the mel scale
SPEECH_BAND = slice(2, 24)  # bins of FREQUENCIES: 125 to 1,440 Hz
EQUALIZER_WINDOW = signal.get_window("hann", EQUALIZER_TAP_COUNT)
SPEED_DENOMINATOR = 50  # speeds are multiples of 1 / SPEED_DENOMINATOR
MAX_RESPONSE_LENGTH = SAMPLE_RATE  # samples of a room impulse response


def db_to_gain(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))


def generate_white_noise(rng: np.random.Generator, sample_count: int) -> np.ndarray:
    return rng.standard_normal(sample_count, np.float32)


def apply_equalizer(waveform: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Apply a zero-phase filter with one gain for each of `FREQUENCIES`."""
    delay = EQUALIZER_TAP_COUNT // 2
    taps = (np.roll(fft.irfft(gains), delay) * EQUALIZER_WINDOW).astype(np.float32)
    return signal.oaconvolve(waveform, taps)[delay : delay + len(waveform)]


def sample_gains(rng: np.random.Generator, ripple_db: float, tilt_db: float) -> np.ndarray:
    """Sample a smooth frequency response that preserves the power of the speech band."""
    ripple = rng.normal(0, ripple_db, len(RIPPLE_POSITIONS))
    decibels = np.interp(MEL_POSITIONS, RIPPLE_POSITIONS, ripple) + tilt_db * MEL_POSITIONS
    gains = 10 ** (decibels / 20)
    return gains / np.sqrt(np.square(gains[SPEECH_BAND]).mean())


def compute_band_pass_gains(low_hz: float, high_hz: float) -> np.ndarray:
    high_pass = 1 + (low_hz / (FREQUENCIES + 1)) ** 6
    low_pass = 1 + (FREQUENCIES / high_hz) ** 60
    return 1 / np.sqrt(high_pass * low_pass)


def compute_low_shelf_gains(gain_db: float, corner_hz: float) -> np.ndarray:
    return 10 ** (gain_db / 20 / (1 + (FREQUENCIES / corner_hz) ** 3))


def sample_room_response(rng: np.random.Generator, rt60: float, drr_db: float) -> np.ndarray:
    """Sample a unit-energy impulse response: direct path, early reflections and diffuse tail.

    Args:
        rt60: The reverberation time, in seconds.
        drr_db: The direct-to-reverberant ratio.
    """
    times = np.arange(int(0.8 * rt60 * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    decay = np.exp(np.float32(-6.9 / rt60) * times)
    low_band = signal.lfilter([0.3], [1, -0.7], generate_white_noise(rng, len(times)))
    high_band = 0.4 * generate_white_noise(rng, len(times)) * np.sqrt(decay)  # decays faster
    response = decay * (low_band.astype(np.float32) + high_band) * np.minimum(times / 0.02, 1)
    reflection_delays = rng.integers(30, 500, 8)
    response[reflection_delays] += rng.normal(0, 0.2, 8) * np.linalg.norm(response)
    response /= np.linalg.norm(response)
    response[0] = db_to_gain(drr_db)
    return response / np.linalg.norm(response)


@cache
def design_speed_filter(speed_numerator: int) -> np.ndarray:
    """Design the anti-aliasing filter for a speed of `speed_numerator / SPEED_DENOMINATOR`."""
    divisor = np.gcd(speed_numerator, SPEED_DENOMINATOR)
    rate = max(speed_numerator, SPEED_DENOMINATOR) // divisor
    return signal.firwin(16 * rate + 1, 1 / rate, window=("kaiser", 5.0)).astype(np.float32)


def change_speed(waveform: np.ndarray, speed: float) -> np.ndarray:
    """Resample a waveform, which scales its tempo, pitch and formants by `speed`."""
    numerator = round(speed * SPEED_DENOMINATOR)
    if numerator == SPEED_DENOMINATOR:
        return waveform
    taps = design_speed_filter(numerator)
    return signal.resample_poly(waveform, SPEED_DENOMINATOR, numerator, window=taps)


def apply_fade(waveform: np.ndarray, fade_in_length: int, fade_out_length: int) -> np.ndarray:
    """Apply linear fades in place. Lengths are in samples."""
    limit = len(waveform) // 2
    for edge, length in ((waveform, fade_in_length), (waveform[::-1], fade_out_length)):
        ramp = np.arange(min(length, limit), dtype=np.float32)
        edge[: len(ramp)] *= ramp / max(len(ramp), 1)
    return waveform


def add_at(track: np.ndarray, sound: np.ndarray, offset: int) -> None:
    """Add `sound` to `track` from sample `offset`, dropping what lies outside the track."""
    start = max(offset, 0)
    end = min(offset + len(sound), len(track))
    if end > start:
        track[start:end] += sound[start - offset : end - offset]
