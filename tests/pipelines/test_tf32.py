import pytest
import torch

from pyannote_birelnet.pipelines.tf32 import disable_tf32

CUDA = torch.device("cuda")


def test_the_last_overlapping_call_restores_the_flags():
    first = disable_tf32(CUDA, torch.float32)
    first.__enter__()
    with pytest.raises(KeyboardInterrupt), disable_tf32(CUDA, torch.float32):
        first.__exit__(None, None, None)
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
        raise KeyboardInterrupt
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"
    assert torch.backends.cudnn.allow_tf32


def test_reduced_precision_never_changes_the_flags():
    with disable_tf32(CUDA, torch.bfloat16):
        assert torch.backends.cudnn.allow_tf32


def test_a_call_does_not_run_pyannotes_fix_reproducibility(pipeline, waveform):
    pipeline = pipeline.copy()
    pipeline.device = CUDA  # the attribute that pyannote's __call__ reads
    pipeline(waveform[:16000])
    assert torch.backends.cudnn.allow_tf32
