import json
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import transformers
import yaml
from helpers import TINY_BACKEND, crop_waveform, make_random_plda, run_python
from huggingface_hub import constants
from huggingface_hub.utils import are_progress_bars_disabled
from pyannote.audio import Pipeline

import pyannote_birelnet as birelnet
from pyannote_birelnet import BirelnetError
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.models.checkpoint import load_model, read_checkpoint, save_model
from pyannote_birelnet.models.segmentation import make_segmentation_specifications
from pyannote_birelnet.pipelines.directory import BUNDLED
from pyannote_birelnet.pipelines.parts import PLDAUnavailableError

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.fixture
def directory(tiny_directory, tmp_path):
    return shutil.copytree(tiny_directory, tmp_path / "pipeline")


def edit_config(directory, edit):
    config = yaml.safe_load((directory / "config.yaml").read_text())
    edit(config)
    (directory / "config.yaml").write_text(yaml.safe_dump(config))


def read_tree(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def test_stock_loader_needs_no_import_network_telemetry_or_training(pipeline, output, tmp_path):
    birelnet.save(pipeline, tmp_path / "saved")
    code = f"""
import os, sys
from pyannote.audio import Pipeline
from pyannote.audio.telemetry import metrics
metrics.tracer = None  # a report raises instead of being sent
pipeline = Pipeline.from_pretrained("saved").to("cpu").copy(precision="float32")
print(pipeline({str(birelnet.sample())!r}).speaker_diarization.to_lab().split())
print(os.environ["PYANNOTE_METRICS_ENABLED"])
import pyannote_birelnet
pyannote_birelnet.load("saved")
packages = {{name.split(".")[1] for name in sys.modules if name.startswith("pyannote_birelnet.")}}
print(packages & {{"training", "tuning", "simulation", "data", "reports"}})
"""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    expected = [str(output.speaker_diarization.to_lab().split()), "false", "set()"]
    assert run_python(code, tmp_path, **offline, OMP_NUM_THREADS="1") == expected


def test_bundled_pipeline_round_trips_by_directory_and_hub_id(pipeline, tmp_path, hub):
    saved = birelnet.save(pipeline, tmp_path / "saved")
    shutil.copytree(saved, hub("someone/pipeline"), dirs_exist_ok=True)
    for source in (saved, "someone/pipeline", saved / "config.yaml"):
        loaded = birelnet.load(source, device="cpu", precision="float32")
        assert loaded.identify() == pipeline.identify()
    with pytest.raises(BirelnetError, match="not empty"):
        birelnet.save(pipeline, saved)


def test_bundled_directory_is_small():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 40e6


@pytest.mark.parametrize("load", [birelnet.load, Pipeline.from_pretrained])
def test_released_directory_gives_the_released_outputs(load):
    pipeline = load(RELEASED / "tuned").to("cpu")
    expected = json.loads((RELEASED / "outputs.json").read_text())
    waveforms = torch.tensor(expected["waveform"])[None, None]
    assert pipeline.get_models().keys() == {"segmentation", "embedding"}
    for name, model in pipeline.get_models().items():
        expected_outputs = torch.tensor(expected[name])
        tolerance = 1e-3 * expected_outputs.std().item()
        torch.testing.assert_close(model(waveforms), expected_outputs, atol=tolerance, rtol=0)
        assert not model(waveforms.flip(-1)).allclose(expected_outputs, atol=tolerance, rtol=0)
    transformed = pipeline.plda(torch.tensor(expected["embedding"]).numpy())
    assert transformed[0].tolist() == pytest.approx(expected["plda"], abs=1e-4)


def test_released_hyperparameters_are_read_and_not_defaulted(tmp_path):
    directory = shutil.copytree(RELEASED / "tuned", tmp_path / "tuned")
    stored = yaml.safe_load((directory / "config.yaml").read_text())["params"]
    expected = {
        group: {name: value + 0.01 for name, value in values.items()}
        for group, values in stored.items()
    }
    edit_config(directory, lambda config: config.update(params=expected))
    pipeline = birelnet.load(directory)
    for values in expected.values():
        assert values.items() <= pipeline.get_hyperparameters().items()
    assert pipeline.get_options()["segmentation_step"] == 0.5


@pytest.mark.parametrize("load", [birelnet.load, Pipeline.from_pretrained])
def test_frozen_hyperparameters_are_saved(directory, load):
    pipeline = birelnet.load(directory)
    pipeline.freeze({"clustering": {"Fb": 3.5}})
    loaded = load(birelnet.save(pipeline, directory, overwrite=True))
    assert loaded.get_frozen_hyperparameters() == {"Fb": 3.5}
    assert loaded.get_hyperparameters() == pipeline.get_hyperparameters()


def test_saved_directory_has_no_absolute_path(tiny_directory, tmp_path_factory):
    root = str(tmp_path_factory.getbasetemp()).encode()
    assert [name for name, data in read_tree(tiny_directory).items() if root in data] == []


def test_overwriting_removes_only_the_obsolete_parts(directory):
    user_files = {"run/study.journal": b"run", "README.md": b"user", "plda/notes.txt": b"user"}
    (directory / "run").mkdir()
    for name, content in user_files.items():
        (directory / name).write_bytes(content)
    model = birelnet.SegmentationModel("log-mel", width=16, backend=TINY_BACKEND, attractors=True)
    birelnet.save(birelnet.EndToEndPipeline(model), directory, overwrite=True)
    files = read_tree(directory)
    assert files.keys() == {*user_files, "config.yaml", "segmentation/pytorch_model.bin"}
    assert user_files.items() <= files.items()


def test_file_size_limit_leaves_the_directory_intact(directory):
    pipeline = birelnet.load(directory).with_hyperparameters({"Fa": 0.3})
    expected = read_tree(directory)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(BirelnetError) as error:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
            birelnet.save(pipeline, directory, overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    path = directory / "segmentation" / "pytorch_model.bin"
    assert str(error.value) == f"cannot write {path}: File too large"
    assert read_tree(directory) == expected


def test_load_completes_a_save_that_was_interrupted(directory, monkeypatch):
    pipeline = birelnet.load(directory).with_hyperparameters({"Fa": 0.3})
    replace = Path.replace

    def interrupt_last_rename(source, target):
        if target == directory / "config.yaml":
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt_last_rename)
        birelnet.save(pipeline, directory, overwrite=True)
    assert birelnet.load(directory).identify() == pipeline.identify()


@pytest.fixture
def hub_frontend_directory(directory, hub, encoders):
    """A pipeline that refers to its front end in the hub cache."""
    shutil.copytree(encoders / "whisper", hub("someone/whisper"), dirs_exist_ok=True)
    model = birelnet.SegmentationModel("someone/whisper", width=16, backend=TINY_BACKEND)
    pipeline = birelnet.load(directory, segmentation=model)
    return birelnet.save(pipeline, directory, overwrite=True, frontend_from_hub=True)


def test_front_end_is_stored_only_if_it_changed(hub_frontend_directory):
    path = hub_frontend_directory / "segmentation/pytorch_model.bin"
    assert not any(key.startswith("frontend.") for key in read_checkpoint(path)["state_dict"])
    pipeline = birelnet.load(hub_frontend_directory)
    pipeline.segmentation_model.frontend.encoder.conv1.bias.data += 1
    birelnet.save(pipeline, hub_frontend_directory, overwrite=True, frontend_from_hub=True)
    assert birelnet.load(hub_frontend_directory).identify() == pipeline.identify()


@pytest.mark.parametrize("load", [birelnet.load, Pipeline.from_pretrained])
def test_cache_dir_applies_to_the_front_end(hub_frontend_directory, tmp_path, load):
    expected = load(hub_frontend_directory).identify()
    cache_directory = Path(constants.HF_HUB_CACHE).rename(tmp_path / "moved")
    with pytest.raises(BirelnetError, match=r"someone/whisper .* could not be downloaded"):
        load(hub_frontend_directory)
    assert load(hub_frontend_directory, cache_dir=cache_directory).identify() == expected


def test_concurrent_loads_leave_the_host_state_unchanged(hub_frontend_directory):
    def get_host_state():
        return (
            torch.get_rng_state().tolist(),
            set(torch.serialization.get_safe_globals()),
            transformers.logging.get_verbosity(),
            transformers.logging.is_progress_bar_enabled(),
            are_progress_bars_disabled(),
        )

    expected = get_host_state()
    with ThreadPoolExecutor(4) as executor:
        pipelines = list(executor.map(birelnet.load, [hub_frontend_directory] * 8))
    assert len({pipeline.identify() for pipeline in pipelines}) == 1
    assert get_host_state() == expected


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda c: c["pipeline"].update(name="pathlib.Path"), "names the pipeline pathlib.Path"),
        (lambda c: c.update(preprocessors={"x": {"name": "pathlib.Path"}}), "preprocessors"),
        (lambda c: c["pipeline"]["params"].update(format_version=99, new=1), "99.*upgrade"),
        (lambda c: c["pipeline"]["params"].update(plda="$model/absent"), "absent.* is missing"),
        (lambda c: c["pipeline"]["params"].update(embedding=3), "path or a hub id, got 3"),
        (lambda c: c["pipeline"].update(params=[1]), "params must be a mapping"),
        (lambda c: c["params"].update(clustering=1), "clustering must be a mapping"),
        (lambda c: c["params"]["clustering"].update(typo=1), "typo"),
        (lambda c: c["params"]["clustering"].update(Fa="high"), "Fa"),
    ],
)
def test_invalid_config_is_refused(directory, edit, message):
    edit_config(directory, edit)
    with pytest.raises(BirelnetError, match=message):
        birelnet.load(directory)


def test_damaged_plda_is_refused(directory):
    (directory / "plda/plda.npz").write_bytes(b"not an archive")
    with pytest.raises(BirelnetError, match="PLDA"):
        birelnet.load(directory)


def test_replacing_the_segmentation_keeps_everything_else(directory, tmp_path):
    original = birelnet.load(directory)
    model = load_model(directory / "segmentation/pytorch_model.bin").train()
    model.classifier.bias.data += 1
    save_model(model, tmp_path / "fine-tuned.ckpt")
    for segmentation in (model, tmp_path / "fine-tuned.ckpt", str(tmp_path / "fine-tuned.ckpt")):
        pipeline = birelnet.load(directory, segmentation=segmentation, device="cpu")
        assert pipeline.segmentation_model.classifier.bias.equal(model.classifier.bias)
        restored = pipeline.copy(segmentation=original.segmentation_model)
        assert restored.identify() == original.identify()
    assert model.training


def test_multilabel_replacement_keeps_the_clustering_and_warns(directory):
    model = load_model(directory / "segmentation/pytorch_model.bin")
    model.specifications = make_segmentation_specifications(10.0, 4, None)
    model.build()
    with pytest.warns(UserWarning, match="overlap and speech do not apply"):
        pipeline = birelnet.load(directory, segmentation=model)
    assert pipeline.get_hyperparameters()["Fa"] == 0.2


def test_invalid_segmentation_is_refused(directory):
    with pytest.raises(BirelnetError, match=r"typo\.ckpt: No such file"):
        birelnet.load(directory, segmentation="typo.ckpt")
    with pytest.raises(BirelnetError, match="speaker diarization model, got EmbeddingModel"):
        birelnet.load(directory, segmentation=directory / "embedding")


@pytest.mark.parametrize("name", ["segmentation", "segmentation/pytorch_model.bin"])
def test_checkpoint_as_the_source_points_to_the_segmentation_argument(directory, name):
    with pytest.raises(BirelnetError, match=r"load\(segmentation=CHECKPOINT\)"):
        birelnet.load(directory / name)


def test_embedding_of_another_pipeline_brings_its_hyperparameters(directory):
    pipeline = birelnet.load(RELEASED / "tuned", embedding=directory)
    assert pipeline.embedding_model.dimension == 16
    assert pipeline.get_hyperparameters()["Fa"] == 0.2
    assert pipeline.get_hyperparameters()["speech"] == 0.5
    assert pipeline.get_options()["excerpt_seconds"] == 2


def test_resnet34_uses_the_plda_of_community_1(directory, command, paper_hub, waveform, tmp_path):
    pipeline = birelnet.load(directory, embedding="resnet34")
    assert type(pipeline.embedding_model).__name__ == "WeSpeakerResNet34"
    expected = {"threshold": 0.6, "Fa": 0.07, "Fb": 0.8}
    assert expected.items() <= pipeline.get_hyperparameters().items()
    reloaded = Pipeline.from_pretrained(birelnet.save(pipeline, tmp_path / "saved"))
    assert reloaded.identify() == pipeline.to("cpu").identify()
    write_wav(tmp_path / "a.wav", crop_waveform(waveform, 11, 14))
    options = ("--pipeline", directory, "--embedding", "resnet34")
    assert command("diarize", tmp_path / "a.wav", *options)[0] == 0


def test_resnet34_without_access_asks_for_a_plda(directory, command, paper_hub, tmp_path):
    shutil.rmtree(tmp_path / "hub" / "models--pyannote--speaker-diarization-community-1")
    with pytest.raises(PLDAUnavailableError, match="--plda DIR"):
        birelnet.load(directory, embedding="resnet34")
    plda = make_random_plda(256)
    plda.save(tmp_path / "own" / "plda")
    options = ("--pipeline", directory, "--embedding", "resnet34", "--plda", tmp_path / "own")
    assert command("export", "-o", tmp_path / "output", *options)[0] == 0
    assert read_tree(tmp_path / "output" / "plda") == read_tree(tmp_path / "own" / "plda")
    with pytest.raises(BirelnetError, match="dimension 256"):
        birelnet.load(directory, embedding="resnet34", plda=directory)


def test_failed_download_prints_one_line(directory, command, hub):
    options = ("--pipeline", directory, "--embedding", "resnet34")
    exit_status, _, stderr = command("diarize", "--sample", *options)
    assert exit_status == 1
    assert stderr.count("\n") == 1
    assert "resnet34" in stderr.lower()
