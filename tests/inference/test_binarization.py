import re

import numpy as np
import pytest
from scipy.sparse import csr_array

from pyannote_birelnet.inference.binarization import select_top_speakers


@pytest.mark.parametrize("seed", range(5))
def test_selection_and_run_filters_equal_reference_loops(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random((200, 3)) * (rng.random((200, 3)) < 0.7)
    speaker_count = rng.integers(3, size=200)
    runs = select_top_speakers(csr_array(scores), speaker_count)
    selected = runs.to_matrix(scores.shape).toarray().astype(int)
    filtered = runs.fill_gaps(3).remove_short(2).to_matrix(scores.shape).toarray().astype(int)
    for row, count, active in zip(scores, speaker_count, selected, strict=True):
        assert set(np.flatnonzero(active)) == {k for k in np.argsort(-row)[:count] if row[k] > 0}
    for before, after in zip(selected.T, filtered.T, strict=True):
        text = re.sub("(?<=1)0{1,2}(?=1)", lambda gap: "1" * len(gap[0]), "".join(map(str, before)))
        assert re.sub("(?<!1)1(?!1)", "0", text) == "".join(map(str, after))
