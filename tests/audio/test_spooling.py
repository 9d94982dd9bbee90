import numpy as np
import pytest

from pyannote_birelnet.audio import spooling


@pytest.mark.parametrize("memory_limit", [1000, 2**20])
def test_slices_equal_those_of_an_array(monkeypatch, memory_limit):
    monkeypatch.setattr(spooling, "IN_MEMORY", memory_limit)
    monkeypatch.setattr(spooling, "BLOCK_SIZE", 1024)
    rng = np.random.default_rng(0)
    samples = rng.normal(size=5000).astype(np.float32)
    waveform = spooling.SpooledWaveform(np.split(samples, [0, 7, 3000]))
    assert len(waveform) == len(samples)
    for start, stop in rng.integers(-6000, 6000, (50, 2)):
        np.testing.assert_array_equal(waveform[start:stop], samples[start:stop])
    np.testing.assert_array_equal(np.concatenate(list(spooling.iterate_blocks(waveform))), samples)
