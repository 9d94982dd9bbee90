import numpy as np
import pytest

from pyannote_birelnet.annotations.turns import (
    Turn,
    compute_activity,
    crop_turns,
    from_annotation,
    merge_turns,
    subtract_regions,
    to_annotation,
)


def test_merge_joins_only_one_speakers_turns():
    turns = [Turn(2, 3, "a"), Turn(0, 2, "a"), Turn(1, 4, "b"), Turn(3.5, 5, "a"), Turn(9, 9, "c")]
    assert merge_turns(turns) == [Turn(0, 3, "a"), Turn(1, 4, "b"), Turn(3.5, 5, "a")]
    assert merge_turns(turns, gap=0.5) == [Turn(0, 5, "a"), Turn(1, 4, "b")]


def test_crop_shifts_turns():
    assert crop_turns([Turn(0, 1, "a"), Turn(0, 9, "b")], 1, 3) == [Turn(0, 2, "b")]


def test_annotation_round_trip_keeps_simultaneous_turns():
    turns = [Turn(0, 1, "a"), Turn(0, 1, "b")]
    assert from_annotation(to_annotation(turns)) == turns


@pytest.mark.parametrize("seed", range(10))
def test_subtraction_equals_mask_arithmetic(seed):
    spans = np.sort(np.random.default_rng(seed).integers(0, 30, (2, 3, 2))).tolist()
    regions, excluded = ([Turn(*span, "") for span in group] for group in spans)
    times = np.arange(30) + 0.5
    expected = compute_activity(regions, times).any(1) & ~compute_activity(excluded, times).any(1)
    assert (compute_activity(subtract_regions(regions, excluded), times).any(1) == expected).all()
