"""Select the device and the floating-point precision."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from pyannote_birelnet.errors import BirelnetError, format_cause

PRECISIONS = ("auto", "float32", "bfloat16", "float16")


def select_device(device: str | torch.device | None = None) -> torch.device:
    """Validate `device`. The default is a CUDA GPU if one is available, and otherwise the CPU."""
    if device in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        cause = format_cause(error, max_length=200)
        raise BirelnetError(f"cannot use device {device}: {cause}") from error


def resolve_precision(name: str, device: torch.device) -> torch.dtype:
    """Convert one of `PRECISIONS` to the data type that is used on `device`."""
    if name not in PRECISIONS:
        raise BirelnetError(f"precision must be one of {', '.join(PRECISIONS)}, got {name}")
    return get_fast_dtype(device) if name == "auto" else getattr(torch, name)


def autocast_context(dtype: torch.dtype, device: torch.device) -> AbstractContextManager[Any]:
    """Return a context in which matrix products run in `dtype`."""
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


def has_cpu_bfloat16() -> bool:
    """Return whether the CPU has AVX-512 bfloat16 instructions, as all those with AMX do."""
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16", False))
    return torch.cpu._is_avx512_bf16_supported()  # torch 2.8, which WhisperX requires


def get_fast_dtype(device: torch.device) -> torch.dtype:
    """Return a 16-bit type if `device` has instructions for it, and otherwise float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    return torch.bfloat16 if device.type == "cpu" and has_cpu_bfloat16() else torch.float32
