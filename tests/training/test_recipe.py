"""Recipes load, merge and build their models."""

import pytest
import torch

import pyannote_birelnet as birelnet
from pyannote_birelnet.training.recipe import RECIPE_DIRECTORY, load_recipe
from pyannote_birelnet.training.stages import build_embedding_model, build_segmentation_model


def test_a_missing_logger_is_named_before_the_run(monkeypatch):
    monkeypatch.setattr("pyannote_birelnet.training.recipe.find_spec", lambda name: None)
    with pytest.raises(birelnet.BirelnetError, match="pip install tensorboard"):
        load_recipe("paper", {"machine.logger": "tensorboard"})


def test_recipes_inherit_take_overrides_and_refuse_unknown_keys(tmp_path):
    for path in RECIPE_DIRECTORY.glob("*.yaml"):
        recipe = load_recipe(path.stem)
        assert recipe.segmentation.stages or recipe.embedding.stages
    stages = load_recipe("paper").segmentation.stages
    actual = [(s.freeze_frontend, s.learning_rate, s.batch_size, s.epochs) for s in stages]
    assert actual == [(True, 1e-3, 128, 100), (False, 1e-5, 64, 60)]
    (tmp_path / "mine.yaml").write_text("\ufeffbase: paper\r\nsegmentation: {duration: 5}\r\n")
    mine = load_recipe(tmp_path / "mine.yaml", {"segmentation.stages.1.learning_rate": "3e-5"})
    assert (mine.segmentation.duration, mine.segmentation.stages[1].learning_rate) == (5, 3e-5)
    for key in ("segmentation.stage", "segmentation.stages.7.epochs", "segmentation.conditions.x"):
        with pytest.raises(birelnet.BirelnetError, match=key):
            load_recipe("paper", {key: 1})


def test_the_recipes_at_the_papers_sizes_build(paper_hub):
    models = {}
    for path in set(RECIPE_DIRECTORY.glob("paper*.yaml")) - set(
        RECIPE_DIRECTORY.glob("*adapt.yaml")
    ):
        recipe = load_recipe(path.stem)
        msft = recipe.system == "multi-speaker"
        model = (
            build_embedding_model(recipe.embedding)
            if msft
            else build_segmentation_model(recipe.segmentation)
        )
        with torch.no_grad():
            assert model.eval()(torch.randn(1, 1, 3200)).isfinite().all()
        models[path.stem.removeprefix("paper-")] = model
    assert (models["powerset"].dimension, models["multilabel"].dimension) == (7, 3)
    assert (models["powerset"].specifications.duration, models["powerset"].lstm.num_layers) == (
        5,
        4,
    )
    blocks = {name: len(models[name].blocks()[0]) for name in ("lstm", "mamba", "eend-gw")}
    assert blocks == {"lstm": 4, "mamba": 7, "eend-gw": 8} and models["msft"].dimension == 192
