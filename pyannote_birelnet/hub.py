"""Locate a model's files in a directory or on the Hugging Face hub."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError, LocalEntryNotFoundError

from pyannote_birelnet.errors import BirelnetError, format_cause

_hub_options: ContextVar[dict[str, Any] | None] = ContextVar("hub_options", default=None)


def _merge_hub_options(token: str | bool | None, cache_dir: str | Path | None) -> dict[str, Any]:
    options = {"token": token, "cache_dir": cache_dir}
    given = {name: value for name, value in options.items() if value is not None}
    return {**(_hub_options.get() or {}), **given}


@contextmanager
def use_hub_options(
    token: str | bool | None = None, cache_dir: str | Path | None = None
) -> Iterator[None]:
    """Set the default `token` and `cache_dir` of this thread's downloads within the block.

    A model downloads its front end from a Lightning hook, which takes no such arguments.
    """
    reset_token = _hub_options.set(_merge_hub_options(token, cache_dir))
    try:
        yield
    finally:
        _hub_options.reset(reset_token)


@contextmanager
def translate_hub_errors(source: str | Path) -> Iterator[None]:
    """Convert a failure to fetch the model `source` to a one-line `BirelnetError`."""
    try:
        yield
    except BirelnetError:
        raise
    except Exception as error:  # the hub's HTTP and Xet clients share no narrower base class
        cause = format_cause(error, max_length=200)
        if os.path.isdir(source):
            raise BirelnetError(f"cannot read the model in {source}: {cause}") from error
        if isinstance(error, HFValidationError):
            raise BirelnetError(f"{source} is neither a directory nor a valid hub id") from error
        raise BirelnetError(
            f"{source} is not a directory, and could not be downloaded. Check the name and the "
            f"connection. If the model is gated, accept its terms at https://huggingface.co/{source}"
            f" and run `hf auth login`. Or download it elsewhere, and pass its directory. ({cause})"
        ) from error


def locate_file(
    source: str | Path,
    name: str | Sequence[str],
    revision: str | None = None,
    token: str | bool | None = None,
    cache_dir: str | Path | None = None,
) -> Path:
    """Return the local path of the file `name` in a directory or hub repository.

    If `name` is a sequence of alternatives, the first that exists is returned. A download shows
    the hub's progress bar.
    """
    names = [name] if isinstance(name, str) else list(name)
    if os.path.isdir(source):
        paths = [Path(source, candidate) for candidate in names]
        for path in paths:
            if path.is_file():
                return path
        raise BirelnetError(f"{paths[0]} is missing")
    options = {"revision": revision, **_merge_hub_options(token, cache_dir)}
    with translate_hub_errors(source):
        for candidate in names:
            try:
                return Path(hf_hub_download(str(source), candidate, **options))
            except LocalEntryNotFoundError:  # the hub is unreachable
                for cached_name in names:
                    with suppress(EntryNotFoundError):
                        return Path(
                            hf_hub_download(
                                str(source), cached_name, local_files_only=True, **options
                            )
                        )
                raise
            except EntryNotFoundError:
                continue
    raise BirelnetError(f"the hub repository {source} has no {names[0]}")
