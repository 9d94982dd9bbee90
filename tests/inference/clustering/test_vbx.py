from dataclasses import replace

import numpy as np
import pytest
from pyannote.audio.utils import vbx as pyannote_vbx
from scipy.cluster.hierarchy import fcluster, linkage

from pyannote_birelnet.inference.clustering import l2_normalize
from pyannote_birelnet.inference.clustering.vbx import cluster_vbx


def run_pyannote_vbx(training, labels, fa, fb):
    features = training.plda(training.embeddings)
    return pyannote_vbx.cluster_vbx(labels, features, training.plda.phi, fa, fb)


@pytest.mark.parametrize("seed", range(6))
def test_linkage_and_vbx_equal_pyannotes(make_outputs, seed):
    rng = np.random.default_rng(seed)
    training = make_outputs(5, 80, seed, noise=1.0).select_training_embeddings(1)
    threshold, fa, fb = rng.uniform([0.6, 0.03, 0.3], [1, 0.4, 5])
    dendrogram = linkage(l2_normalize(training.embeddings), "centroid")
    labels = fcluster(dendrogram, threshold, "distance") - 1
    assert np.array_equal(training.cut_dendrogram(threshold), labels)
    expected, priors = run_pyannote_vbx(training, labels, fa, fb)
    actual = cluster_vbx(training, labels, fa, fb)
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-2)
    assert actual.shape[1] == (priors > 1e-5).sum()


def test_a_tiny_fa_over_fb_keeps_every_initial_cluster_as_pyannote_does(make_outputs):
    training = replace(make_outputs(2, 10, noise=1.0).select_training_embeddings(1), step_ratio=0.1)
    labels = training.cut_dendrogram(0.5)
    _, priors = run_pyannote_vbx(training, labels, 0.02, 100)
    assert cluster_vbx(training, labels, 0.02, 100).shape[1] == labels.max() + 1 > 2
    assert (priors > 1e-7).all()  # pyannote's test for a cluster that remains
