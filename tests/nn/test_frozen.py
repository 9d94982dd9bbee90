"""Inference-only copies equal the modules that they replace."""

import pytest
import torch
from helpers import TINY_BACKEND, crop_waveform
from pyannote.audio.models.embedding import WeSpeakerResNet34

import pyannote_birelnet as birelnet
from pyannote_birelnet.nn import hardware
from pyannote_birelnet.nn.backends.biretnet import BiRetNet
from pyannote_birelnet.nn.backends.frozen_biretnet import freeze_block
from pyannote_birelnet.nn.frontends import frozen_wav2vec2
from pyannote_birelnet.nn.frozen import fuse_batch_norm, get_frozen_copy
from pyannote_birelnet.nn.quantization import get_activation_dtype, supports_int8

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def compute_relative_error(actual, expected):
    return float((actual.float().cpu() - expected).norm() / expected.norm())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("frontend_type", ["wavlm", "wav2vec2", "whisper"])
@pytest.mark.parametrize("samples", [400, 2319, 16000, 20480])
def test_frozen_front_end_equals_transformers(
    encoders, waveform, monkeypatch, frontend_type, samples, device
):
    monkeypatch.setattr(frozen_wav2vec2, "CPU_BLOCK", 7)
    torch.manual_seed(0)
    frontend = (
        birelnet.SegmentationModel(str(encoders / frontend_type), backend=TINY_BACKEND)
        .eval()
        .frontend
    )
    for weight in frontend.parameters():  # norms and biases too
        weight += 0.1 * torch.randn_like(weight)
    x = torch.from_numpy(waveform[200000:][: 2 * samples]).view(2, -1) * 10 + 0.05
    expected = torch.stack(frontend(x))
    for dtype, limit in (
        (torch.float32, 1e-4 if device == "cpu" else 5e-3),
        (torch.bfloat16, 0.05),
        *([(torch.int8, 0.15)] if device == "cpu" and supports_int8() else []),
    ):
        frozen = frontend.to(device).frozen(dtype)
        assert frozen != frontend.encode
        assert compute_relative_error(torch.stack(frontend(x.to(device), frozen)), expected) < limit


@pytest.mark.parametrize("device", DEVICES)
def test_resnet_with_fused_batch_norms_equals_pyannotes(waveform, device):
    torch.manual_seed(0)
    model = WeSpeakerResNet34().requires_grad_(False)
    fbank = model.compute_fbank(torch.from_numpy(crop_waveform(waveform, 12, 13)).view(2, 1, -1))
    model.resnet(fbank)  # moves the batch norms' statistics
    expected = model.eval().resnet(fbank[:1])[1]
    for dtype, limit in (
        (torch.float32, 1e-5 if device == "cpu" else 5e-3),
        (torch.bfloat16, 0.03),
        *([(torch.int8, 0.1)] if device == "cpu" and supports_int8() else []),
    ):
        resnet = fuse_batch_norm(model.resnet, dtype).to(device)
        assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in resnet.modules())
        with hardware.autocast_context(get_activation_dtype(dtype), torch.device(device)):
            frames = resnet.forward_frames(fbank[:1].to(device))
        assert (
            compute_relative_error(model.forward_embedding(frames.float().cpu()), expected) < limit
        )


@pytest.mark.parametrize("frame_count", [1, 49, 101, 250])
@pytest.mark.parametrize("decays", [None, [0.5, 0.99]])
def test_frozen_retention_block_equals_the_module(frame_count, decays):
    torch.manual_seed(0)
    (block,) = BiRetNet(16, blocks=1, heads=2, decays=decays).eval().requires_grad_(False)
    for weight in block.parameters():
        weight += 0.1 * torch.randn_like(weight)
    x = torch.randn(3, frame_count, 16)
    expected = block(x)
    limits = {torch.float32: 1e-5, torch.bfloat16: 0.05}
    if supports_int8():
        limits[torch.int8] = 0.1
    for dtype, limit in limits.items():
        frozen = freeze_block(block, dtype)
        assert frozen is not block
        assert compute_relative_error(frozen(x), expected) < limit


def test_frozen_copy_is_reused_until_a_weight_or_the_dtype_changes():
    network = torch.nn.Sequential(torch.nn.Conv2d(2, 2, 1), torch.nn.BatchNorm2d(2))
    copies = [get_frozen_copy(network, torch.float32, fuse_batch_norm)]
    assert get_frozen_copy(network, torch.float32, fuse_batch_norm) is copies[0]
    for tensor in (network[0].bias, network[1].running_mean):
        tensor.data += 1
        copies.append(get_frozen_copy(network, torch.float32, fuse_batch_norm))
        assert not copies[-1][0].bias.equal(copies[-2][0].bias)
    assert get_frozen_copy(network, torch.bfloat16, fuse_batch_norm)[0].bias.dtype == torch.bfloat16
