import numpy as np
import pytest

from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.excerpts import extract_excerpts
from pyannote_birelnet.inference.segmentation import Segmentation


@pytest.mark.parametrize("num_samples", [30000, 160000, 415003])
def test_excerpts_have_the_activity_of_their_frames(num_samples):
    layout = ChunkLayout(num_samples, 160000, 40000, 0.04, 0.04)
    activity = np.random.default_rng(0).random((2000, 2)) < 0.5
    activity[layout.num_frames :] = False
    active = np.stack([activity[start : start + 250] for start in layout.start_frames])
    excerpts = extract_excerpts(Segmentation(layout, active, active.astype(np.float16)), 3)
    starts = excerpts.layout.start_frames
    assert starts[-1] + 75 >= layout.num_frames
    assert np.array_equal(excerpts.active, [activity[start : start + 75] for start in starts])
