"""Synthetic network outputs."""

from functools import cache

import numpy as np
import pytest
from helpers import make_random_plda

from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.segmentation import Segmentation
from pyannote_birelnet.inference.vector_clustering import VectorClusteringOutputs


@pytest.fixture
def defaults():
    return get_defaults(System.POWERSET)


@pytest.fixture(scope="session")
def make_outputs():
    """Make outputs in which two of the speakers are active in each 10 s chunk."""
    get_plda = cache(make_random_plda)

    def make(num_speakers, num_chunks, seed=0, step_size=16000, noise=0.3):
        rng = np.random.default_rng(seed)
        speakers = np.stack([rng.permutation(num_speakers)[:2] for _ in range(num_chunks)])
        speakers[:num_speakers, 0] = np.arange(num_speakers)
        speakers[:num_speakers, 1] = np.roll(np.arange(num_speakers), 1)
        active = np.zeros((num_chunks, 250, 3), bool)
        active[:, :120, 0] = True
        active[:, 130:, 1] = True
        embeddings = np.zeros((num_chunks, 3, 64), np.float32)
        means = rng.normal(size=(num_speakers, 64))
        embeddings[:, :2] = means[speakers] + rng.normal(0, noise, (num_chunks, 2, 64))
        num_samples = 160000 + (num_chunks - 1) * step_size
        layout = ChunkLayout(num_samples, 160000, step_size, 0.04, 0.04)
        segmentation = Segmentation(layout, active, active.astype(np.float16))
        return VectorClusteringOutputs(segmentation, segmentation, embeddings, get_plda(64), 2.0)

    return make


@pytest.fixture(scope="session")
def make_alternating_segmentation():
    """Make two speakers alternate every 7 s, with different local indices in each chunk."""

    def make(step_ratio, duration=60):
        layout = ChunkLayout(duration * 16000, 160000, round(step_ratio * 160000), 0.04, 0.04)
        speakers = (layout.start_frames[:, None] + np.arange(250)) // 175 % 2
        active = np.eye(3, dtype=bool)[(speakers + np.arange(layout.num_chunks)[:, None]) % 3]
        return Segmentation(layout, active, active.astype(np.float16))

    return make
