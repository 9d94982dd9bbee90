import numpy as np
import pytest

from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.clustering import spectral


@pytest.mark.parametrize("num_speakers", [1, 2, 5])
@pytest.mark.parametrize("max_embeddings", [1500, 80])
def test_spectral_clustering_finds_the_speakers(monkeypatch, num_speakers, max_embeddings):
    monkeypatch.setattr(spectral, "MAX_EMBEDDINGS", max_embeddings)
    rng = np.random.default_rng(num_speakers)
    expected = rng.integers(num_speakers, size=200)
    embeddings = rng.normal(size=(num_speakers, 32))[expected] + rng.normal(0, 0.5, (200, 32))
    labels = spectral.cluster_spectral(embeddings, 0.15)
    assert len(set(zip(expected, labels, strict=True))) == len(set(labels)) == num_speakers
    assert len(set(spectral.cluster_spectral(embeddings, 0.15, SpeakerBounds(3, 3)))) == 3
