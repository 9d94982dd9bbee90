"""The user's cache directory, and arrays that are cached on disk."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from pyannote_birelnet.files import translate_write_errors, write_atomically

CACHE_VARIABLE = "BIRELNET_CACHE"
PRIVATE_DIRECTORY_MODE = 0o700
# Each memory map holds a file descriptor, so smaller arrays are read into memory.
MIN_MEMORY_MAP_BYTES = 2**22


def _get_cache_root() -> Path:
    """Return a directory that only this package writes, so that `clear_cache` may delete it."""
    parent = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir()
    return Path(parent).expanduser().absolute() / "pyannote-birelnet"


def get_cache_directory(name: str) -> Path:
    """Create and return the cache subdirectory `name`, which only its owner can read.

    It is in `pyannote-birelnet/`, under `$BIRELNET_CACHE` or else the user's cache directory.
    """
    root = _get_cache_root()
    with translate_write_errors(root / name):
        for directory in (root, root / name):
            directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    return root / name


def clear_cache() -> int:
    """Delete the cached audio and network outputs, and return their size in bytes.

    Downloaded models stay in the Hugging Face cache.
    """
    root = _get_cache_root()
    byte_count = sum(path.lstat().st_size for path in root.rglob("*") if path.is_file())
    with translate_write_errors(root):
        for path in root.glob("*"):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    return byte_count


def load_cached_array(
    cache: Path | None, paths: list[Path], array_type: str, compute: Callable[[], np.ndarray]
) -> np.ndarray:
    """Return `compute()`, cached in the directory `cache` until one of `paths` is modified.

    `array_type` distinguishes the arrays that are computed from the same `paths`.
    """
    if cache is None:
        return compute()
    key = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    array_path = cache / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.{array_type}.npy"
    if not array_path.exists():
        array = compute()
        with write_atomically(array_path, private=True) as temporary_path:
            np.save(temporary_path, array)
    is_large = array_path.stat().st_size > MIN_MEMORY_MAP_BYTES
    return np.asarray(np.load(array_path, mmap_mode="r" if is_large else None))
