import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from pyannote.audio import Pipeline
from pyannote.audio.models.embedding import XVectorMFCC

import pyannote_birelnet as birelnet
from pyannote_birelnet.models.checkpoint import load_model, save_model
from pyannote_birelnet.models.embedding import make_embedding_specifications

SHORT_STAGE = {"epochs": 1, "epoch_size": 4, "batch_size": 2}
SHORT_PAPER_RUN = {
    "segmentation.duration": 2,
    "segmentation.validation_size": 2,
    "segmentation.model.width": 16,
    **{f"segmentation.stages.{n}.{key}": x for n in (0, 1) for key, x in SHORT_STAGE.items()},
    "pipeline.segmentation_step": 1,
}


@pytest.fixture
def small_dataset(dataset, tmp_path):
    (tmp_path / "data").mkdir()
    for audio in sorted(dataset.glob("*.wav"))[:3]:
        for path in (audio, audio.with_suffix(".rttm")):
            shutil.copy(path, tmp_path / "data")
    return tmp_path / "data"


def test_the_paper_recipe_gives_a_pipeline_that_pyannote_loads(
    paper_hub, small_dataset, tmp_path, command
):
    output_directory = tmp_path / "output"
    options = [f"--set={key}={value}" for key, value in (SHORT_PAPER_RUN | {"trials": 2}).items()]
    code, stdout, _ = command("train", small_dataset, "-o", output_directory, *options)
    assert code == 0
    assert "DER on the test recordings" in stdout
    pipeline = Pipeline.from_pretrained(output_directory)
    assert type(pipeline.segmentation_model.frontend.encoder).__name__ == "WavLMModel"
    assert type(pipeline.embedding_model).__name__ == "WeSpeakerResNet34"
    first, second = (
        load_model(output_directory / f"run/segmentation/{n}/pytorch_model.bin").frontend
        for n in (1, 2)
    )
    published = pipeline.segmentation_model.published_frontend()
    assert all(weight.equal(published[key]) for key, weight in first.state_dict().items())
    assert not all(weight.equal(published[key]) for key, weight in second.state_dict().items())
    seen = json.loads((output_directory / "run/recordings.json").read_text())
    assert len(seen["audio_digests"]) == 2  # not the test recording
    assert "not empty" in command("train", small_dataset, "-o", output_directory, *options)[2]


def test_a_plda_is_fitted_if_the_published_one_is_not_accessible(
    paper_hub, corpus, tiny_recipe, tmp_path, caplog
):
    (gated_repository,) = (tmp_path / "hub").glob("*community-1")
    shutil.rmtree(gated_repository)
    overrides = {"embedding.pretrained": "resnet34", "plda.conversations": 1, "trials": 0}
    birelnet.train(corpus, tmp_path / "output", tiny_recipe, overrides)
    assert "will be fitted" in caplog.text
    assert birelnet.load(tmp_path / "output").plda(np.ones((1, 256))).shape == (1, 128)


def test_a_plda_is_fitted_for_an_embedding_checkpoint(corpus, tiny_recipe, tmp_path):
    model = XVectorMFCC(dimension=12)
    model.specifications = make_embedding_specifications(2.0)
    save_model(model, tmp_path / "xvector.bin")
    overrides = {"embedding.pretrained": str(tmp_path / "xvector.bin"), "plda.conversations": 2}
    birelnet.train(corpus, tmp_path / "output", tiny_recipe, overrides | {"trials": 0})
    assert birelnet.load(tmp_path / "output").plda.phi.shape == (12,)
    for path in (tmp_path / "output").rglob("*.*"):
        assert str(tmp_path.parent).encode() not in path.read_bytes(), path


def test_a_stage_moves_the_stride_into_the_front_end(corpus, tiny_recipe, tmp_path):
    stages = tiny_recipe["segmentation"]["stages"]
    stages.append({**stages[0], "frontend_stride": 2, "freeze_frontend": False})
    birelnet.train(corpus, tmp_path, tiny_recipe, only="segmentation")
    first, second = map(load_model, sorted(tmp_path.glob("run/segmentation/*/pytorch_model.bin")))
    assert (second.hparams["stride"], second.hparams["frontend_stride"]) == (2, 2)
    assert second.frontend.hop == 2 * first.frontend.hop
    assert second.receptive_field.step == first.receptive_field.step
    assert not second.frontend.encoder.conv2.weight.equal(first.frontend.encoder.conv2.weight)
    with pytest.raises(birelnet.BirelnetError, match="total stride of 4, got 3"):
        second.set_frontend_stride(3)


def test_a_run_reuses_the_model_that_only_trained(corpus, tiny_recipe, tmp_path):
    tiny_recipe["plda"] = {"conversations": 4}
    tiny_recipe["simulated"] = {"conversations": 1, "duration": 8}
    tiny_recipe["embedding"] = {
        "pretrained": None,
        "model": {"channels": [4, 4, 4], "width": 16, "pooled": 16, "dimension": 8},
        "validation_size": 12,
        "stages": [{"epochs": 1, "epoch_size": 12, "batch_size": 6}],
    }
    assert birelnet.train(corpus, tmp_path, tiny_recipe, only="embedding") is None
    model_path = tmp_path / "run/embedding/1/pytorch_model.bin"
    modification_time = model_path.stat().st_mtime_ns
    result = birelnet.train(corpus, tmp_path, tiny_recipe)
    assert model_path.stat().st_mtime_ns == modification_time
    saved_model = birelnet.load(tmp_path).embedding_model
    torch.testing.assert_close(saved_model.state_dict(), load_model(model_path).state_dict())
    assert result.pipeline.plda.phi.shape == (8,)
    assert result.der.keys() == {"dev", "test"}
    assert not [*tmp_path.rglob("*.wav"), *tmp_path.rglob("*.npy"), *tmp_path.rglob("*.ckpt")]


def test_an_interrupted_run_resumes_and_another_run_is_refused(
    small_dataset, tiny_recipe, tmp_path, monkeypatch
):
    steps = []
    training_step = birelnet.PowersetTask.training_step

    def interrupt_once(task, batch, index):
        steps.append(task.model.global_step)
        if steps == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return training_step(task, batch, index)

    monkeypatch.setattr(birelnet.PowersetTask, "training_step", interrupt_once)
    overrides = {"segmentation.stages.0.epochs": 3, "trials": 0}
    with pytest.raises(KeyboardInterrupt):
        birelnet.train(small_dataset, tmp_path / "output", tiny_recipe, overrides)
    with pytest.raises(birelnet.BirelnetError, match="not empty"):
        birelnet.train(small_dataset, tmp_path / "output", tiny_recipe)
    birelnet.train(small_dataset, tmp_path / "output", tiny_recipe, overrides)
    assert steps[:5] == [0, 1, 2, 3, 3]
    assert steps[-1] == 5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"system": "end-to-end"}, "needs segmentation.encoding"),
        ({"segmentation.stages": []}, "stages is empty"),
        ({"pipeline.step": 1}, "unknown key pipeline.step"),
        ({"parameters.clustering.Fc": 1}, "clustering.Fc"),
        ({"parameters.clustering.Fa": 0}, "Fa must be greater than 0"),
    ],
)
def test_an_invalid_recipe_is_refused_before_anything_is_written(
    dataset, tiny_recipe, tmp_path, overrides, message
):
    with pytest.raises(birelnet.BirelnetError, match=message):
        birelnet.train(dataset, tmp_path / "output", tiny_recipe, overrides)
    assert not (tmp_path / "output").exists()


def test_a_compiled_back_end_learns_the_same_weights(
    small_dataset, tiny_recipe, tmp_path, monkeypatch
):
    graphs = []
    compile_function = torch.compile

    def record_graph(graph, inputs):  # replaces inductor, which needs a minute and a C++ compiler
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda call: compile_function(call, backend=record_graph))
    weights = []
    for is_compiled in (False, True):
        overrides = {"machine.compile": is_compiled, "trials": 0}
        result = birelnet.train(small_dataset, tmp_path / str(is_compiled), tiny_recipe, overrides)
        weights.append(result.pipeline.segmentation_model.state_dict())
    assert graphs
    torch.testing.assert_close(*weights)


def test_two_ranks_sample_different_examples_and_agree_on_the_weights(
    small_dataset, tiny_recipe, tmp_path
):
    stage = {"epochs": 1, "epoch_size": 16, "batch_size": 4, "freeze_frontend": False}
    tiny_recipe["segmentation"]["stages"] = [stage, dict(stage)]
    tiny_recipe["machine"] = {"devices": 2, "accelerator": "cpu"}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(tiny_recipe))
    (tmp_path / "script.py").write_text("""
import pyannote_birelnet as birelnet

training_step = birelnet.PowersetTask.training_step

def record_step(task, batch, index):
    with open(f"rank{task.trainer.global_rank}.txt", "a") as file:
        print(batch["X"].sum().item(), task.model.classifier.weight.sum().item(), file=file)
    return training_step(task, batch, index)

birelnet.PowersetTask.training_step = record_step
birelnet.train("data", "output", "recipe.yaml", minutes=10, overwrite=True)
""")
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, check=True, timeout=600
    )
    first, second = (np.loadtxt(tmp_path / f"rank{rank}.txt") for rank in (0, 1))
    assert first.shape == (4, 2)
    assert len({*first[:, 0], *second[:, 0]}) == 8
    assert first[:, 1].tolist() == second[:, 1].tolist()
    assert birelnet.load(tmp_path / "output").segmentation_model.specifications.duration == 4
