import shutil

import numpy as np
import pytest
import torch
from helpers import TINY_BACKEND, make_random_plda, read_turns, save_encoder
from huggingface_hub import constants

import pyannote_birelnet as birelnet
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.cli import main

MAX_HUB_TIMEOUT = 1500  # seconds

torch.set_num_threads(1)  # the tests run in two processes


@pytest.fixture(params=["float32", "bfloat16"])
def precision(request):
    """Run a test in both precisions. A CPU may only emulate bfloat16, slowly: use short audio."""
    return request.param


@pytest.fixture(scope="session", autouse=True)
def cache_root(tmp_path_factory):
    """Keep the tests, and their subprocesses, out of the user's cache directory."""
    root = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIRELNET_CACHE", str(root))
        yield root


@pytest.fixture(scope="session", autouse=True)
def limit_hub_timeout():
    """Limit HF_HUB_ETAG_TIMEOUT: httpcore2 2.19 raises OverflowError above 2**31 milliseconds."""
    timeout = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_HUB_TIMEOUT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", timeout)
        patch.setenv("HF_HUB_ETAG_TIMEOUT", str(timeout))
        yield


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    root = tmp_path_factory.mktemp("encoders")
    for model_type in ("wavlm", "wav2vec2", "whisper"):
        save_encoder(model_type, root / model_type, normalize=model_type == "wav2vec2")
    return root


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An offline hub cache. Call it with a repository's name to get the directory of its files."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def create_repository(name):
        root = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        (root / "refs").mkdir(parents=True)
        (root / "refs" / "main").write_text("a" * 40)
        (root / "snapshots" / ("a" * 40)).mkdir(parents=True)
        return root / "snapshots" / ("a" * 40)

    return create_repository


@pytest.fixture
def paper_hub(hub, encoders):
    """The three repositories of the paper's recipe, with random weights."""
    from pyannote.audio.models.embedding import WeSpeakerResNet34

    from pyannote_birelnet.models.checkpoint import save_model
    from pyannote_birelnet.models.embedding import make_embedding_specifications

    shutil.copytree(encoders / "wavlm", hub("microsoft/wavlm-base-plus"), dirs_exist_ok=True)
    torch.manual_seed(0)
    resnet = WeSpeakerResNet34()
    resnet.specifications = make_embedding_specifications(5.0)
    save_model(resnet, hub("pyannote/wespeaker-voxceleb-resnet34-LM") / "pytorch_model.bin")
    make_random_plda(256).save(hub("pyannote/speaker-diarization-community-1") / "plda")


@pytest.fixture(scope="session")
def pipeline():
    """The bundled pipeline, in float32 so that its turns are the same on every CPU."""
    return birelnet.load(device="cpu", precision="float32")


@pytest.fixture(scope="session")
def waveform():
    return read_audio(birelnet.sample())


@pytest.fixture(scope="session")
def reference():
    return read_turns(birelnet.sample().with_suffix(".rttm"))


@pytest.fixture(scope="session")
def output(pipeline):
    return pipeline(birelnet.sample())


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Ten speakers, made of the sample's two at five speeds, with a noise and real turns."""
    root = tmp_path_factory.mktemp("corpus")
    birelnet.sample_speech(root / "speech")
    for name in ("noise", "music", "turns"):
        (root / name).mkdir()
    write_wav(root / "noise" / "hiss.wav", np.random.default_rng(0).normal(0, 0.05, 32000))
    write_wav(root / "music" / "tone.wav", 0.1 * np.sin(np.arange(32000) / 5))
    shutil.copy(birelnet.sample().with_suffix(".rttm"), root / "turns")
    return root


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, corpus):
    directory = tmp_path_factory.mktemp("dataset")
    birelnet.simulate(corpus, directory, count=6, duration=14, speakers=(2, 2))
    return directory


@pytest.fixture
def tiny_recipe(encoders):
    stage = {"epochs": 2, "epoch_size": 8, "batch_size": 4}
    model = {"frontend": str(encoders / "whisper"), "width": 16, "stride": 4}
    return {
        "segmentation": {
            "model": {**model, "backend": TINY_BACKEND},
            "duration": 4,
            "validation_size": 4,
            "stages": [stage],
        },
        "embedding": {"pretrained": "bundled"},
        "pipeline": {"segmentation_step": 0.5},
        "trials": 3,
    }


@pytest.fixture
def command(capsys, pipeline, monkeypatch):
    """Run `birelnet` in this process, and return (exit status, stdout, stderr).

    Without pipeline options, the command uses the `pipeline` fixture.
    """
    from pyannote_birelnet.pipelines import directory

    load = birelnet.load

    def load_shared_pipeline(*arguments, **options):
        return load(*arguments, **options) if any(arguments) or options else pipeline

    for module in (birelnet, directory):
        monkeypatch.setattr(module, "load", load_shared_pipeline)

    def run_command(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run_command


@pytest.fixture(scope="session")
def tiny_directory(tmp_path_factory, encoders):
    """A pipeline directory with tiny random models. Copy it before changing it."""
    torch.manual_seed(0)
    segmentation = birelnet.SegmentationModel(
        str(encoders / "whisper"), width=16, stride=4, backend=TINY_BACKEND
    )
    embedding = birelnet.EmbeddingModel(channels=(4, 4, 8), width=16, pooled=16, dimension=16)
    pipeline = birelnet.DiarizationPipeline(
        segmentation, embedding, make_random_plda(16), segmentation_step=0.5, excerpt_seconds=2
    )
    pipeline.instantiate({"speech": 0.7, "threshold": 0.55, "Fa": 0.2})
    return birelnet.save(pipeline, tmp_path_factory.mktemp("tiny") / "pipeline")
