"""Loudness normalization: one robust gain for a recording, and a limiter for louder sounds."""

import numpy as np
from scipy import ndimage, signal

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import Waveform, iterate_blocks

TARGET_RMS = 0.1  # of the loudest frames
LOUDEST_RATIO = 0.05
MAX_GAIN = 1e4  # 80 dB, so that rounding noise in a silent file stays quiet
FRAME_SIZE = SAMPLE_RATE // 50  # samples
SMOOTHING_WINDOW = 5  # frames; their median ignores clicks and corrupt samples
MODULATION_WINDOW = 15  # frames: about one syllable
MIN_MODULATION = 10 ** (6 / 10)  # a power ratio; tones and stationary noise stay below it
OUTLIER_RATIO = 10 ** (20 / 10)  # a power ratio above the median of the loudest frames
NOISE_FLOOR_QUANTILE = 0.2
SILENCE_POWER = 1e-14  # and below: digital silence
LIMITER_RMS = 4 * TARGET_RMS  # louder sounds are attenuated to it
LIMITER_WINDOW = 7  # frames
MAX_AMPLITUDE = 4.0
# Rumble and thumps do not count: in far-field audio they are louder than speech.
HIGH_PASS = signal.butter(2, 250, "highpass", fs=SAMPLE_RATE, output="sos").astype(np.float32)


def compute_frame_power(waveform: np.ndarray, frame_size: int) -> np.ndarray:
    """Return the variance of each whole frame of `frame_size` samples."""
    frames = waveform[: len(waveform) // frame_size * frame_size].reshape(-1, frame_size)
    mean_squares = np.einsum("ij,ij->i", frames, frames) / frame_size
    return np.maximum(mean_squares - frames.mean(1) ** 2, 0)


def estimate_speech_rms(power: np.ndarray) -> float:
    """Return the RMS of the loudest frames, without tones, outliers and digital silence."""
    power = power[power > SILENCE_POWER]
    if not len(power):
        return 0.0
    maxima = ndimage.maximum_filter1d(power, MODULATION_WINDOW)
    is_steady = maxima < MIN_MODULATION * ndimage.minimum_filter1d(power, MODULATION_WINDOW)
    steady_power = ndimage.maximum_filter1d(power * is_steady, MODULATION_WINDOW + SMOOTHING_WINDOW)
    noise_floor = np.quantile(power, NOISE_FLOOR_QUANTILE)
    power = np.where(power < MIN_MODULATION * steady_power, np.minimum(power, noise_floor), power)
    loudest = np.sort(power)[-max(1, int(LOUDEST_RATIO * len(power))) :]
    return float(np.sqrt(loudest.clip(max=OUTLIER_RATIO * np.median(loudest)).mean()))


class NormalizedWaveform:
    """A view of a waveform without its DC offset, at the loudness that the networks expect."""

    def __init__(self, waveform: Waveform) -> None:
        frame_size = min(len(waveform), FRAME_SIZE)
        powers = []
        means = []
        for block in iterate_blocks(waveform):
            means.append(
                block[: len(block) // frame_size * frame_size].reshape(-1, frame_size).mean(1)
            )
            powers.append(
                compute_frame_power(signal.sosfilt(HIGH_PASS, block - block[0]), frame_size)
            )
        power = ndimage.median_filter(np.concatenate(powers), SMOOTHING_WINDOW)
        self.waveform = waveform
        self.offset = np.float32(np.median(np.concatenate(means)))
        self.gain = np.float32(TARGET_RMS / max(estimate_speech_rms(power), TARGET_RMS / MAX_GAIN))
        peak_rms = self.gain * np.sqrt(ndimage.maximum_filter1d(power, LIMITER_WINDOW))
        self.limiter_gains = LIMITER_RMS / np.maximum(peak_rms, LIMITER_RMS)

    def __len__(self) -> int:
        return len(self.waveform)

    def __getitem__(self, span: slice, /) -> np.ndarray:
        samples = (self.waveform[span] - self.offset) * self.gain
        start, end, _ = span.indices(len(self))
        first_frame = max(0, min(start // FRAME_SIZE, len(self.limiter_gains)) - 1)
        gains = self.limiter_gains[first_frame : end // FRAME_SIZE + 2]
        if gains.min(initial=1) < 1:
            centres = (first_frame + np.arange(len(gains)) + 0.5) * FRAME_SIZE
            samples *= np.interp(np.arange(start, end), centres, gains)
        return samples.clip(-MAX_AMPLITUDE, MAX_AMPLITUDE, out=samples)


def normalize_loudness(waveform: np.ndarray) -> np.ndarray:
    """Return the samples of `NormalizedWaveform(waveform)`."""
    return np.concatenate(list(iterate_blocks(NormalizedWaveform(waveform))))
