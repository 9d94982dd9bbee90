from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pyannote.audio.pipelines.clustering import VBxClustering

from pyannote_birelnet.inference import memo, vector_clustering
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.clustering import training_embeddings
from pyannote_birelnet.inference.hyperparameters import HYPERPARAMETERS


@pytest.mark.parametrize("seed", range(4))
def test_default_hyperparameters_equal_stock_vbx_clustering(make_outputs, defaults, seed):
    outputs = make_outputs(4, 60, seed, noise=0.9)
    stock = VBxClustering(outputs.plda).instantiate({"threshold": 0.6, "Fa": 0.07, "Fb": 0.8})
    chunks = outputs.segmentation.layout.wrap_chunks(outputs.segmentation.active.astype("f4"))
    embeddings = np.where(outputs.embeddings.any(2, keepdims=True), outputs.embeddings, 1)
    expected_labels, _, expected_centroids = stock(embeddings, chunks)
    centroids = outputs.cluster_speakers(defaults).centroids
    centroids = centroids[(expected_centroids @ centroids.T).argmax(1)]
    np.testing.assert_allclose(centroids, expected_centroids, atol=2e-3)
    labels = outputs.local_speakers.assign_hard(centroids, 2)
    assert np.array_equal(labels[:, :2], expected_labels[:, :2])


def test_fb_keeps_its_meaning_when_the_step_changes(make_outputs, defaults):
    def count_clusters(outputs):
        changes = ({"Fb": fb} for fb in (0.3, 3, 10, 30, 100))
        return [len(outputs.cluster_speakers(defaults | change).centroids) for change in changes]

    coarse = make_outputs(3, 12, step_size=64000, noise=0.9)
    fine = replace(make_outputs(3, 48), embeddings=coarse.embeddings.repeat(4, 0))
    assert count_clusters(coarse) == count_clusters(fine)
    assert len(set(count_clusters(coarse))) > 1


def test_more_than_127_speakers_are_found(make_outputs, defaults):
    result = make_outputs(140, 1400, step_size=160000, noise=0.1).cluster_speakers(defaults)
    assert len({turn.cluster for turn in result.get_cluster_turns()}) == 140


def test_subsampled_linkage_gives_the_same_activity(make_outputs, defaults, monkeypatch):
    def compute_activity():
        result = make_outputs(5, 300, step_size=160000).cluster_speakers(defaults)
        return sorted(map(bytes, result.get_activity().T))

    expected = compute_activity()
    monkeypatch.setattr(training_embeddings, "MAX_EMBEDDINGS", 100)
    assert compute_activity() == expected


def test_memoized_results_equal_fresh_ones(make_outputs, defaults):
    rng = np.random.default_rng(0)
    outputs = make_outputs(4, 30, noise=1.0)
    hyperparameters = dict(defaults)
    for name in 3 * list(defaults):
        hyperparameters[name] = rng.uniform(HYPERPARAMETERS[name].low, HYPERPARAMETERS[name].high)
        for bounds in (SpeakerBounds(), SpeakerBounds(0, 2), SpeakerBounds(6, 6)):
            expected = replace(outputs).cluster_speakers(hyperparameters, bounds)
            actual = outputs.cluster_speakers(hyperparameters, bounds)
            assert actual.get_turns() == expected.get_turns()
            assert np.array_equal(actual.centroids, expected.centroids)


def test_only_stages_with_changed_inputs_run_again(make_outputs, defaults, monkeypatch):
    calls = Counter()

    def count_calls(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: calls.update([name]) or function(*args))

    count_calls(vector_clustering, "cluster_vbx")
    count_calls(vector_clustering, "estimate_speaker_count")
    count_calls(vector_clustering.LocalSpeakers, "assign_soft")
    outputs = make_outputs(3, 30)

    def list_calls(**changes):
        calls.clear()
        outputs.cluster_speakers(defaults | changes)
        return set(calls)

    assert len(list_calls()) == 3
    assert list_calls(padding=0.1, min_duration_off=0.5) == set()
    assert list_calls(speech=0.7) == {"estimate_speaker_count"}
    assert list_calls(cannot_link=0.1) == {"assign_soft"}
    assert list_calls(threshold=defaults["threshold"] + 1e-6) == set()
    assert "cluster_vbx" in list_calls(Fa=0.3)


def test_the_memo_evicts_the_least_recently_used_entry():
    stages = memo.StageMemo()
    for key in [*range(memo.MAX_ENTRIES), 0, memo.MAX_ENTRIES]:
        stages.get("stage", key, lambda: "stored")
    assert stages.get("stage", 0, lambda: "recomputed") == "stored"
    assert stages.get("stage", 1, lambda: "recomputed") == "recomputed"
