"""Each type of system trains from its small recipe, and the result loads and adapts."""

from helpers import crop_waveform
from pyannote.audio import Pipeline

import pyannote_birelnet as birelnet
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.models.checkpoint import load_model
from pyannote_birelnet.training.recipe import load_recipe

TINY_ECAPA2 = {"channels": [4, 4], "blocks": [0, 1], "width": 8, "pooled": 8, "dimension": 8}


def make_short_overrides(recipe_name, encoders):
    recipe = load_recipe(recipe_name)
    overrides = {
        "trials": 2,
        "plda.conversations": 3,
        "simulated": {"conversations": 1, "duration": 8},
        "segmentation.validation_size": 2,
        "embedding.validation_size": 8,
        "embedding.model": TINY_ECAPA2,
    }
    stage = {"epochs": 1, "epoch_size": 8, "batch_size": 4, "reuse": 1}
    for part in ("segmentation", "embedding"):
        for number in range(len(getattr(recipe, part).stages)):
            overrides |= {f"{part}.stages.{number}.{key}": value for key, value in stage.items()}
    if recipe.segmentation.model.get("frontend_layers"):
        overrides["segmentation.model.frontend"] = str(encoders / "whisper")
    return overrides


def assert_loads_and_diarizes(directory, trained, waveform):
    loaded = Pipeline.from_pretrained(directory)
    assert loaded.get_hyperparameters() == trained.get_hyperparameters()
    for seconds in (0.001, 3):
        path = directory / f"{seconds}.wav"
        write_wav(path, crop_waveform(waveform, 12, 12 + seconds))
        assert all(0 <= turn.start < turn.end <= seconds for turn in loaded(path).turns())


def test_a_multilabel_system_trains(corpus, encoders, waveform, tmp_path):
    overrides = make_short_overrides("small-multilabel", encoders)
    trained = birelnet.train(corpus, tmp_path, "small-multilabel", overrides).pipeline
    assert "detection" in trained.get_search_space()
    assert_loads_and_diarizes(tmp_path, trained, waveform)


def test_an_end_to_end_system_trains_and_adapts(corpus, encoders, dataset, waveform, tmp_path):
    overrides = make_short_overrides("small-eend-ci", encoders)
    overrides |= {"segmentation.max_speakers_per_chunk": 3, "segmentation.simulated_speakers": 3}
    trained = birelnet.train(corpus, tmp_path / "trained", "small-eend-ci", overrides).pipeline
    assert trained.segmentation_model.dimension == 3
    assert_loads_and_diarizes(tmp_path / "trained", trained, waveform)
    stage = {"epochs": 1, "epoch_size": 2, "batch_size": 2}
    overrides = {f"segmentation.stages.0.{key}": value for key, value in stage.items()}
    result = birelnet.adapt(
        dataset, tmp_path / "adapted", trained, None, "paper-eend-adapt", overrides | {"trials": 2}
    )
    assert "fine-tuned, tuned" in result.candidates


def test_a_multi_speaker_system_trains_with_a_frozen_encoder(corpus, encoders, waveform, tmp_path):
    overrides = make_short_overrides("small-msft", encoders)
    trained = birelnet.train(corpus / "speech", tmp_path, "small-msft", overrides).pipeline
    first, second = (
        load_model(tmp_path / f"run/embedding/{number}/pytorch_model.bin").state_dict()
        for number in (1, 2)
    )
    changed = {key.split(".")[0] for key in second if not second[key].equal(first[key])}
    assert changed == {"lstm", "speakers", "head"}
    assert_loads_and_diarizes(tmp_path, trained, waveform)
