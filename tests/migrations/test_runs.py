"""Runs, studies and caches that release 0.1.0 wrote, with tiny random models."""

import json
import shutil
from pathlib import Path

import optuna
import pytest
import yaml

import pyannote_birelnet as birelnet
from pyannote_birelnet.migrations import runs
from pyannote_birelnet.models.checkpoint import read_checkpoint
from pyannote_birelnet.tuning.storage import open_storage

ADAPT_OVERRIDES = {
    "segmentation.stages.0.epochs": 3,
    "segmentation.stages.0.epoch_size": 4,
    "segmentation.stages.0.batch_size": 2,
    "trials": 0,
}


@pytest.fixture(autouse=True)
def released_files(tmp_path, monkeypatch):
    source = Path(__file__).parents[1] / "released/0.1.0"
    monkeypatch.chdir(shutil.copytree(source, tmp_path / "released"))
    labels = birelnet.sample().with_suffix(".rttm").read_text()
    for path in map(Path, ("data/sample.wav", "pair/a.wav", "pair/b.wav")):
        path.parent.mkdir(exist_ok=True)
        shutil.copy(birelnet.sample(), path)
        path.with_suffix(".rttm").write_text(labels.replace(" sample ", f" {path.stem} "))


@pytest.fixture
def first_step(monkeypatch):
    """Records the step number and the classifier's weights at the first training step."""
    record = {}
    training_step = birelnet.PowersetTask.training_step

    def record_step(task, batch, index):
        record.setdefault("number", task.model.global_step)
        record.setdefault("weight", task.model.classifier.weight.detach().clone())
        return training_step(task, batch, index)

    monkeypatch.setattr(birelnet.PowersetTask, "training_step", record_step)
    return record


def assert_resumed(first_step, checkpoint):
    assert first_step["number"] == checkpoint["global_step"] > 0
    assert first_step["weight"].equal(checkpoint["state_dict"]["classifier.weight"])


def load_only_study(journal):
    storage = open_storage(journal)
    (name,) = optuna.get_all_study_names(storage)
    return optuna.load_study(study_name=name, storage=storage)


def test_an_interrupted_train_run_resumes_from_its_checkpoint(first_step):
    checkpoint = read_checkpoint(Path("interrupted/run/segmentation/1/last.ckpt"))
    recipe_path = Path("interrupted/run/recipe.yaml")
    recipe_text = recipe_path.read_text()
    with pytest.raises(birelnet.BirelnetError, match="not empty"):
        birelnet.train("data", "interrupted", recipe_path, {"segmentation.augment": 0.5})
    model = birelnet.train("data", "interrupted", recipe_path).pipeline.segmentation_model
    assert not first_step  # the checkpoint is that of the last step
    assert model.classifier.weight.equal(checkpoint["state_dict"]["classifier.weight"])
    assert recipe_path.read_text() == recipe_text


def test_an_interrupted_adapt_run_resumes_and_loses_its_audio(first_step):
    run_path = Path("interrupted-adapt/run")
    checkpoint = read_checkpoint(run_path / "segmentation/1/last.ckpt")
    (run_path / "audio").mkdir()
    (run_path / "audio/a.levelled-None.npy").write_bytes(b"audio")
    result = birelnet.adapt("pair", run_path.parent, "tuned", overrides=ADAPT_OVERRIDES)
    assert_resumed(first_step, checkpoint)
    assert "half fine-tuned" in result.candidates
    assert not (run_path / "audio").exists()


def test_an_adapt_run_from_the_released_default_resumes_with_its_own_model(first_step, monkeypatch):
    checkpoint = read_checkpoint(Path("interrupted-adapt/run/segmentation/1/last.ckpt"))
    other_start = birelnet.load("tuned")
    other_start.segmentation_model.classifier.weight.data += 1
    with pytest.raises(birelnet.BirelnetError, match="not empty"):
        birelnet.adapt("pair", "interrupted-adapt", other_start, overrides=ADAPT_OVERRIDES)
    fingerprint = json.loads(Path("expected.json").read_text())["fingerprint"]
    monkeypatch.setattr(runs, "RELEASED_BUNDLED_FINGERPRINT", fingerprint)
    result = birelnet.adapt("pair", "interrupted-adapt", other_start, overrides=ADAPT_OVERRIDES)
    assert_resumed(first_step, checkpoint)
    assert list(result.candidates) == ["the starting pipeline", "fine-tuned"]


def test_a_study_continues_on_its_cached_network_outputs(monkeypatch):
    released = load_only_study("tuned/run/study.journal")
    released_params = [trial.params for trial in released.trials]
    start = birelnet.load("tuned")
    monkeypatch.setattr(type(start), "compute_network_outputs", None)
    Path("tuned/run/study.journal.lock").touch()
    study = birelnet.tune("data", "tuned", start, trials=5, held_out=0)
    assert study.study_name == released.study_name
    assert len(study.trials) == 5
    assert [trial.params for trial in study.trials[:3]] == released_params
    assert not Path("tuned/run/analyses").exists()
    assert not Path("tuned/run/study.journal.lock").exists()


def test_a_shared_study_and_cache_continue(monkeypatch):
    start = birelnet.load("tuned")
    monkeypatch.setattr(type(start), "compute_network_outputs", None)
    options = {"storage": "shared-study/study.journal", "cache": "shared-study/cache"}
    birelnet.tune("pair", None, start, trials=5, **options)
    assert len(load_only_study(options["storage"]).trials) == 5
    other_seed = birelnet.tune("pair", None, start, trials=1, seed=1, **options)
    assert len(other_seed.trials) == 1


def test_an_edit_of_a_released_config_is_kept():
    start = birelnet.load("tuned")
    config = yaml.safe_load(Path("tuned/config.yaml").read_text())
    config["params"]["clustering"]["Fa"] = 0.3
    Path("tuned/config.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(birelnet.BirelnetError, match="was edited"):
        birelnet.tune("data", "tuned", start, trials=4, held_out=0)


def test_optional_recipe_keys_are_hashed_only_when_changed():
    recipe = {"segmentation": {"pit": "last", "sigma": 2.0, "stages": [{"schedule": "noam"}]}}
    section = runs.convert_recipe(recipe, ["segmentation"])["segmentation"]
    assert list(section)[:3] == ["model", "sigma", "duration"]
    assert list(section["stages"][0])[6:9] == ["weight_decay", "schedule", "warm_up"]
