from itertools import pairwise

import numpy as np
import pytest

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.transcripts.packing import (
    WINDOW_SIZE,
    Span,
    Window,
    find_speech_spans,
    pack_spans,
)

NOISE = np.random.default_rng(0).standard_normal(120 * SAMPLE_RATE, np.float32)


def make_spans(*intervals):
    return [Span(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)) for start, end in intervals]


def test_spans_end_at_speaker_changes_and_leave_out_pauses():
    turns = [Turn(0, 2, "A"), Turn(1, 1.5, "B"), Turn(2.2, 4, "B"), Turn(119, 121, "A")]
    assert find_speech_spans(NOISE, turns) == make_spans((0, 2.1), (2.1, 4.3), (118.7, 120))


def test_a_long_turn_is_cut_at_its_quietest_frame():
    waveform = NOISE.copy()
    waveform[24 * SAMPLE_RATE : round(24.3 * SAMPLE_RATE)] = 0
    first, _ = find_speech_spans(waveform, [Turn(0, 40, "A")])
    assert 24 < first.stop / SAMPLE_RATE < 24.3


@pytest.mark.parametrize("seed", range(10))
def test_windows_hold_each_sample_of_speech_once(seed):
    rng = np.random.default_rng(seed)
    turns = [
        Turn(start, start + rng.exponential(1 + 2 * seed), str(rng.integers(3)))
        for start in rng.uniform(0, 120, 15)
    ]
    windows = pack_spans(find_speech_spans(NOISE, turns))
    assert all(0 < window.size <= WINDOW_SIZE for window in windows)
    spans = [span for window in windows for half in window.split(NOISE) for span in half.spans]
    assert all(previous.stop <= span.start < span.stop for previous, span in pairwise(spans))
    is_covered = np.zeros(len(NOISE), bool)
    for start, stop in spans:
        is_covered[start:stop] = True
    assert all(is_covered[a:b].all() for a, b in make_spans(*(turn[:2] for turn in turns)))


def test_short_turns_share_windows_of_equal_size():
    windows = pack_spans(make_spans(*((3 * index, 3 * index + 2) for index in range(16))))
    assert [window.size / SAMPLE_RATE for window in windows] == [16, 16]


def test_a_word_across_a_removed_pause_stays_in_one_span():
    window = Window(make_spans((10, 12), (50, 53)))
    assert window.to_recording_times(0.5, 1.0) == (10.5, 11.0)
    assert window.to_recording_times(1.9, 2.5) == (50.0, 50.5)
