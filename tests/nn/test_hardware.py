import pytest
import torch

from pyannote_birelnet import BirelnetError
from pyannote_birelnet.nn.hardware import resolve_precision, select_device

CPU = torch.device("cpu")


@pytest.mark.parametrize("is_native", [True, False])
def test_automatic_precision_follows_the_cpu_instructions(monkeypatch, is_native):
    capabilities = {"avx512_bf16": is_native}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    assert resolve_precision("auto", CPU) == (torch.bfloat16 if is_native else torch.float32)
    assert resolve_precision("float32", CPU) == torch.float32


def test_automatic_precision_is_the_same_without_get_capabilities(monkeypatch):
    expected = resolve_precision("auto", CPU)
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    monkeypatch.setattr(
        torch.cpu, "_is_avx512_bf16_supported", lambda: expected == torch.bfloat16, raising=False
    )
    assert resolve_precision("auto", CPU) == expected


def test_unknown_precision_is_refused():
    with pytest.raises(BirelnetError, match=r"precision must be .* got int4"):
        resolve_precision("int4", CPU)


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_unavailable_device_gives_one_line(device):
    with pytest.raises(BirelnetError, match=rf"\Acannot use device {device}: .*\Z"):
        select_device(device)
