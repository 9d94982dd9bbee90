import numpy as np
import pytest
import torch
from pyannote.audio.models.embedding import WeSpeakerResNet34

from pyannote_birelnet.inference import embedding
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.segmentation import Segmentation


def test_shared_frames_equal_pooling_from_the_whole_recording(
    pipeline, waveform, make_outputs, monkeypatch
):
    monkeypatch.setattr(embedding, "CPU_BLOCK_SIZE", 100000)
    model = pipeline.embedding_model
    hop = model.encoder.hop
    samples = torch.from_numpy(waveform)
    segmentation = make_outputs(2, 11, step_size=32000).segmentation
    with torch.no_grad():
        frames = model.forward_frames(samples[None, None])[0]
        chunks = frames.unfold(0, 160000 // hop, 32000 // hop).mT
        expected = model.forward_embedding(chunks, torch.from_numpy(segmentation.active).mT)
    actual = embedding.extract_embeddings(model, samples, segmentation, 4, lambda *_: None)
    np.testing.assert_allclose(actual[:, :2], expected[:, :2], atol=1e-3)
    assert not actual[:, 2].any()


def test_one_resnet_pass_equals_a_pass_per_speaker_without_overlap(waveform):
    torch.manual_seed(0)
    model = WeSpeakerResNet34().eval()
    samples = torch.from_numpy(waveform[-32000:].copy())
    active = np.zeros((1, 50, 2), bool)
    active[0, :30, 0] = True
    active[0, 20:, 1] = True
    segmentation = Segmentation(ChunkLayout(32000, 32000, 32000, 0.04, 0.04), active, active)
    masks = torch.tensor([[1.0] * 20 + [0] * 30, [0] * 30 + [1] * 20])
    with torch.no_grad():
        expected = model(samples.expand(2, 1, -1), weights=masks)
    actual = embedding.extract_embeddings(model, samples, segmentation, 4, lambda *_: None)
    np.testing.assert_allclose(actual[0], expected, atol=1e-4)


@pytest.mark.parametrize(("sample_count", "start_frame"), [(192000, 0), (191700, 40)])
def test_skipping_non_speech_leaves_the_required_frames_unchanged(
    pipeline, waveform, sample_count, start_frame
):
    model = pipeline.embedding_model
    arguments = (model, model.encoder, waveform[-sample_count:], start_frame, 310, torch.float32)
    is_required = np.zeros(310 - start_frame, bool)
    is_required[[0, 1, 120, 130, -12, -11, -1]] = True
    with torch.no_grad():
        expected = embedding.encode_frames(*arguments)
        actual = embedding.encode_frames(*arguments, is_required)
    np.testing.assert_allclose(actual[is_required], expected[is_required], atol=1e-4)
    assert not torch.allclose(actual, expected, atol=1e-2)


def test_skipping_pauses_gives_the_encoder_few_input_lengths(pipeline, waveform):
    model = pipeline.embedding_model
    lengths = set()

    def record_length(samples):
        lengths.add(samples.shape[-1] / model.encoder.hop)
        return torch.zeros(1, samples.shape[-1] // model.encoder.hop, 1)

    for required_count in range(1, 140):
        is_required = np.arange(400) < required_count
        embedding.encode_frames(model, record_length, waveform, 50, 450, torch.float32, is_required)
    assert lengths == {64, 128, 192}
