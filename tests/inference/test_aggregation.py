import numpy as np
from pyannote.audio import Inference
from pyannote.core import SlidingWindow

from pyannote_birelnet.inference.aggregation import FrameAggregator, one_hot
from pyannote_birelnet.inference.binarization import estimate_speaker_count
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.segmentation import Segmentation


def test_aggregation_equals_pyannotes():
    rng = np.random.default_rng(0)
    layout = ChunkLayout(160000 + 6 * 32000, 160000, 32000, 0.04, 0.04)
    probability = rng.uniform(0.05, 1, (7, 250, 3)).astype(np.float16)
    labels = rng.integers(4, size=(7, 3))
    clustered = layout.wrap_chunks(probability.astype(np.float32) @ np.eye(4)[labels])
    expected = Inference.aggregate(clustered, SlidingWindow(0.04, 0.04), hamming=True).data[:550]
    segmentation = Segmentation(layout, probability > 0.5, probability)
    aggregator = FrameAggregator.from_segmentation(segmentation)
    scores = aggregator.build_matrix(probability) @ one_hot(labels.ravel(), 4)
    np.testing.assert_allclose(scores.toarray(), expected, atol=1e-5)
    expected_count = aggregator.average(probability.sum(2, np.float32))
    np.testing.assert_allclose(expected_count, expected.sum(1), atol=1e-5)
    assert np.array_equal(estimate_speaker_count(expected_count), np.rint(expected_count))
