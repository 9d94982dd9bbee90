from dataclasses import replace

from helpers import compute_der

from pyannote_birelnet.inference.clustering import training_embeddings
from pyannote_birelnet.inference.stock import StockOutputs


def to_stock(outputs):
    return StockOutputs(outputs.segmentation, outputs.excerpts, outputs.embeddings, outputs.plda, 2)


def test_hyperparameters_keep_their_meaning_with_fewer_chunks(make_outputs, defaults):
    def count_clusters(outputs):
        results = (outputs.cluster_speakers(defaults | {"Fb": fb}) for fb in (0.3, 3, 10, 30, 100))
        return [result.centroids.any(1).sum() for result in results]

    coarse = make_outputs(3, 12, step_size=64000, noise=0.9)
    fine = replace(make_outputs(3, 48), embeddings=coarse.embeddings.repeat(4, 0))
    expected = count_clusters(to_stock(fine))
    assert count_clusters(to_stock(coarse)) == expected
    assert len(set(expected)) > 1


def test_subsampled_linkage_gives_nearly_the_same_turns(make_outputs, defaults, monkeypatch):
    outputs = make_outputs(5, 300)
    expected = to_stock(outputs).cluster_speakers(defaults).get_turns()
    monkeypatch.setattr(training_embeddings, "MAX_EMBEDDINGS", 100)
    assert len({turn.speaker for turn in expected}) == 5
    assert compute_der(expected, to_stock(outputs).cluster_speakers(defaults).get_turns()) < 2


def test_padding_applies_to_both_diarizations(make_outputs, defaults):
    outputs = to_stock(make_outputs(2, 4, step_size=160000))
    expected = outputs.cluster_speakers(defaults).get_turns()[0].start + 0.1
    result = outputs.cluster_speakers(defaults | {"padding": -0.1})
    assert round(result.get_turns()[0].start - expected, 6) == 0
    assert result.get_turns(exclusive=True) == result.get_turns()
