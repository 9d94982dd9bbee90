import numpy as np
import pytest

from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.clustering.assignment import LocalSpeakers
from pyannote_birelnet.inference.clustering.cluster_count import enforce_speaker_bounds
from pyannote_birelnet.inference.clustering.training_embeddings import TrainingEmbeddings


def test_an_added_cluster_is_the_outlier_and_not_half_of_a_large_cluster():
    embeddings = np.array([[1, 0.5, 0], [1, -0.5, 0], [-1, 0, 0], [0.3, 0, 1]], np.float32)
    training = TrainingEmbeddings(embeddings, np.array([30, 30, 30, 0.5]), None, 1.0)
    responsibilities = enforce_speaker_bounds(training, np.eye(2)[[0, 0, 1, 0]], SpeakerBounds(3))
    centroids = training.compute_centroids(responsibilities)
    labels = LocalSpeakers.from_embeddings(embeddings[:, None]).assign_hard(centroids, 0)
    assert labels[:, 0].tolist() == [0, 0, 1, 2]
    assert enforce_speaker_bounds(training, np.ones((4, 1)), SpeakerBounds(9)).shape[1] == 4


@pytest.mark.parametrize(
    ("cannot_link", "num_clusters", "expected"),
    [(0, 2, [0, 0, -2]), (0.2, 2, [0, 0, -2]), (0.3, 2, [0, 1, -2]), (2, 1, [0, -2, -2])],
)
def test_local_speakers_are_separated_if_that_costs_under_cannot_link(
    cannot_link, num_clusters, expected
):
    embeddings = np.array([[[1, 0], [1, 0.7], [0, 0]]], np.float32)  # moving the second costs 0.25
    speakers = LocalSpeakers.from_embeddings(embeddings)
    assert speakers.assign_hard(np.eye(2)[:num_clusters], cannot_link).tolist() == [expected]


def test_soft_assignment_divides_ambiguous_embeddings_and_follows_the_hard_one():
    embeddings = np.array([[[1, 0], [0, 0]], [[1, 1.1], [0, 0]], [[1, 0], [1, 0.9]]], np.float32)
    speakers = LocalSpeakers.from_embeddings(embeddings)
    certain, ambiguous, _, conflicting = speakers.assign_soft(np.eye(2), 0).toarray()
    assert certain.tolist() == pytest.approx([1, 0], abs=1e-3)
    assert 0.2 < ambiguous[0] < ambiguous[1]
    assert conflicting.argmax() == 0
    assert speakers.assign_soft(np.eye(2), 2).toarray()[3].argmax() == 1
    assert speakers.assign_soft(np.eye(2)[:1], 2).toarray()[:, 0].tolist() == [1, 1, 1, 0]
