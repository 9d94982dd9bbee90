"""Loud non-speech does not change the loudness of the speech."""

import numpy as np
import pytest

from pyannote_birelnet.audio.loudness import LIMITER_RMS, NormalizedWaveform, normalize_loudness


def make_ring(duration):
    times = np.arange(duration * 16000) / 16000
    tones = np.sin(2 * np.pi * 400 * times) + np.sin(2 * np.pi * 450 * times)
    return (0.4 * tones * (times % 3 < 1.5)).astype(np.float32)


@pytest.mark.parametrize("prefix", [make_ring(30), np.zeros(10**6), np.pad([32768.0], 999)])
def test_rings_silence_and_corrupt_samples_keep_the_gain(waveform, prefix):
    quiet = waveform / 50
    expected = normalize_loudness(quiet)
    actual = normalize_loudness(np.concatenate([prefix, quiet], dtype=np.float32))
    assert actual[-400000:].std() / expected[-400000:].std() == pytest.approx(1, abs=0.25)
    assert actual[: len(prefix)].std() < LIMITER_RMS


@pytest.mark.parametrize("seed", range(4))
def test_slices_equal_the_whole(waveform, seed):
    samples = np.concatenate([waveform[:200000] / 50, make_ring(5)])
    start, end = sorted(np.random.default_rng(seed).integers(150000, 300000, 2))
    expected = normalize_loudness(samples)[start:end]
    np.testing.assert_allclose(NormalizedWaveform(samples)[start:end], expected, atol=1e-6)


@pytest.mark.parametrize("sample_count", [1, 319, 16000])
def test_a_constant_signal_becomes_silence(sample_count):
    assert not normalize_loudness(np.full(sample_count, 0.25, np.float32)).any()
