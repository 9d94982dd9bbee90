import gc
import weakref
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from helpers import TINY_BACKEND
from pyannote.audio import Inference

from pyannote_birelnet import SegmentationModel
from pyannote_birelnet.inference import batches
from pyannote_birelnet.inference import segmentation as segmentation_module
from pyannote_birelnet.inference.batches import extract_chunks, run_in_batches
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.segmentation import run_segmentation


def ignore_progress(completed, total):
    pass


@pytest.mark.parametrize("duration", [3.3, 10, 17.51])
def test_segmentation_equals_stock_inference(pipeline, waveform, duration):
    model = pipeline.segmentation_model
    samples = torch.from_numpy(10 * waveform[-int(duration * 16000) :])
    stock = Inference(model, step=model.specifications.duration / 4, skip_aggregation=True)
    expected = stock({"waveform": samples[None], "sample_rate": 16000}).data
    layout = ChunkLayout.from_model(model, len(samples), 0.25)
    segmentation = run_segmentation(model, samples, layout, 3, False, ignore_progress)
    segmentation.mask_padding()
    frames = layout.start_frames[:, None] + np.arange(segmentation.chunk_frames)
    is_inside = frames < duration / layout.frame_step
    assert segmentation.active.shape == expected.shape
    assert not segmentation.active[~is_inside].any()
    assert (segmentation.active != expected)[is_inside].mean() < 1e-3


@pytest.mark.parametrize("encoder", ["whisper", "wavlm"])
@pytest.mark.parametrize("batch_size", [1, 3])
def test_shared_frames_equal_one_long_feature_sequence(encoders, waveform, encoder, batch_size):
    model = SegmentationModel(str(encoders / encoder), stride=2, width=16, backend=TINY_BACKEND)
    model.eval()
    samples = torch.from_numpy(waveform[:415000])
    chunk_frames = model.num_frames(160000)
    layout = ChunkLayout.from_model(model, len(samples), 0.3)
    starts = range(0, 4 * chunk_frames * 640, chunk_frames * 640)
    blocks = extract_chunks(samples, starts, model.receptive_field_size(chunk_frames), model.device)
    with torch.no_grad():
        features = model.project(model.features(blocks)).flatten(0, 1)
        chunks = [features[start : start + chunk_frames] for start in layout.start_frames]
        log_probabilities = model.decode(torch.stack(chunks))
    expected = log_probabilities.exp()[..., [1, 5, 6, 7]].sum(-1)  # local speaker 0's classes
    segmentation = run_segmentation(model, samples, layout, batch_size, True, ignore_progress)
    np.testing.assert_allclose(segmentation.probability[:-1, :, 0], expected[:-1], atol=1e-3)


def test_out_of_memory_with_a_single_item_is_raised():
    sizes = []

    def run_batch(batch):
        sizes.append(batch.stop - batch.start)
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        run_in_batches(5, 4, run_batch, ignore_progress)
    assert sizes == [4, 2, 1]


@pytest.mark.parametrize(("duration", "batch_size"), [(3, None), (17, 1), (19, 3)])
def test_interpolation_runs_the_model_on_disputed_chunks_only(
    encoders, waveform, monkeypatch, duration, batch_size
):
    model = SegmentationModel(str(encoders / "whisper"), stride=4, width=16, backend=TINY_BACKEND)
    samples = waveform[: duration * 16000]
    layout = ChunkLayout.from_model(model.eval(), len(samples), 0.25)
    arguments = (model, samples, layout, batch_size, True, ignore_progress)
    expected = run_segmentation(*arguments).probability
    results = [np.ones_like(expected[0]), None]  # for chunks 1 and 3
    monkeypatch.setattr(segmentation_module, "interpolate_chunk", lambda *_: results.pop(0))
    actual = run_segmentation(*arguments, approximate=True).probability
    expected[1:2] = 1
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_digital_silence_skips_the_networks(encoders, waveform, monkeypatch):
    model = SegmentationModel(str(encoders / "whisper"), stride=4, width=16, backend=TINY_BACKEND)
    samples = np.concatenate([np.full(35 * 16000, 0.01, np.float32), waveform[-80000:]])
    layout = ChunkLayout.from_model(model.eval(), len(samples), 0.5)
    arguments = (model, samples, layout, 1, True, ignore_progress)
    expected = run_segmentation(*arguments).probability
    expected[:-1] = 0
    monkeypatch.setattr(model, "features", Mock(wraps=model.features))
    actual = run_segmentation(*arguments, approximate=True).probability
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert model.features.call_count == 1


def test_changed_weights_take_effect_and_the_model_is_freed(encoders, waveform):
    model = SegmentationModel(str(encoders / "whisper"), stride=4, width=16, backend=TINY_BACKEND)
    layout = ChunkLayout.from_model(model.eval(), 16000, 0.25)
    arguments = (waveform[:16000], layout, None, True, ignore_progress)
    before = run_segmentation(model, *arguments).probability
    model.backend[0].forwards.retention.output.bias.data += 5
    assert (run_segmentation(model, *arguments).probability != before).any()
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_transferred_waveform_gives_the_same_chunks(waveform, monkeypatch):
    monkeypatch.setattr(batches, "BLOCK_SIZE", 70001)
    device = torch.device("cuda")
    transferred = batches.transfer_waveform(waveform, device)
    assert transferred.is_cuda
    arguments = ([0, 400000], 160000, device)
    assert extract_chunks(transferred, *arguments).equal(extract_chunks(waveform, *arguments))
