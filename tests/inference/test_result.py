import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array

from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.result import ClusteringResult


def make_result(scores, min_speakers=0, **changes):
    """Speakers are active in the 40 ms frames where their score is nonzero."""
    layout = ChunkLayout(640 * len(scores), 160000, 16000, 0.04, 0.04)
    hyperparameters = get_defaults(System.POWERSET) | changes
    speaker_count = (scores > 0).sum(1)
    centroids = np.eye(scores.shape[1])
    return ClusteringResult(
        layout,
        speaker_count,
        csr_array(scores),
        centroids,
        hyperparameters,
        lambda cluster: scores[:, cluster],
        min_speakers,
    )


def make_scores(*turns):
    scores = np.zeros((250, 3))
    for start, end, speaker, score in turns:
        scores[round(start * 25) : round(end * 25), speaker] = score
    return scores


def make_random_scores(seed):
    rng = np.random.default_rng(seed)
    is_active = gaussian_filter1d(rng.normal(size=(1500, 4)), 5, axis=0) > 0.05
    return is_active * rng.uniform(0.1, 1, is_active.shape)


def compute_speech_regions(turns):
    return [turn[:2] for turn in merge_turns(turn._replace(speaker="") for turn in turns)]


SCORES = make_scores((0, 2, 0, 0.9), (2.4, 4, 0, 0.9), (5, 5.2, 1, 0.9), (8, 10, 0, 0.9))


def test_positive_padding_joins_turns_and_stays_within_the_recording():
    turns = make_result(SCORES, padding=0.17).get_cluster_turns()
    assert turns == [(0, 4.17, 0), (4.83, 5.37, 1), (7.83, 10, 0)]


def test_negative_padding_shortens_and_removes_turns():
    turns = make_result(SCORES, padding=-0.11).get_cluster_turns()
    assert turns == [(0.11, 1.89, 0), (2.51, 3.89, 0), (8.11, 9.89, 0)]


def test_min_duration_on_removes_shorter_turns_after_padding():
    def count_turns(**changes):
        return len(make_result(SCORES, **changes).get_turns())

    assert count_turns(min_duration_on=0.2) == 4
    assert count_turns(min_duration_on=0.21) == 3
    assert count_turns(min_duration_on=0.21, padding=0.01) == 4


@pytest.mark.parametrize("changes", [{"min_duration_on": 1}, {"padding": -0.2}, {"padding": -1e9}])
def test_requested_speakers_survive_postprocessing(changes):
    result = make_result(SCORES, min_speakers=2, **changes)
    for exclusive in (False, True):
        assert {turn.cluster for turn in result.get_cluster_turns(exclusive)} == {0, 1}


def test_no_turns_remain_valid_output():
    result = make_result(SCORES, padding=-5)
    assert result.get_turns() == result.get_turns(exclusive=True) == []
    assert not result.get_activity().any()


@pytest.mark.parametrize("padding", [-0.07, 0.013, 0.3])
def test_padding_equals_a_reference_on_times(padding):
    scores = make_random_scores(0)
    padded = [
        Turn(max(0, round(start - padding, 6)), min(60, round(end + padding, 6)), speaker)
        for start, end, speaker in make_result(scores).get_turns()
    ]
    merged = merge_turns((turn for turn in padded if turn.end > turn.start), gap=0.1195)
    expected = [turn for turn in merged if turn.end - turn.start > 0.1195]
    assert make_result(scores, padding=padding).get_turns() == expected


def test_alternating_scores_in_an_overlap_give_one_speaker_change():
    scores = make_scores((1, 5, 0, 0.8), (3, 8, 1, 0.7))
    scores[75:125:2, 1] = 0.9
    first, second = make_result(scores).get_cluster_turns(exclusive=True)
    assert (first.start, first.cluster, second.end, second.cluster) == (1, 0, 8, 1)
    assert 3 <= first.end == second.start <= 5


def test_a_short_exclusive_turn_is_lengthened_within_its_own_turn():
    scores = make_scores((1, 3, 0, 0.9), (2, 4, 1, 0.5), (3.04, 6, 2, 0.9))
    turns = make_result(scores).get_cluster_turns(exclusive=True)
    assert turns == [(1, 2.92, 0), (2.92, 3.04, 1), (3.04, 6, 2)]


@pytest.mark.parametrize("padding", [0, 0.05, -0.03])
@pytest.mark.parametrize("seed", range(5))
def test_exclusive_turns_partition_the_speech_without_flicker(seed, padding):
    result = make_result(make_random_scores(seed), padding=padding)
    turns = result.get_turns()
    exclusive = result.get_turns(exclusive=True)
    starts, ends = np.array([turn[:2] for turn in exclusive]).T
    assert (starts[1:] >= ends[:-1]).all()
    assert (ends - starts).min() > 0.1
    assert compute_speech_regions(exclusive) == compute_speech_regions(turns)
    assert merge_turns(exclusive) == exclusive

    def sum_durations(turns):
        return sum(turn.end - turn.start for turn in turns)

    outside_duration = sum_durations(merge_turns(turns + exclusive)) - sum_durations(turns)
    assert outside_duration < 0.01 * sum_durations(exclusive)


def test_confidence_is_the_mean_over_a_turns_frames():
    result = make_result(make_scores((1, 2, 0, 0.9), (2, 4, 0, 0.6), (5, 6, 1, 0.3)))
    assert result.compute_confidence(result.get_cluster_turns()) == pytest.approx([0.7, 0.3])
