import numpy as np
import pytest

from pyannote_birelnet.inference.interpolation import interpolate_chunk


def make_chunks(*turns):
    """Return three chunks of 100 frames, at lags of 25 and 24, of (start, end, speaker) turns."""
    activity = np.zeros((149, 3), np.float16)
    for start, end, speaker in turns:
        activity[start:end, speaker] = 1
    return [activity[start : start + 100].copy() for start in (0, 25, 49)]


@pytest.mark.parametrize("permutation", [(0, 1, 2), (1, 2, 0), (2, 1, 0)])
def test_agreeing_neighbours_give_the_middle_chunk(permutation):
    previous, expected, following = make_chunks((0, 70, 0), (65, 140, 1), (28, 40, 2))
    actual = interpolate_chunk(previous, following[:, permutation], 25, 24)
    np.testing.assert_array_equal(actual, expected)


def test_neighbours_that_disagree_on_a_speaker_change_are_refused():
    previous, _, _ = make_chunks((0, 149, 0))
    _, _, following = make_chunks((0, 80, 0), (80, 149, 1))
    assert interpolate_chunk(previous, following, 25, 24) is None


def test_speakers_on_both_sides_of_a_pause_are_refused():
    previous, _, following = make_chunks((0, 45, 0), (105, 149, 1))
    assert interpolate_chunk(previous, following, 25, 24) is None
