"""Suppress bleed: the speech of one party that another party's channel also picks up.

The bleed in a channel is predicted from the power envelopes of the other channels and a coupling
matrix that is estimated from the recording, so the channels may have different gains. Frames that
do not exceed the prediction are muted. Overlapped speech exceeds it in both channels, and is kept.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, signal

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import Waveform, iterate_blocks

FRAME_LENGTH = SAMPLE_RATE // 50  # samples, or 20 ms
SPEECH_BAND = signal.butter(2, [200, 3800], "bandpass", fs=SAMPLE_RATE, output="sos")
# The values below follow from room acoustics and speech rates; benchmarks/channels.py checks them.
MAX_DELAY_FRAMES = 3  # between a source and its bleed, in either direction
ENVELOPE_DECAY = 10 ** (-2 / 10)  # per frame: 100 dB/s, a reverberation time of 0.6 s
PEAK_PERCENTILE = 99.5
ACTIVE_RANGE = 10 ** (-15 / 10)  # frames within 15 dB of a channel's peak estimate its coupling
COUPLING_PERCENTILE = 25  # below the median, because overlapped speech raises the power ratio
MARGIN = 10 ** (9 / 10)  # by which a channel's own speech exceeds the predicted bleed
MAX_ROUND_TRIP_COUPLING = 10 ** (-12 / 10)  # above this, two channels carry the same sources
MIN_RUN_FRAMES = 3  # a shorter unmuted run is an estimation error
HANGOVER_FRAMES = 3  # unmuted on each side of a run


class GatedWaveform:
    """A view of a waveform in which some frames are muted, with linear fades."""

    def __init__(self, waveform: Waveform, is_unmuted: np.ndarray) -> None:
        self.waveform = waveform
        self.is_unmuted = is_unmuted  # (num_frames,) bool

    def __len__(self) -> int:
        return len(self.waveform)

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        first_frame = max(0, start // FRAME_LENGTH - 1)
        gains = self.is_unmuted[first_frame : stop // FRAME_LENGTH + 2]
        centers = (first_frame + np.arange(len(gains)) + 0.5) * FRAME_LENGTH
        sample_gains = np.interp(np.arange(start, stop), centers, gains).astype(np.float32)
        return self.waveform[start:stop] * sample_gains


def suppress_bleed(waveforms: Sequence[Waveform]) -> list[GatedWaveform]:
    """Mute the frames of each time-aligned waveform that hold only the other waveforms' sources."""
    frame_count = max(map(len, waveforms)) // FRAME_LENGTH + 1
    powers = np.stack([_compute_band_power(waveform, frame_count) for waveform in waveforms])
    envelopes = ndimage.maximum_filter1d(powers, 2 * MAX_DELAY_FRAMES + 1, axis=1)
    envelopes = np.maximum(
        envelopes, signal.lfilter([1 - ENVELOPE_DECAY], [1, -ENVELOPE_DECAY], envelopes)
    )
    is_unmuted = powers > MARGIN * (estimate_coupling(powers) @ envelopes)
    is_unmuted = ndimage.binary_opening(is_unmuted, np.ones((1, MIN_RUN_FRAMES)))
    is_unmuted = ndimage.binary_dilation(is_unmuted, np.ones((1, 2 * HANGOVER_FRAMES + 1)))
    return list(map(GatedWaveform, waveforms, is_unmuted))


def estimate_coupling(powers: np.ndarray) -> np.ndarray:
    """Estimate (target, source) power gains from (num_channels, num_frames) powers."""
    smoothed = ndimage.maximum_filter1d(powers, 2 * MAX_DELAY_FRAMES + 1, axis=1)
    peaks = np.percentile(smoothed, PEAK_PERCENTILE, axis=1)
    coupling = np.zeros((len(powers), len(powers)))
    for source, peak in enumerate(peaks):
        is_active = smoothed[source] > ACTIVE_RANGE * peak
        if is_active.any():
            ratios = smoothed[:, is_active] / smoothed[source, is_active]
            coupling[:, source] = np.percentile(ratios, COUPLING_PERCENTILE, axis=1)
    # Of two channels with the same sources, the louder is the original. This zeroes the diagonal.
    rank = np.argsort(np.argsort(-peaks, kind="stable"))
    is_duplicate = coupling * coupling.T > MAX_ROUND_TRIP_COUPLING
    coupling[is_duplicate & (rank[:, None] <= rank)] = 0
    return coupling


def _compute_band_power(waveform: Waveform, frame_count: int) -> np.ndarray:
    """Return the (frame_count,) mean power in the speech band, which is zero past the end."""
    powers = []
    for block in iterate_blocks(waveform):
        filtered = signal.sosfilt(SPEECH_BAND, block - block[0])
        frames = np.pad(filtered, (0, -len(block) % FRAME_LENGTH)).reshape(-1, FRAME_LENGTH)
        powers.append(np.square(frames).mean(1))
    power = np.concatenate(powers)
    return np.pad(power, (0, frame_count - len(power)))
