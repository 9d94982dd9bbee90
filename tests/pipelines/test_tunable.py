import pytest

import pyannote_birelnet as birelnet


def test_with_hyperparameters_changes_only_the_copy(pipeline):
    before = pipeline.get_hyperparameters()
    changed = pipeline.with_hyperparameters({"clustering.Fa": 0.33, "padding": -0.05})
    assert changed.get_hyperparameters() == before | {"Fa": 0.33, "padding": -0.05}
    assert pipeline.get_hyperparameters() == before
    assert changed.identify_networks() == pipeline.identify_networks()
    assert changed.identify() != pipeline.identify()


def test_omitted_hyperparameters_take_their_defaults(pipeline):
    assembled = birelnet.DiarizationPipeline(**pipeline.get_parts())
    assembled.instantiate({"clustering": {"Fa": 0.2}})
    assert assembled.instantiated
    assert assembled.get_hyperparameters()["padding"] == 0


def test_a_frozen_value_is_copied_kept_and_not_searched(pipeline):
    frozen = pipeline.copy().freeze({"clustering": {"Fa": 0.07}}).copy()
    assert frozen.instantiated
    assert frozen.get_search_space().keys() == pipeline.get_search_space().keys() - {"Fa"}
    with pytest.warns(UserWarning, match="Fa is frozen at 0.07, so 0.5 is ignored"):
        frozen.instantiate({"Fa": 0.5})
    assert frozen.parameters(instantiated=True)["clustering"]["Fa"] == 0.07


@pytest.mark.parametrize(
    "changes",
    [{"segmentation_step": 2}, {"batch_size": 1.5}, {"excerpt_seconds": 0.1}, {"step": 1}],
)
def test_invalid_arguments_are_refused_by_name(pipeline, changes):
    with pytest.raises(birelnet.BirelnetError, match=next(iter(changes))):
        pipeline.copy(**changes)
