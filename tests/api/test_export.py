import logging

import numpy as np
import onnxruntime
import pytest
import torch
from lightning import Trainer
from pyannote.audio import Pipeline

import pyannote_birelnet as birelnet
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.data.recording import Recordings
from pyannote_birelnet.models import onnx_export


@pytest.fixture(autouse=True)
def disable_debug_logging():
    """pytest would capture torch's tracing records, which are slow to format."""
    logging.disable(logging.DEBUG)
    yield
    logging.disable(logging.NOTSET)


def run_onnx(path, **inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    (output,) = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    return output


def assert_parity(actual, expected):
    """Compare with a tolerance that is small beside the variation between the examples."""
    expected = expected.detach().numpy()
    np.testing.assert_allclose(actual, expected, atol=0.02 * expected.std(0).mean(), rtol=0)


def test_lightning_checkpoint_becomes_a_pipeline(tiny_directory, dataset, command, tmp_path):
    original = birelnet.load(tiny_directory, device="cpu")
    model = birelnet.load(tiny_directory, device="cpu").segmentation_model
    recordings = Recordings(open_datasets(dataset)[0].recordings)
    model.task = birelnet.PowersetTask(recordings, batch_size=2, num_workers=0)
    trainer = Trainer(
        accelerator="cpu",
        max_steps=1,
        limit_val_batches=0,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        default_root_dir=tmp_path,
    )
    trainer.fit(model.train())
    trainer.save_checkpoint(tmp_path / "fine-tuned.ckpt")

    options = ("--pipeline", tiny_directory, "--segmentation", tmp_path / "fine-tuned.ckpt")
    assert command("export", "-o", tmp_path / "a", *options)[:2] == (0, f"wrote {tmp_path / 'a'}\n")
    birelnet.export(tmp_path / "b", original, segmentation=model)
    birelnet.export(tmp_path / "c", tiny_directory, segmentation=model)
    for name in "abc":
        exported = Pipeline.from_pretrained(tmp_path / name)
        assert exported.segmentation_model.classifier.weight.equal(model.classifier.weight)
        assert exported.identify() != original.identify()
        restored = exported.copy(segmentation=original.segmentation_model)
        assert restored.identify() == original.identify()
    exit_status, _, stderr = command("export", "-o", tmp_path / "a", *options)
    assert exit_status == 1
    assert "not empty" in stderr


def test_onnx_models_match_torch_and_do_not_outlive_their_weights(tiny_directory, tmp_path):
    directory = birelnet.export(tmp_path / "output", tiny_directory, onnx=True)
    pipeline = birelnet.load(directory, device="cpu")
    torch.manual_seed(0)
    waveforms = torch.randn(3, 1, 160000) * torch.tensor([0.001, 0.03, 0.5])[:, None, None]
    scores = run_onnx(directory / "segmentation/model.onnx", waveforms=waveforms)
    assert_parity(scores, pipeline.segmentation_model(waveforms))
    waveforms = waveforms[..., :21111]
    weights = torch.rand(3, 33)
    embeddings = run_onnx(directory / "embedding/model.onnx", waveforms=waveforms, weights=weights)
    assert_parity(embeddings, pipeline.embedding_model(waveforms, weights))
    for path in directory.rglob("*.onnx"):
        assert b"pyannote_birelnet/" not in path.read_bytes()
    birelnet.save(pipeline, directory, overwrite=True)
    assert list(directory.rglob("*.onnx")) == []


def test_missing_onnx_extra_is_reported_before_writing(tiny_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_export, "find_spec", lambda name: None)
    with pytest.raises(birelnet.BirelnetError, match=r"pip install .*\[onnx\]"):
        birelnet.export(tmp_path / "output", tiny_directory, onnx=True)
    assert list(tmp_path.iterdir()) == []
