"""The steps of the cluster merge, and its incremental updates against a plain loop."""

from dataclasses import replace

import numpy as np
import pytest

from pyannote_birelnet.inference.clustering import merging
from pyannote_birelnet.inference.clustering.constraints import PairwiseConstraints
from pyannote_birelnet.inference.clustering.training_embeddings import TrainingEmbeddings
from pyannote_birelnet.inference.clustering.vectors import l2_normalize
from pyannote_birelnet.inference.excerpts import extract_excerpts

DISABLED = {"merge_distance": 0, "merge_seconds": 0, "cooccurrence_weight": 0, "min_similarity": 0}


@pytest.fixture
def make_dialogue(make_alternating_segmentation):
    """Make the embeddings of two speakers at a cosine distance of 0.28, and their labels."""

    def make(noise=0.3, seed=0):
        segmentation = make_alternating_segmentation(0.25)
        excerpts = extract_excerpts(segmentation, 2)
        speakers = (np.arange(3) - excerpts.parent_chunks[:, None]) % 3
        means = np.array([[1, 0.4], [1, -0.4], [0, 0]]) @ np.eye(2, 32)
        deviations = np.random.default_rng(seed).normal(0, noise / 32**0.5, (*speakers.shape, 32))
        embeddings = (means[speakers] + deviations) * excerpts.active.any(1)[..., None]
        training = TrainingEmbeddings.select(embeddings, excerpts, None, 0.3, 1)
        constraints = PairwiseConstraints.from_embeddings(training, segmentation, excerpts)
        return training, np.eye(2)[speakers[*training.indices]], constraints

    return make


def count_clusters(training, responsibilities, constraints, **hyperparameters):
    values = {**DISABLED, **hyperparameters}
    return merging.merge_clusters(training, responsibilities, constraints, values).shape[1]


def test_constraints_equal_plain_sums(make_dialogue, make_alternating_segmentation):
    training, labels, constraints = make_dialogue()
    start_frames = make_alternating_segmentation(0.25).layout.start_frames
    seconds = np.eye(2)[(start_frames[:, None] + np.arange(250)) // 175 % 2].sum(1) * 0.04
    same_speaker, same_chunk = constraints.compute_cooccurrence(labels)
    np.testing.assert_allclose(same_chunk, 0.25 * seconds.T @ seconds, rtol=1e-4)
    np.testing.assert_allclose(same_speaker, np.diag(same_chunk.diagonal()), rtol=1e-4)
    weights = labels.T * training.durations
    points = l2_normalize(training.embeddings)
    expected = np.zeros((2, 2, 2))
    for first, second in np.ndindex(len(points), len(points)):
        if 5 <= abs(training.indices[0, first] - training.indices[0, second]) <= 10:
            product = np.outer(weights[:, first], weights[:, second])
            expected += [product, product * (points[first] @ points[second])]
    np.testing.assert_allclose(constraints.compute_neighbour_sums(weights), expected, rtol=1e-4)


def test_cooccurrence_decides_a_close_merge_in_both_directions(make_dialogue):
    training, labels, constraints = make_dialogue()
    assert count_clusters(training, labels, constraints, merge_distance=0.3) == 1
    options = {"merge_distance": 0.3, "cooccurrence_weight": 0.1}
    assert count_clusters(training, labels, constraints, **options) == 2

    halves = np.eye(2)[training.indices[0] % 2]  # each holds every local speaker
    split = replace(training, embeddings=halves @ np.array([[1, 0.4], [1, -0.4]]))
    mask = np.outer(labels[:, 0], labels[:, 0])
    one_speaker = replace(
        constraints,
        same_speaker=constraints.same_speaker * mask,
        same_chunk=constraints.same_chunk * mask,
    )
    assert count_clusters(split, halves, one_speaker, merge_distance=0.25) == 2
    assert count_clusters(split, halves, one_speaker, **{**options, "merge_distance": 0.25}) == 1


def test_a_short_noisy_cluster_merges_unless_it_is_dissimilar_and_separated(make_dialogue):
    training, labels, constraints = make_dialogue()
    short = labels * np.column_stack([np.ones(len(labels)), training.indices[0] < 20])
    options = {"merge_distance": 0.15, "merge_seconds": 3}

    def count_at(similarity, responsibilities, **changes):
        changed = replace(constraints, neighbour_similarity=similarity * constraints.neighbours)
        return count_clusters(training, responsibilities, changed, **options, **changes)

    assert count_at(0.4, short) == 1
    assert count_at(0.4, labels) == count_at(0.95, short) == 2
    assert count_at(0.4, short, min_similarity=0.9) == 2


@pytest.mark.parametrize("seed", range(3))
def test_incremental_updates_equal_restarting_after_each_merge(make_dialogue, seed):
    training, labels, constraints = make_dialogue(1.5, seed)
    # The mean similarity of neighbours is estimated only at the start.
    similarity = merging.REFERENCE_SIMILARITY * constraints.neighbours
    constraints = replace(constraints, neighbour_similarity=similarity)
    expected = np.eye(12)[training.indices[0] // 21 * 2 + labels.argmax(1)]
    values = {**DISABLED, "merge_distance": 0.2, "merge_seconds": 2, "cooccurrence_weight": 0.1}
    actual = merging.merge_clusters(training, expected, constraints, values)
    for min_clusters in range(11, 0, -1):
        expected = merging.merge_clusters(training, expected, constraints, values, min_clusters)
    assert np.array_equal(actual, expected) and 1 < actual.shape[1] < 12
