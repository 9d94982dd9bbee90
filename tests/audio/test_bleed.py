import numpy as np
import pytest

from pyannote_birelnet.audio.bleed import FRAME_LENGTH, GatedWaveform, suppress_bleed


def create_sources(*spans):
    """Return (len(spans), samples): 10 s each, with noise during its (start, end) in seconds."""
    sources = np.random.default_rng(0).normal(size=(len(spans), 160000)).astype(np.float32)
    for source, (start, end) in zip(sources, spans, strict=True):
        source[: start * 16000] = 0
        source[end * 16000 :] = 0
    return sources


def list_unmuted_seconds(channels):
    gated = suppress_bleed(list(channels))
    return [np.flatnonzero(waveform[:][8000::16000]).tolist() for waveform in gated]


@pytest.mark.parametrize("gain", [1, 0.03])
def test_bleed_is_muted_and_overlap_is_kept_at_any_channel_gain(gain):
    sources = create_sources((0, 5), (4, 9))
    channels = (sources + 0.1 * np.roll(sources[::-1], 300, axis=1)) * [[1], [gain]]
    assert list_unmuted_seconds(channels) == [[0, 1, 2, 3, 4], [4, 5, 6, 7, 8]]


@pytest.mark.parametrize(("gain", "expected"), [(1, 0), (-1, 0), (0.1, 0), (10, 1), (0, 0)])
def test_a_source_in_two_channels_is_kept_once(gain, expected):
    (source,) = create_sources((2, 4))
    unmuted = list_unmuted_seconds([source, gain * source])
    assert unmuted[expected] == [2, 3]
    assert unmuted[1 - expected] == []


def test_a_mix_is_muted_in_favor_of_its_sources():
    sources = create_sources((0, 3), (5, 9))
    assert list_unmuted_seconds([sources.sum(0), *sources]) == [[], [0, 1, 2], [5, 6, 7, 8]]


def test_slices_equal_the_whole_gated_waveform():
    rng = np.random.default_rng(0)
    gated = GatedWaveform(np.ones(20 * FRAME_LENGTH + 7, np.float32), rng.random(21) < 0.5)
    for start, stop in np.sort(rng.integers(len(gated) + 500, size=(50, 2))):
        assert np.array_equal(gated[start:stop], gated[:][start:stop])
