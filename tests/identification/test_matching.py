from itertools import permutations

import numpy as np
import pytest

from pyannote_birelnet.identification.linking import SpeakerLinker
from pyannote_birelnet.identification.matching import SpeakerIdentifier, match_rows
from pyannote_birelnet.identification.scoring import DEFAULT_THRESHOLD, SpeakerScorer, load_scorer
from pyannote_birelnet.identification.voices import EnrolledSpeaker


def test_a_model_without_a_calibration_is_scored_by_cosine_similarity():
    scorer = load_scorer("unknown")
    vectors = scorer.project(np.array([[3, 4], [1, 0], [0, 0], [np.nan, np.nan]]))
    assert scorer.score(vectors[:1], vectors)[0] == pytest.approx([1, 0.6, 0, 0], abs=1e-6)


def test_the_operating_point_scores_the_default_threshold():
    scorer = SpeakerScorer(operating_point=0.8)
    vectors = scorer.project(np.array([[1, 0], [4, 3]]))
    assert scorer.score(vectors[:1], vectors)[0] == pytest.approx([1, DEFAULT_THRESHOLD], abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_matching_equals_an_exhaustive_search(seed):
    scores = np.random.default_rng(seed).random((3, 5))
    margins = (scores - 0.6).clip(min=0)
    expected = max(margins[range(3), columns].sum() for columns in permutations(range(5), 3))
    matches = match_rows(scores, 0.6)
    assert sum(scores[pair] - 0.6 for pair in matches.items()) == pytest.approx(expected)


def test_a_name_goes_to_one_speaker_by_its_best_voice():
    voices = map(EnrolledSpeaker, ["Ann", "SPEAKER_01", "Ann"], np.eye(3))
    identifier = SpeakerIdentifier(list(voices), SpeakerScorer(), 0.6)
    labels, scores = identifier.identify_speakers(
        {"SPEAKER_00": [0, 0, 1], "SPEAKER_01": [4, 0, 3]}
    )
    assert labels == {"SPEAKER_00": "Ann", "SPEAKER_01": "SPEAKER_01?"}
    assert scores == {"Ann": pytest.approx(1)}
    assert identifier.identify_speakers({}) == ({}, {})


@pytest.mark.parametrize("seed", range(3))
def test_linking_recovers_the_people_of_a_batch(seed):
    rng = np.random.default_rng(seed)
    people = rng.normal(size=(30, 128))
    linker = SpeakerLinker(SpeakerScorer(), 0.6, reserved_names=["SPEAKER_00"])
    pairs = set()
    for _ in range(60):
        present = rng.permutation(30)[: rng.integers(4)]
        speakers = {str(index): (people[index] + rng.normal(0, 0.4, 128), 5) for index in present}
        pairs |= linker.link_speakers(speakers).items()
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
    assert "SPEAKER_00" not in dict(pairs).values()


def test_two_speakers_of_one_recording_are_never_linked():
    linker = SpeakerLinker(SpeakerScorer(), 0.6)
    for _ in range(2):
        labels = linker.link_speakers({"a": ([1, 0], 5), "b": ([1, 0.1], 5)})
        assert labels == {"a": "SPEAKER_00", "b": "SPEAKER_01"}
