"""The segmentation and embedding Models."""

import pytest
import torch
import transformers
from helpers import TINY_BACKEND, save_encoder
from pyannote.audio.pipelines import SpeakerDiarization

import pyannote_birelnet as birelnet
from pyannote_birelnet import EmbeddingModel, SegmentationModel
from pyannote_birelnet.annotations.turns import Turn, from_annotation
from pyannote_birelnet.metrics.scoring import Comparison

FRONTEND_TYPES = ["wavlm", "wav2vec2", "whisper"]


def make_tiny_model(directory, **options):
    return SegmentationModel(str(directory), width=16, backend=TINY_BACKEND, **options)


def test_the_defaults_are_the_papers(hub):
    save_encoder("wavlm", hub("microsoft/wavlm-base-plus"), width=768, layers=12)
    model = SegmentationModel().eval()
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    assert trained == pytest.approx(8.6e6, rel=0.01)
    retention = model.backend[3].backwards.retention
    assert (len(model.backend), retention.heads, retention.chunk) == (4, 4, 100)
    assert retention.decay.tolist() == [1] * 4
    torch.testing.assert_close(model.layer_sum.logits.softmax(0), torch.full([12], 1 / 12))
    assert model.num_frames(160000) == 499
    torch.testing.assert_close(model(torch.randn(1, 1, 16000)).exp().sum(-1), torch.ones(1, 49))
    assert (model.dimension, model.specifications.duration) == (11, 10)


@pytest.mark.parametrize("frontend_type", ["wavlm", "wav2vec2"])
def test_front_end_gives_transformers_layer_outputs_even_in_training(encoders, frontend_type):
    waveforms = 0.1 * torch.randn(2, 8000) + 0.01
    extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(encoders / frontend_type)
    prepared = extractor(list(waveforms.numpy()), sampling_rate=16000, return_tensors="pt")
    original = transformers.AutoModel.from_pretrained(encoders / frontend_type)
    expected = original(prepared.input_values, output_hidden_states=True).hidden_states[1:]
    model = make_tiny_model(encoders / frontend_type).train()
    torch.testing.assert_close(model.frontend(waveforms), list(expected), atol=1e-4, rtol=1e-4)
    model.set_frontend_frozen(False)
    assert {len(model.frontend(waveforms)) for _ in range(30)} == {2}


def test_whisper_front_end_equals_transformers_on_real_weights(waveform):
    name = "openai/whisper-tiny"
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
    features = extractor(waveform, sampling_rate=16000, return_tensors="pt").input_features
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    with torch.no_grad():
        expected = encoder(features, output_hidden_states=True).hidden_states[1:3]
        actual = make_tiny_model(name, frontend_layers=2).frontend(torch.from_numpy(waveform)[None])
        actual = [layer + encoder.embed_positions.weight for layer in actual]
    torch.testing.assert_close(actual, list(expected), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("frontend_type", FRONTEND_TYPES)
@pytest.mark.parametrize("frozen", [True, False])
def test_every_trainable_weight_gets_a_gradient(encoders, frontend_type, frozen):
    model = make_tiny_model(encoders / frontend_type, freeze_frontend=frozen).train()
    model(torch.randn(2, 1, 8000))[..., 0].sum().backward()
    for name, weight in model.named_parameters():
        assert (weight.grad is None) == (frozen and name.startswith("frontend.")), name


@pytest.mark.parametrize("frontend_type", FRONTEND_TYPES)
@pytest.mark.parametrize(("stride", "samples"), [(1, 4000), (2, 4321), (3, 16159)])
def test_frame_count_matches_the_output_and_the_receptive_field(
    encoders, frontend_type, stride, samples
):
    model = make_tiny_model(encoders / frontend_type, stride=stride).eval()
    assert model(torch.randn(1, 1, samples)).shape[1] == model.num_frames(samples)
    assert model.num_frames(model.receptive_field_size(7)) == 7
    assert (model.receptive_field.start, model.receptive_field.step) == (0, 0.02 * stride)


def test_embedding_pools_all_speakers_at_once():
    model, x, masks = EmbeddingModel().eval(), torch.randn(2, 1, 32000), torch.rand(2, 3, 99)
    each = torch.stack([model(x, weights=masks[:, speaker]) for speaker in range(3)], 1)
    torch.testing.assert_close(model(x, weights=masks), each)


def test_the_models_work_in_an_untouched_stock_pipeline(pipeline, waveform, reference):
    stock = SpeakerDiarization(
        segmentation=pipeline.segmentation_model,
        embedding=pipeline.embedding_model,
        plda=pipeline.plda,
        segmentation_step=0.25,
        embedding_exclude_overlap=True,
    )
    stock.instantiate(stock.default_parameters())
    file = {"waveform": torch.from_numpy(waveform)[None], "sample_rate": 16000}
    actual = stock(file, num_speakers=2).speaker_diarization
    score = Comparison(reference, from_annotation(actual), [Turn(0, 30, "")]).score()
    assert score.found_speakers == 2 and score.percent(score.missed + score.false_alarm) < 15


def make_eend_model(**options):
    torch.manual_seed(0)
    backend = {"name": "attention", "blocks": 3, "dropout": 0}
    return birelnet.SegmentationModel(
        "log-mel", width=16, backend=backend, attractors=True, **options
    )


def test_self_conditioning_feeds_each_prediction_to_the_next_block():
    model, x = make_eend_model(self_conditioning=True).eval(), torch.randn(2, 1, 32000)
    assert model.features(x).shape == (2, 20, 1, 345)
    torch.testing.assert_close(model(x), make_eend_model().eval()(x))  # the matrix starts at zero
    (matrix,) = model.feedback
    torch.nn.init.normal_(matrix.weight)
    frames, (*blocks, norm) = model.project(model.features(x)), model.backend
    for block in blocks:
        normed = norm(frames := block(frames))
        attractors = model.classifier.attention(model.classifier.queries.expand(2, -1, -1), normed)
        prediction = (normed @ attractors.mT / 4).sigmoid()
        frames = frames + prediction @ attractors @ matrix.weight.T
    torch.testing.assert_close(model(x), prediction)


@pytest.mark.parametrize("sample_count", [4000, 16159])
def test_frontend_stride_halves_the_frames_in_the_module_and_in_its_frozen_copy(
    encoders, sample_count
):
    model = make_tiny_model(encoders / "whisper", frontend_stride=2).eval()
    waveforms = torch.randn(2, sample_count)
    expected = model.frontend(waveforms)
    assert expected[0].shape[1] == model.num_frames(sample_count) == sample_count // 640
    actual = model.frontend(waveforms, model.frontend.frozen(torch.float32))
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    with pytest.raises(ValueError, match="requires a Whisper"):
        make_tiny_model(encoders / "wavlm", frontend_stride=2)
