import json
import os
import shutil

import pytest

import pyannote_birelnet as birelnet
from pyannote_birelnet.identity import hash_file


@pytest.fixture(scope="module")
def insensitive(pipeline):
    """A pipeline that detects no speech."""
    return pipeline.with_hyperparameters({"speech": 3})


def read_digests(output_directory):
    return set(json.loads((output_directory / "run/recordings.json").read_text())["audio_digests"])


def test_the_written_pipeline_has_the_reported_der(insensitive, dataset, tmp_path):
    study = birelnet.tune(dataset, tmp_path, insensitive, trials=4, held_out=0)
    assert insensitive.get_hyperparameters()["speech"] == 3
    assert birelnet.load(tmp_path).get_hyperparameters() == study.user_attrs["settings"]
    figures = study.user_attrs["der"]["tuned"]
    assert figures["before"] == pytest.approx(100)
    assert figures["after"] < 70
    assert birelnet.evaluate(dataset, tmp_path).total.der == pytest.approx(figures["after"], 0.01)


def test_changes_that_raise_the_held_out_der_are_discarded(insensitive, dataset, tmp_path, command):
    data = shutil.copytree(dataset, tmp_path / "data/dev").parent
    (data / "test").mkdir()
    shutil.copy(next(dataset.glob("*.wav")), data / "test/a.wav")
    (data / "test/a.rttm").write_text("SPEAKER a 1 0 0.5 <NA> <NA> Ann <NA> <NA>\n")
    start = birelnet.save(insensitive, tmp_path / "start")
    arguments = "-o", tmp_path / "output", "--trials", 4, "--pipeline", start
    code, stdout, _ = command("tune", data, *arguments)
    assert code == 0
    assert "100.0 before, 100.0 after" in stdout
    assert "raised the held-out DER" in stdout
    assert birelnet.load(tmp_path / "output").get_hyperparameters()["speech"] == 3


def test_a_rerun_extends_the_study_without_running_the_networks(
    pipeline, dataset, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "symlink", None)
    first = birelnet.tune(dataset, tmp_path, pipeline, trials=2)
    monkeypatch.setattr(type(pipeline), "compute_network_outputs", None)
    second = birelnet.tune(dataset, tmp_path, pipeline, trials=4)
    assert second.study_name == first.study_name
    assert len(second.trials) == 4
    assert second.user_attrs["der"]["held_out"]["recordings"] == 2


def test_a_new_algorithm_version_starts_a_new_study(pipeline, dataset, tmp_path, monkeypatch):
    first = birelnet.tune(dataset, tmp_path, pipeline, trials=2)
    monkeypatch.setattr("pyannote_birelnet.identity.ALGORITHM_VERSION", -1)
    second = birelnet.tune(dataset, tmp_path, pipeline, trials=1)
    assert second.study_name != first.study_name
    assert len(second.trials) == 1


def test_a_pipeline_built_from_parts_can_be_tuned(tiny_directory, dataset):
    untuned = birelnet.DiarizationPipeline(**birelnet.load(tiny_directory).get_parts())
    assert len(birelnet.tune(dataset, None, untuned, trials=2).trials) == 2


def test_an_edited_config_is_kept(pipeline, dataset, tmp_path):
    birelnet.tune(dataset, tmp_path, pipeline, trials=1)
    edited = (tmp_path / "config.yaml").read_text() + "# reviewed\n"
    (tmp_path / "config.yaml").write_text(edited)
    with pytest.raises(birelnet.BirelnetError, match="was edited"):
        birelnet.tune(dataset, tmp_path, pipeline, trials=2)
    assert (tmp_path / "config.yaml").read_text() == edited


def test_a_retry_runs_once_the_bad_file_is_removed(pipeline, dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    (data / "bad.wav").write_bytes(b"not audio")
    (data / "bad.rttm").write_text("SPEAKER bad 1 0 1 <NA> <NA> Ann <NA> <NA>\n")
    with pytest.raises(birelnet.BirelnetError, match=r"bad\.wav"):
        birelnet.tune(data, tmp_path / "output", pipeline, trials=1)
    for path in data.glob("bad.*"):
        path.unlink()
    assert len(birelnet.tune(data, tmp_path / "output", pipeline, trials=1).trials) == 1


def test_the_audio_of_the_starting_pipeline_stays_listed(pipeline, dataset, tmp_path, command):
    birelnet.tune(dataset, tmp_path / "output", pipeline, trials=1)
    first_digests = read_digests(tmp_path / "output")
    assert len(first_digests & set(map(hash_file, dataset.glob("*.wav")))) == 4
    (tmp_path / "data").mkdir()
    for suffix in (".wav", ".rttm"):
        shutil.copy(birelnet.sample().with_suffix(suffix), tmp_path / "data")
    arguments = "--pipeline", tmp_path / "output", "-o", tmp_path / "output", "--overwrite"
    assert command("tune", tmp_path / "data", "--trials", 1, *arguments)[0] == 0
    assert read_digests(tmp_path / "output") == first_digests | {hash_file(birelnet.sample())}


@pytest.mark.parametrize(
    ("name", "value"), [("trials", 0), ("held_out", 1), ("collar", float("nan")), ("seed", -1)]
)
def test_an_invalid_argument_is_named(dataset, name, value):
    with pytest.raises(birelnet.BirelnetError, match=f"{name} must"):
        birelnet.tune(dataset, **{name: value})
