import json
import shutil

import pytest
import torch
from helpers import read_turns

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.rttm import format_rttm
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.api import adapt as adapt_module
from pyannote_birelnet.metrics.scoring import Score
from pyannote_birelnet.training.recipe import load_recipe

SHORT_RUN = {
    "segmentation.stages.0.epochs": 1,
    "segmentation.stages.0.batch_size": 4,
    "segmentation.stages.0.epoch_size": 12,
    "trials": 3,
}


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("BIRELNET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def data(dataset, tmp_path):
    """Four recordings with names that are easy to search for."""
    directory = tmp_path / "data"
    directory.mkdir()
    for index, audio in enumerate(sorted(dataset.glob("*.wav"))[:4]):
        name = f"confidential-{index}"
        shutil.copy(audio, directory / f"{name}.wav")
        turns = read_turns(audio.with_suffix(".rttm"))
        (directory / f"{name}.rttm").write_text(format_rttm(turns, name))
    return directory


def assert_shareable(output_directory, tmp_path):
    for path in filter(lambda path: path.is_file(), output_directory.rglob("*")):
        assert path.suffix not in (".npy", ".wav", ".npz") or path.parent.name == "plda"
        assert b"confidential" not in path.read_bytes(), path
        assert str(tmp_path).encode() not in path.read_bytes(), path


def test_fine_tuning_lowers_the_held_out_der(tiny_directory, data, tmp_path, cache_directory):
    for path in data.glob("*.rttm"):  # almost no speech, which a tiny model can learn
        path.write_text(format_rttm([Turn(0, 1, "A")], path.stem))
    pipeline = birelnet.load(tiny_directory).with_hyperparameters({"threshold": 2})
    start_id = pipeline.identify()
    overrides = {**SHORT_RUN, "segmentation.stages.0.epoch_size": 120, "trials": 0}
    overrides["segmentation.stages.0.learning_rate"] = 0.02
    result = birelnet.adapt(data, tmp_path / "output", pipeline, overrides=overrides)
    assert result.kept.endswith("fine-tuned")
    assert result.after < result.before
    assert pipeline.identify() == start_id
    scores = birelnet.evaluate(data, tmp_path / "output").files
    held_out = Score.total(scores[name] for name in result.test)
    assert held_out.der == pytest.approx(result.after, abs=0.05)
    assert_shareable(tmp_path / "output", tmp_path)
    assert not list(cache_directory.rglob("*.npy"))


def test_the_start_is_kept_if_nothing_beats_it(pipeline, data, tmp_path, command):
    for path in data.glob("*.wav"):  # the starting pipeline is perfect
        turns = [Turn(t.start, t.end, f"spk{t.speaker[-1]}") for t in pipeline(path).turns()]
        path.with_suffix(".rttm").write_text(format_rttm(turns, path.stem))
    options = [f"--set={key}={value}" for key, value in SHORT_RUN.items()]
    code, stdout, _ = command("adapt", data, "-o", tmp_path / "output", *options)
    assert code == 0
    assert "Nothing beat the starting pipeline" in stdout
    figures = json.loads((tmp_path / "output/run/result.json").read_text())
    assert figures["kept"] == "the starting pipeline"
    assert "half fine-tuned, tuned" in figures["candidates"]
    assert birelnet.load(tmp_path / "output", precision="float32").identify() == pipeline.identify()


def test_an_interrupted_run_is_shareable(tiny_directory, data, tmp_path, monkeypatch):
    training_step = birelnet.PowersetTask.training_step

    def interrupt_at_second_step(task, batch, index):
        if task.model.global_step:
            raise KeyboardInterrupt
        return training_step(task, batch, index)

    monkeypatch.setattr(birelnet.PowersetTask, "training_step", interrupt_at_second_step)
    with pytest.raises(KeyboardInterrupt):
        birelnet.adapt(data, tmp_path / "output", tiny_directory, overrides=SHORT_RUN)
    assert list((tmp_path / "output").rglob("last.ckpt"))
    assert_shareable(tmp_path / "output", tmp_path)


def test_a_refused_label_leaves_no_audio(pipeline, data, tmp_path, cache_directory):
    with (data / "confidential-3.rttm").open("a") as file:
        file.write("SPEAKER confidential-3 1 100 5 <NA> <NA> Ann <NA> <NA>\n")
    with pytest.raises(birelnet.BirelnetError, match="confidential-3"):
        birelnet.adapt(data, tmp_path / "output", pipeline)
    assert_shareable(tmp_path / "output", tmp_path)
    assert not list(cache_directory.rglob("*.npy"))


def test_one_recording_is_refused(pipeline, data, tmp_path):
    for path in data.glob("*-[123].*"):
        path.unlink()
    with pytest.raises(birelnet.BirelnetError, match="two recordings"):
        birelnet.adapt(data, tmp_path / "output", pipeline)


@pytest.mark.parametrize(
    ("device", "overrides", "expected"),
    [
        ("cpu", {}, "cpu"),
        ("cuda:1", {}, "cuda:1"),
        ("cuda:1", {"machine.accelerator": "cpu"}, "cpu"),
    ],
)
def test_training_uses_the_device_of_the_pipeline(
    pipeline, monkeypatch, device, overrides, expected
):
    monkeypatch.setattr(type(pipeline), "get_device", lambda _: torch.device(device))
    recipe = adapt_module._match_recipe_to_pipeline(load_recipe("adapt", overrides), pipeline)
    assert recipe.machine.accelerator == expected
