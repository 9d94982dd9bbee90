"""The same recording gives the same speech, however it is stored and whatever interrupts it."""

import numpy as np
import pytest
from helpers import compute_der
from scipy.signal import resample_poly

from pyannote_birelnet.annotations.turns import crop_turns, list_speakers


def make_tone(sample_count, *frequencies):
    times = np.arange(sample_count) / 16000
    return sum(0.4 * np.sin(2 * np.pi * frequency * times) for frequency in frequencies)


def assert_same_speech(expected, actual):
    speech = ([turn._replace(speaker="") for turn in turns] for turns in (expected, actual))
    assert compute_der(*speech) < 5


def corrupt_one_sample(waveform):
    return np.where(np.arange(len(waveform)) == 200000, 32768, waveform)


CHANGES = {
    "quiet": lambda x: x / 1000,
    "offset": lambda x: x + 0.2,
    "corrupt sample": corrupt_one_sample,
    "8 bits": lambda x: np.round(127 * x / np.abs(x).max()) / 127,
    "resampled": lambda x: resample_poly(resample_poly(x, 441, 160), 160, 441),
    "ring": lambda x: x / 50 + np.pad(make_tone(64000, 440, 480), (0, len(x) - 64000)),
    "beep": lambda x: x + np.pad(make_tone(24000, 1000), (48000, len(x) - 72000)),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_signal_keeps_its_turns(pipeline, waveform, output, name):
    turns = pipeline(CHANGES[name](waveform).astype(np.float32)).turns()
    assert_same_speech(output.turns(), turns)
    assert len(list_speakers(turns)) == 2
    # The speakers of the brief greetings before 11 s change under any small perturbation.
    assert compute_der(*(crop_turns(x, 11, 30) for x in (output.turns(), turns))) < 5


def test_clipping_keeps_the_speech_regions(pipeline, waveform, output):
    turns = pipeline(np.clip(3 * waveform / np.abs(waveform).max(), -1, 1)).turns()
    assert_same_speech(output.turns(), turns)
