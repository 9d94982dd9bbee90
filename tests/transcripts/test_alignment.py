import numpy as np
import pytest
from scipy.ndimage import median_filter
from scipy.stats import zscore

from pyannote_birelnet.transcripts.alignment import compute_alignment_costs, find_token_starts


def find_token_starts_naively(costs):
    paths = {(-1, -1): (0.0, [])}  # cell to (total cost, first frame of each token)
    for token, frame in np.ndindex(costs.shape):
        predecessors = [(token - 1, frame - 1), (token - 1, frame), (token, frame - 1)]
        total, starts = min(paths[cell] for cell in predecessors if cell in paths)
        starts = starts if len(starts) > token else [*starts, frame]
        paths[token, frame] = (total + costs[token, frame], starts)
    return starts


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (12, 5), (7, 40), (30, 100)])
def test_token_starts_match_naive_dynamic_time_warping(shape):
    costs = np.random.default_rng(0).normal(size=shape)
    assert find_token_starts(costs).tolist() == find_token_starts_naively(costs)


def test_costs_match_a_median_filter_along_the_frames():
    attention = np.random.default_rng(0).random((3, 5, 20))
    expected = -median_filter(zscore(attention, axis=1), (1, 1, 7), mode="mirror").mean(0)
    np.testing.assert_allclose(compute_alignment_costs(attention), expected, atol=1e-6)
