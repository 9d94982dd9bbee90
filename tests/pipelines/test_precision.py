import numpy as np
import pytest
import torch
from helpers import TINY_BACKEND, compute_der

import pyannote_birelnet as birelnet
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.nn import hardware
from pyannote_birelnet.nn.quantization import supports_int8
from pyannote_birelnet.pipelines import precision as precisions

needs_int8 = pytest.mark.skipif(not supports_int8(), reason="needs an x86 CPU")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    ("encoder", "has_bfloat16", "has_int8", "expected"),
    [
        ("whisper", False, True, torch.int8),
        ("whisper", True, True, torch.bfloat16),
        ("whisper", False, False, torch.float32),
        ("wavlm", False, True, torch.float32),
    ],
)
def test_automatic_precision_follows_the_cpu_and_the_models(
    encoders, monkeypatch, encoder, has_bfloat16, has_int8, expected
):
    monkeypatch.setattr(hardware, "has_cpu_bfloat16", lambda: has_bfloat16)
    monkeypatch.setattr(precisions, "supports_int8", lambda: has_int8)
    models = [birelnet.SegmentationModel(str(encoders / encoder), width=16, backend=TINY_BACKEND)]
    assert precisions.select_dtype("auto", models) == expected
    assert precisions.select_dtype("float32", models) == torch.float32


def test_unsupported_precisions_are_refused(pipeline, waveform, monkeypatch):
    with pytest.raises(BirelnetError, match="int8, got int4"):
        pipeline.copy(precision="int4")
    monkeypatch.setattr(precisions, "supports_int8", lambda: False)
    with pytest.raises(BirelnetError, match="int8 needs an x86 CPU"):
        pipeline.copy(precision="int8")(waveform)


@needs_int8
def test_int8_is_as_accurate_as_float32_and_has_another_identity(
    pipeline, waveform, output, reference
):
    quantized = pipeline.copy(precision="int8")
    der = compute_der(reference, quantized(waveform).turns())
    assert der < compute_der(reference, output.turns()) + 2
    assert quantized.identify_networks() != pipeline.identify_networks()


@needs_int8
@pytest.mark.parametrize("sample_count", [1, 700, 16000])
def test_int8_finds_no_turns_in_short_silence(pipeline, sample_count):
    assert not pipeline.copy(precision="int8")(np.zeros(sample_count, np.float32)).turns()


@needs_gpu
@pytest.mark.parametrize(("name", "max_der"), [("float32", 0.5), ("auto", 3)])
def test_gpu_gives_the_turns_of_the_cpu(waveform, output, name, max_der):
    turns = birelnet.load(device="cuda", precision=name)(waveform).turns()
    assert compute_der(output.turns(), turns) < max_der
