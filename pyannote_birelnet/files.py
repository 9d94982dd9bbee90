"""Read and find files, write them atomically, and lock output directories."""

import hashlib
import json
import os
import re
import secrets
import shutil
import stat
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import webencodings
import yaml

from pyannote_birelnet.errors import BirelnetError

PRIVATE_FILE_MODE = 0o600
LOCK_NAME = ".birelnet-lock"
STAGING_NAME = ".birelnet-staging"  # an incomplete replacement, which is discarded after a crash
COMMITTED_NAME = ".birelnet-committed"  # a complete replacement, which is applied after a crash

_locks_held: set[tuple[int, int, str]] = set()  # (process id, thread id, resolved directory)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError`, such as a full disk, to a `BirelnetError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise BirelnetError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def write_atomically(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, and rename it if the block succeeds.

    A replaced file keeps its mode. With `private`, the mode is 0600 from the first byte.
    """
    with translate_write_errors(path):
        if path.exists() and not path.is_file():
            raise BirelnetError(f"cannot write {path}: it is not a regular file")
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
        if private:
            mode = PRIVATE_FILE_MODE
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_name(f".{secrets.token_hex(8)}{path.suffix[:32]}")
        try:
            if mode is not None:
                temporary_path.touch(PRIVATE_FILE_MODE, exist_ok=False)
            yield temporary_path
            if mode is not None:
                with suppress(PermissionError):  # FAT and SMB file systems have no modes
                    temporary_path.chmod(mode)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str, private: bool = False) -> None:
    """Write UTF-8 text atomically."""
    with write_atomically(path, private) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def read_text(path: Path) -> str:
    """Read UTF-8 or, after a BOM, UTF-16, which Praat and PowerShell write. Lines end in LF."""
    try:
        return re.sub("\r\n?", "\n", webencodings.decode(path.read_bytes(), "utf-8", "strict")[0])
    except UnicodeDecodeError as error:
        raise BirelnetError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise BirelnetError(f"{path}: {error.strerror}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML file whose top level is a mapping."""
    text = read_text(path)
    try:
        content = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BirelnetError(f"{path}: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise BirelnetError(f"{path}: expected a YAML mapping of the form 'key: value'")
    return content


def find_files(directory: Path, suffixes: Collection[str]) -> list[Path]:
    """List the files below `directory`, following symbolic links and skipping hidden entries."""
    paths: list[Path] = []
    visited = set()
    for parent, subdirectories, file_names in os.walk(directory, followlinks=True):
        resolved_parent = os.path.realpath(parent)
        if resolved_parent in visited:
            subdirectories.clear()
            continue
        visited.add(resolved_parent)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        candidates = (Path(parent, name) for name in file_names if not name.startswith("."))
        paths += [path for path in candidates if path.suffix.lower() in suffixes]
    return sorted(paths)


def list_directory(directory: Path) -> list[Path]:
    """List the entries of `directory`, if it exists, except its lock and staging directory."""
    if not directory.is_dir():
        return []
    return sorted(p for p in directory.iterdir() if p.name not in (LOCK_NAME, STAGING_NAME))


def _create_directory(directory: Path) -> None:
    with translate_write_errors(directory):
        if directory.exists() and not directory.is_dir():
            raise BirelnetError(f"{directory} is a file, not a directory")
        directory.mkdir(parents=True, exist_ok=True)


def prepare_output_directory(directory: Path, overwrite: bool) -> None:
    """Create an output directory. One that is not empty is accepted only with `overwrite`."""
    _create_directory(directory)
    if not overwrite and list_directory(directory):
        raise BirelnetError(
            f"{directory} is not empty; choose another directory, or pass --overwrite "
            "(overwrite=True)"
        )


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the exclusive write lock of `directory`, which is created if it is missing.

    Another process or thread gets a `BirelnetError` immediately. The owning thread may lock again.
    The operating system releases the lock when the process dies. The lock file is empty and is
    removed on exit, as is a directory that this call created and that is still empty.
    """
    import filelock  # imports asyncio, which `birelnet --help` does not need

    owner = (os.getpid(), threading.get_ident(), os.path.realpath(directory))
    if owner in _locks_held:
        yield
        return
    existed = os.path.exists(directory)
    _create_directory(directory)
    lock_path = directory.absolute() / LOCK_NAME
    lock = filelock.FileLock(lock_path, timeout=0)
    with translate_write_errors(directory):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BirelnetError(
                f"{directory} is locked: another birelnet command is writing to it"
            ) from None
    _locks_held.add(owner)
    try:
        with translate_write_errors(directory):
            _apply_committed_replacement(directory)
        yield
    finally:
        _locks_held.discard(owner)
        with suppress(OSError):  # on Windows, filelock removes the file after closing it
            lock_path.unlink()
        lock.release()
        if not existed:
            with suppress(OSError):
                directory.rmdir()


@contextmanager
def replace_directory_atomically(directory: Path, index_name: str) -> Iterator[Path]:
    """Yield an empty staging directory, whose files replace those of `directory` as a transaction.

    If the block fails, `directory` is unchanged. Files with no counterpart in the staging directory
    are kept. `index_name` is the file that readers open first: it is absent while files are being
    renamed, and the next `lock_directory` completes renames that a crash interrupted. The directory
    itself is never renamed, so it may be a mount point, the working directory, or hold open files.
    """
    staging_directory = directory / STAGING_NAME
    with lock_directory(directory), translate_write_errors(directory):
        shutil.rmtree(staging_directory, ignore_errors=True)
        files_directory = staging_directory / "files"
        files_directory.mkdir(parents=True)
        try:
            try:
                yield files_directory
            except BirelnetError as error:
                message = str(error).replace(str(files_directory), str(directory))
                raise BirelnetError(message) from error
            for path in files_directory.rglob("*"):
                _prepare_replacement(path, directory / path.relative_to(files_directory))
            write_text(staging_directory / "index", index_name)
            staging_directory.rename(directory / COMMITTED_NAME)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
            _apply_committed_replacement(directory)


def _prepare_replacement(source: Path, target: Path) -> None:
    """Check that `source` can replace `target`, flush it to disk and give it the target's mode."""
    if target.exists() and target.is_dir() != source.is_dir():
        expected = "directory" if source.is_dir() else "file"
        raise BirelnetError(f"cannot write {target}: it exists and is not a {expected}")
    if source.is_dir():
        if target.is_dir() and not target.is_symlink() and not os.access(target, os.W_OK):
            raise BirelnetError(f"cannot write {target}: Permission denied")
        return
    with source.open("r+b") as file:
        os.fsync(file.fileno())
    if target.exists():
        with suppress(PermissionError):
            shutil.copymode(target, source)


def _apply_committed_replacement(directory: Path) -> None:
    """Rename the committed files, if any, into `directory`. Idempotent; needs the lock."""
    committed_directory = directory / COMMITTED_NAME
    files_directory = committed_directory / "files"
    if files_directory.is_dir() and (committed_directory / "index").is_file():
        index_name = Path(read_text(committed_directory / "index")).name
        if (files_directory / index_name).is_file():
            (directory / index_name).unlink(missing_ok=True)
        sources = sorted(files_directory.rglob("*"))
        for source in sorted(sources, key=lambda path: path == files_directory / index_name):
            target = directory / source.relative_to(files_directory)
            if source.is_dir():
                if target.is_symlink():  # the link's target may belong to another directory
                    target.unlink()
                target.mkdir(exist_ok=True)
            else:
                source.replace(target)
    shutil.rmtree(committed_directory, ignore_errors=True)


def compute_digest(content: Any) -> str:
    """Hash JSON-serializable data to 32 hexadecimal digits."""
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]
