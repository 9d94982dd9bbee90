import shutil

import numpy as np
import pytest
import torch
from helpers import TINY_BACKEND
from lightning.fabric.utilities.data import AttributeDict
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from omegaconf import OmegaConf
from pyannote.audio import Model
from pyannote.audio.core.task import Specifications
from pyannote.audio.models.embedding import XVectorSincNet

from pyannote_birelnet import BirelnetError, SegmentationModel
from pyannote_birelnet.models.checkpoint import (
    average_models,
    compute_weights_digest,
    load_model,
    read_checkpoint,
    save_model,
)
from pyannote_birelnet.models.embedding import make_embedding_specifications


@pytest.fixture
def path(tiny_directory, tmp_path):
    return shutil.copyfile(tiny_directory / "segmentation/pytorch_model.bin", tmp_path / "a.ckpt")


def edit_checkpoint(path, edit):
    checkpoint = torch.load(path, weights_only=False)
    edit(checkpoint)
    torch.save(checkpoint, path)


@pytest.mark.parametrize("model_type", ["wavlm", "wav2vec2", "whisper"])
def test_both_loaders_work_without_the_front_end_source(encoders, model_type, tmp_path, hub):
    source = shutil.copytree(encoders / model_type, tmp_path / "source")
    model = SegmentationModel(str(source), width=16, backend=TINY_BACKEND, standardize=True).eval()
    save_model(model, tmp_path / "model.bin")
    shutil.rmtree(source)
    waveforms = torch.randn(1, 1, 8000)
    for load in (Model.from_pretrained, load_model):
        torch.testing.assert_close(load(tmp_path / "model.bin").eval()(waveforms), model(waveforms))
    assert str(tmp_path).encode() not in (tmp_path / "model.bin").read_bytes()
    assert model.hparams["frontend"]["source"] == str(source)


@pytest.mark.parametrize("load", [load_model, Model.from_pretrained])
def test_float16_front_end_loads_as_float32(path, load):
    model = load_model(path)
    for weight in model.frontend.parameters():
        weight.data = weight.data.half().float()
    save_model(model, path)
    stored = read_checkpoint(path)["state_dict"]
    assert stored["frontend.encoder.conv1.weight"].dtype == torch.float16
    loaded = load(path)
    assert {weight.dtype for weight in loaded.parameters()} == {torch.float32}
    assert compute_weights_digest(loaded) == compute_weights_digest(model)


@pytest.mark.parametrize("load", [load_model, lambda p: Model.from_pretrained(p, strict=False)])
def test_missing_weight_is_an_error(path, load):
    edit_checkpoint(path, lambda c: c["state_dict"].pop("frontend.encoder.conv1.weight"))
    with pytest.raises(BirelnetError, match="lacks 1 weights"):
        load(path)


def test_unknown_hyperparameter_is_an_error(path):
    edit_checkpoint(path, lambda c: c["hyper_parameters"].update(rotary=True))
    with pytest.raises(BirelnetError, match="no hyperparameter rotary=True; upgrade"):
        load_model(path)


def test_unknown_hyperparameter_of_a_pyannote_model_is_a_warning(path):
    model = XVectorSincNet()
    model.specifications = make_embedding_specifications(2.0)
    model.hparams["obsolete"] = 1
    save_model(model, path)
    with pytest.warns(UserWarning, match="no hyperparameter obsolete=1, which"):
        assert compute_weights_digest(load_model(path)) == compute_weights_digest(model)


@pytest.mark.parametrize("container", [OmegaConf.create, AttributeDict])
def test_callbacks_and_config_objects_are_not_constructed(path, container, monkeypatch):
    expected = load_model(path)

    def add_objects(checkpoint):
        checkpoint["hyper_parameters"] = container(checkpoint["hyper_parameters"])
        checkpoint["callbacks"] = {ModelCheckpoint: {"directory": path, "best": np.float64(1)}}
        checkpoint["callback"] = EarlyStopping("loss")
        checkpoint["config"] = OmegaConf.create({"a": [1, {"b": None}]})

    edit_checkpoint(path, add_objects)
    monkeypatch.setattr(EarlyStopping, "__setstate__", pytest.fail, raising=False)
    model = load_model(path)
    assert model.hparams == expected.hparams
    assert compute_weights_digest(model) == compute_weights_digest(expected)


def test_pickled_function_is_not_called(path, tmp_path):
    class FileCopy:
        def __reduce__(self):
            return shutil.copyfile, (str(path), str(tmp_path / "copy"))

    edit_checkpoint(path, lambda c: c.update(extra=FileCopy()))
    load_model(path)
    assert not (tmp_path / "copy").exists()


def test_unknown_model_class_is_refused(path):
    architecture = {"module": "pathlib", "class": "Path"}
    edit_checkpoint(path, lambda c: c["pyannote.audio"].update(architecture=architecture))
    with pytest.raises(BirelnetError, match="not a known model"):
        load_model(path)


@pytest.mark.parametrize("ratio", [0, 0.001, 0.5, 0.999])
def test_truncated_checkpoint_gives_one_line(path, ratio):
    content = path.read_bytes()
    path.write_bytes(content[: int(ratio * len(content))])
    with pytest.raises(BirelnetError, match=r"\A.*a\.ckpt is damaged.*\Z"):
        load_model(path)


def test_loading_keeps_the_safe_globals_of_the_host(path):
    with torch.serialization.safe_globals([Specifications]):
        expected = set(torch.serialization.get_safe_globals())
        load_model(path)
        assert set(torch.serialization.get_safe_globals()) == expected


def test_average_lies_halfway_and_changes_neither_model(path):
    first = load_model(path)
    second = load_model(path)
    second.classifier.bias.data += 2
    average = average_models(first, second)
    torch.testing.assert_close(average.classifier.bias, first.classifier.bias + 1)
    torch.testing.assert_close(second.classifier.bias, first.classifier.bias + 2)
