"""Read a checkpoint with torch's restricted unpickler, so that none of its code runs."""

import threading
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.utilities.data import AttributeDict
from pyannote.audio.core.model import Introspection
from pyannote.audio.core.task import Problem, Resolution, Specifications
from torch.torch_version import TorchVersion

from pyannote_birelnet.errors import BirelnetError

SAFE_CLASSES: list[Any] = [
    Specifications,
    Problem,
    Resolution,
    Introspection,
    TorchVersion,
    AttributeDict,
]
# torch's unpickler sets items only in a plain dict, so these subclasses are read as one.
DICT_CLASS_NAMES = frozenset(
    {
        "collections.defaultdict",
        "lightning.fabric.utilities.data.AttributeDict",
        "lightning.pytorch.utilities.parsing.AttributeDict",
        "lightning_fabric.utilities.data.AttributeDict",
        "pytorch_lightning.utilities.parsing.AttributeDict",
    }
)

_safe_globals_lock = threading.Lock()  # torch keeps one set of safe globals for the process


class Placeholder:
    """Replaces an object of any other class, such as a callback, and only stores its state."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _DictFactory:
    def __new__(cls, *arguments: Any) -> Any:
        return {}


@contextmanager
def allow_safe_globals(entries: Iterable[Any] = SAFE_CLASSES) -> Iterator[None]:
    """Add `entries` to torch's safe globals within the block.

    Unlike `torch.serialization.safe_globals`, this keeps entries that were already registered.
    """
    registered = torch.serialization.get_safe_globals()
    with torch.serialization.safe_globals([entry for entry in entries if entry not in registered]):
        yield


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read tensors, plain data and `SAFE_CLASSES`. Any other object becomes a `Placeholder`."""
    classes = {f"{cls.__module__}.{cls.__qualname__}": cls for cls in SAFE_CLASSES}
    classes |= dict.fromkeys(DICT_CLASS_NAMES, _DictFactory)
    try:
        file = path.open("rb")
    except OSError as error:
        raise BirelnetError(f"{path}: {error.strerror}") from error
    try:
        with file, _safe_globals_lock:
            if zipfile.is_zipfile(file):
                file.seek(0)
                names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
                classes = dict.fromkeys(names, Placeholder) | classes
            file.seek(0)
            with allow_safe_globals([(cls, name) for name, cls in classes.items()]):
                checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a corrupt pickle can raise any exception
        raise BirelnetError(
            f"{path} is damaged, or holds more than weights and plain data"
        ) from error
    if not isinstance(checkpoint, dict):
        raise BirelnetError(f"{path} is not a pyannote checkpoint")
    return checkpoint


def to_plain_data(value: Any) -> Any:
    """Convert OmegaConf containers, or their placeholders, to dicts and lists, recursively."""
    if isinstance(value, Placeholder) and isinstance(value.state, dict):
        for attribute in ("_content", "_val"):  # of an OmegaConf container and value node
            if attribute in value.state:
                return to_plain_data(value.state[attribute])
    if isinstance(value, Mapping):
        return {key: to_plain_data(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | tuple):
        return [to_plain_data(item) for item in value]
    return value
