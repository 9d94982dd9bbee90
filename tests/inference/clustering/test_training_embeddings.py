import numpy as np
import pytest

from pyannote_birelnet.inference.clustering.training_embeddings import RUN_LENGTH, subsample_runs


@pytest.mark.parametrize("seed", range(5))
def test_a_subsample_spans_the_recording_and_gives_each_index_a_neighbour(seed):
    rng = np.random.default_rng(seed)
    max_count = int(rng.integers(20, 3000))
    max_stride = int(rng.integers(1, 11))
    limit = max_stride * max_count
    for count in (2, max_count, limit, limit + 1, *rng.integers(limit, 30 * limit, 5)):
        indices = subsample_runs(count, max_count, max_stride)
        assert min(count, max_count) - RUN_LENGTH < len(indices) <= max_count
        assert (indices[0], indices[-1]) == (0, count - 1)
        gaps = np.diff(indices)
        assert gaps.min() >= 1
        assert np.minimum(gaps[1:], gaps[:-1]).max(initial=0) <= max_stride + 1
