"""Load, save, copy and hash Models."""

import copy
import hashlib
import io
import threading
import warnings
from collections.abc import Mapping
from inspect import signature
from pathlib import Path, PureWindowsPath
from typing import Any

import lightning
import torch
from pyannote.audio import Model
from pyannote.audio.core.task import Specifications
from pyannote.core.utils.helper import get_class_by_name
from torch import Tensor

from pyannote_birelnet.errors import BirelnetError, format_cause
from pyannote_birelnet.files import write_atomically
from pyannote_birelnet.models.base import CompleteModel
from pyannote_birelnet.models.segmentation import HUB_FRONTEND, SegmentationModel
from pyannote_birelnet.models.unpickling import SAFE_CLASSES as SAFE_CLASSES
from pyannote_birelnet.models.unpickling import read_checkpoint as read_checkpoint
from pyannote_birelnet.models.unpickling import to_plain_data

KNOWN_MODELS = frozenset(
    {
        "pyannote_birelnet.models.segmentation.SegmentationModel",
        "pyannote_birelnet.models.embedding.EmbeddingModel",
        "pyannote_birelnet.models.multi_speaker.MultiSpeakerModel",
        "pyannote.audio.models.segmentation.PyanNet.PyanNet",
        "pyannote.audio.models.embedding.xvector.XVectorMFCC",
        "pyannote.audio.models.embedding.xvector.XVectorSincNet",
        *(
            f"pyannote.audio.models.embedding.wespeaker.WeSpeakerResNet{depth}"
            for depth in (34, 152, 221, 293)
        ),
    }
)
FRONTEND_PREFIX = "frontend."  # of state dict keys

# Building a model uses torch's global random generator and transformers' lazy imports.
_build_lock = threading.Lock()


def load_model(path: Path) -> Model:
    """Load one of `KNOWN_MODELS` with all its weights, in float32 and in eval mode.

    This is thread-safe, and does not advance torch's random generator.
    """
    checkpoint = read_checkpoint(path)
    try:
        class_name = "{module}.{class}".format_map(checkpoint["pyannote.audio"]["architecture"])
    except (KeyError, TypeError):
        raise BirelnetError(f"{path} is not a pyannote checkpoint") from None
    if class_name not in KNOWN_MODELS:
        raise BirelnetError(f"{path} names {class_name}, which is not a known model class")
    try:
        specifications = checkpoint["pyannote.audio"]["specifications"]
        if isinstance(specifications, Specifications):
            specifications.classes = to_plain_data(specifications.classes)
        hyperparameters = to_plain_data(checkpoint.get("hyper_parameters", {}))
        with _build_lock, torch.random.fork_rng(devices=[]):
            model = _build_model(get_class_by_name(class_name), hyperparameters, path)
            model.on_load_checkpoint(checkpoint)
        model.load_state_dict(_remove_loss_weights(checkpoint["state_dict"]))
    except KeyError as error:
        raise BirelnetError(f"{path}: the checkpoint has no key {error}") from error
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise BirelnetError(f"{path}: {format_cause(error, max_length=800)}") from error
    return model.eval()


def _build_model(model_class: type[Model], hyperparameters: Mapping[str, Any], path: Path) -> Model:
    """Construct a model, and report the stored hyperparameters that it does not reproduce."""
    names = (signature(model_class).parameters.keys() - {"task"}) & hyperparameters.keys()
    model = model_class(**{name: hyperparameters[name] for name in names})
    unknown = ", ".join(
        f"{name}={value!r:.40}"
        for name, value in hyperparameters.items()
        if name not in {*names, "task"}
        and (name not in model.hparams or model.hparams[name] != value)
    )
    if unknown:
        message = f"{model_class.__name__} has no hyperparameter {unknown}"
        if isinstance(model, CompleteModel):
            raise BirelnetError(f"{message}; upgrade pyannote-birelnet")
        # pyannote's own loader accepts these checkpoints.
        warnings.warn(f"{path}: {message}, which is ignored", stacklevel=3)
    return model


def save_model(model: Model, path: Path, frontend_from_hub: bool = False) -> None:
    """Write a checkpoint for `Model.from_pretrained`, without optimizer, loss or local paths.

    Front-end weights that float16 represents exactly are stored in float16. With
    `frontend_from_hub`, a front end that equals the published one is not stored.
    """
    weights = {key: value.cpu() for key, value in _remove_loss_weights(model.state_dict()).items()}
    checkpoint: dict[str, Any] = {
        "pytorch-lightning_version": lightning.__version__,
        "hyper_parameters": get_portable_hyperparameters(model),
        "state_dict": weights,
    }
    frontend_keys = [key for key in weights if key.startswith(FRONTEND_PREFIX)]
    if frontend_from_hub and _has_published_frontend(model):
        checkpoint[HUB_FRONTEND] = True
        for key in frontend_keys:
            del weights[key]
    else:
        weights.update({key: _compress_losslessly(weights[key]) for key in frontend_keys})
    model.on_save_checkpoint(checkpoint)
    # torch.save reports a failed write as a RuntimeError without its cause.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())


def get_portable_hyperparameters(model: Model) -> dict[str, Any]:
    """Return `model.hparams` as plain data, with a local front end's path reduced to its name."""
    hyperparameters = to_plain_data(model.hparams)
    if isinstance(model, SegmentationModel) and not hyperparameters["frontend"]["revision"]:
        description = hyperparameters["frontend"]
        description["source"] = PureWindowsPath(description["source"]).name  # splits on / and \
    return hyperparameters


def _compress_losslessly(tensor: Tensor) -> Tensor:
    is_exact = tensor.dtype == torch.float32 and tensor.half().float().equal(tensor)
    return tensor.half() if is_exact else tensor


def copy_model(model: Model) -> Model:
    """Copy a model in eval mode, without its task, data or trainer."""
    model_copy = copy.deepcopy(model, {id(model.task): None})
    model_copy.specifications = model.specifications
    return model_copy.eval()


def compute_weights_digest(model: Model) -> str:
    """Hash the model's weights to 32 hexadecimal digits."""
    digest = hashlib.sha256()
    for tensor in _remove_loss_weights(model.state_dict()).values():
        digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:32]


def _remove_loss_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key: value for key, value in weights.items() if not key.startswith("loss_func.")}


def _has_published_frontend(model: Model) -> bool:
    if not isinstance(model, SegmentationModel) or not model.hparams["frontend"]["revision"]:
        return False
    weights = model.frontend.state_dict()
    return all(weights[key].cpu().equal(value) for key, value in model.published_frontend().items())


def average_models(first: Model, second: Model) -> Model:
    """Return a copy of `second` whose floating-point weights are the mean of both models'."""
    model = copy_model(second)
    first_weights = first.state_dict()
    for name, weight in model.state_dict().items():
        if weight.is_floating_point():
            weight.lerp_(first_weights[name].to(weight), 0.5)
    return model
