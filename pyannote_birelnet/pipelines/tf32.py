"""Exact float32 convolutions on CUDA, without a lasting change to the process's flags."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_lock = threading.Lock()
_user_count = 0  # calls inside `disable_tf32`, on all threads
_changed_flags: list[tuple[Any, str, Any]] = []  # owner, attribute, previous value


@contextmanager
def disable_tf32(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Turn off cuDNN's TensorFloat-32, which is on by default, while float32 networks run.

    The flags are process-wide, so the last thread to leave restores them. Matrix products follow
    the host's flag, which is off by default.
    """
    global _user_count
    if device.type != "cuda" or dtype != torch.float32:
        yield
        return
    cudnn: Any = torch.backends.cudnn
    with _lock:
        _user_count += 1
        flags: list[tuple[Any, str, Any, Any]] = [(cudnn, "allow_tf32", True, False)]  # torch 2.8
        if hasattr(cudnn, "conv"):
            flags = [(owner, "fp32_precision", "tf32", "ieee") for owner in (cudnn.conv, cudnn.rnn)]
        for owner, name, enabled, disabled in flags:
            if getattr(owner, name) == enabled:
                setattr(owner, name, disabled)
                _changed_flags.append((owner, name, enabled))
    try:
        yield
    finally:
        with _lock:
            _user_count -= 1
            while _changed_flags and not _user_count:
                setattr(*_changed_flags.pop())
