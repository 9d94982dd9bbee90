"""`accelerate` against the stock pipeline that it replaces."""

import math

import numpy as np
import pytest
import torch
import yaml
from helpers import crop_waveform, make_random_plda
from pyannote.audio import Pipeline
from pyannote.audio.models.embedding import WeSpeakerResNet34
from pyannote.audio.models.segmentation import PyanNet
from pyannote.audio.pipelines import SpeakerDiarization
from pyannote.core import Annotation

import pyannote_birelnet as birelnet
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.audio.loudness import normalize_loudness
from pyannote_birelnet.models.checkpoint import compute_weights_digest, save_model
from pyannote_birelnet.models.embedding import make_embedding_specifications
from pyannote_birelnet.models.segmentation import make_segmentation_specifications
from pyannote_birelnet.pipelines.pyannote_compat import get_stock_models
from pyannote_birelnet.simulation.acoustics import change_speed

LINKAGE = {"threshold": 0.7, "method": "centroid", "min_cluster_size": 2}


def to_audio_file(waveform):
    return {"waveform": torch.from_numpy(waveform)[None], "sample_rate": 16000, "uri": "test"}


def list_turns(annotation, max_end):
    turns = (
        (round(segment.start, 4), round(min(segment.end, max_end), 4), label)
        for segment, _, label in annotation.itertracks(yield_label=True)
    )
    return sorted(turn for turn in turns if turn[0] < turn[1])


def assert_same_output(actual, expected):
    for name in ("speaker_diarization", "exclusive_speaker_diarization"):
        expected_turns = list_turns(getattr(expected, name), actual.duration)
        assert list_turns(getattr(actual, name), math.inf) == expected_turns
    np.testing.assert_allclose(actual.speaker_embeddings, expected.speaker_embeddings, atol=5e-3)


@pytest.fixture(scope="module")
def conversation(waveform):
    """Four speakers."""
    original = crop_waveform(waveform, 10, 30)
    slowed = change_speed(crop_waveform(waveform, 10, 23), 0.8)
    return normalize_loudness(np.concatenate([original, slowed], dtype=np.float32)[:580800])


@pytest.mark.parametrize(
    ("clustering", "exclude"), [("VBxClustering", True), ("AgglomerativeClustering", False)]
)
def test_trained_models_give_the_same_turns(pipeline, conversation, clustering, exclude):
    options = {
        "segmentation_step": 0.25,
        "embedding_exclude_overlap": exclude,
        "clustering": clustering,
    }
    stock = SpeakerDiarization(**pipeline.get_parts(), **options)
    parameters = (
        {"threshold": 0.6, "Fa": 0.3, "Fb": 0.8} if clustering == "VBxClustering" else LINKAGE
    )
    pause = {"min_duration_off": 0.0 if exclude else 0.3}
    stock.instantiate({"segmentation": pause, "clustering": parameters})
    accelerated = birelnet.accelerate(stock, "float32")
    file = to_audio_file(conversation)
    stock.training = accelerated.training = True  # so that each runs its networks once
    for bounds in ({}, {"num_speakers": 2}, {"min_speakers": 5}, {"max_speakers": 1}):
        assert_same_output(accelerated.apply(file, **bounds), stock.apply(file, **bounds))
    assert len(accelerated.apply(file).speaker_diarization.labels()) > 2


@pytest.fixture(scope="module")
def community(tmp_path_factory, waveform):
    """community-1's architecture and layout, with random weights and a shorter chunk."""
    directory = tmp_path_factory.mktemp("community")
    torch.manual_seed(1)
    segmentation = PyanNet(lstm={"num_layers": 1})
    embedding = WeSpeakerResNet34()
    segmentation.specifications = make_segmentation_specifications(2, 3)
    segmentation.build()
    segmentation.classifier.weight.data *= 300
    outputs = segmentation(torch.from_numpy(crop_waveform(waveform, 11, 13))[None, None])
    segmentation.classifier.bias.data -= outputs.mean((0, 1))  # so that every class is predicted
    segmentation.classifier.bias.data[1] += outputs.std(1).mean()
    embedding.specifications = make_embedding_specifications(5.0)
    embedding(torch.randn(2, 1, 8000))  # makes the batch norms' statistics non-trivial
    for name, model in (("segmentation", segmentation), ("embedding", embedding)):
        save_model(model, directory / name / "pytorch_model.bin")
    make_random_plda(256).save(directory / "plda")
    arguments = {name: f"$model/{name}" for name in ("segmentation", "embedding", "plda")}
    arguments |= {"embedding_exclude_overlap": True, "segmentation_step": 0.5}
    arguments |= {"clustering": "VBxClustering", "embedding_batch_size": 32}
    config = {
        "pipeline": {"name": "pyannote.audio.pipelines.SpeakerDiarization", "params": arguments},
        "params": {
            "clustering": {"threshold": 0.6, "Fa": 0.07, "Fb": 0.8},
            "segmentation": {"min_duration_off": 0.0},
        },
    }
    (directory / "config.yaml").write_text(yaml.safe_dump(config))
    return directory


def test_community_1s_architecture_equals_stock_from_every_entry_point(
    community, waveform, command, tmp_path
):
    file = to_audio_file(crop_waveform(waveform, 11, 15.5))
    stock = Pipeline.from_pretrained(community)
    stock_models = get_stock_models(stock).values()
    digests = list(map(compute_weights_digest, stock_models))
    accelerated = birelnet.accelerate(stock, "float32")
    expected = stock(file)
    assert len(expected.speaker_diarization) > 3
    assert accelerated.default_parameters()["clustering"] == stock.clustering.parameters(
        instantiated=True
    )
    reloaded = Pipeline.from_pretrained(birelnet.save(accelerated, tmp_path / "saved"))
    reloaded.precision = "float32"
    for pipeline in (accelerated, birelnet.load(community, precision="float32"), reloaded):
        assert_same_output(pipeline(file), expected)
    accelerated.to("meta")
    assert list(map(compute_weights_digest, stock_models)) == digests
    write_wav(tmp_path / "a.wav", file["waveform"][0].numpy())
    arguments = "--pipeline", community, "--precision", "float32", "--step", 1
    exit_code, stdout, _ = command("diarize", tmp_path / "a.wav", *arguments)
    assert exit_code == 0
    assert "SPEAKER_00" in stdout


def test_a_stock_pipeline_can_be_adapted(community, dataset, tmp_path):
    changes = {"segmentation.stages.0.epochs": 1, "segmentation.stages.0.epoch_size": 120}
    start = birelnet.load(community, step=1).copy(
        embedding=birelnet.EmbeddingModel((2, 2, 2), 8, 8, 8), plda=make_random_plda(8)
    )
    result = birelnet.adapt(dataset, tmp_path, start, overrides={**changes, "trials": 2})
    assert result.after < result.before and "fine-tuned" in result.kept
    assert (
        Pipeline.from_pretrained(tmp_path).identify_networks()
        == result.pipeline.identify_networks()
    )


def test_legacy_output_is_kept_and_other_pipelines_are_refused(pipeline, conversation):
    stock = SpeakerDiarization(True, **pipeline.get_parts(), segmentation_step=1)
    assert isinstance(birelnet.accelerate(stock)(to_audio_file(conversation[:48000])), Annotation)
    kmeans = SpeakerDiarization(**pipeline.get_parts(), clustering="KMeansClustering")
    for other, message in ((kmeans, "not KMeansClustering"), (Pipeline(), "not Pipeline")):
        with pytest.raises(birelnet.BirelnetError, match=message):
            birelnet.accelerate(other)
