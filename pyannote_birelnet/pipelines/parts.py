"""Load a pipeline's models and PLDA from the references that pyannote's configs use."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pyannote.audio import Model
from pyannote.audio.core.plda import PLDA

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.hub import locate_file, use_hub_options
from pyannote_birelnet.inference.hyperparameters import System, get_defaults, nest_hyperparameters
from pyannote_birelnet.inference.plda import FILES, StoredPLDA
from pyannote_birelnet.models.checkpoint import load_model

# A directory, a hub id, or {"checkpoint": either of those, "subfolder": ..., "revision": ...}.
Reference = str | Path | Mapping[str, Any]

MODEL_FILE_NAME = "pytorch_model.bin"
CHECKPOINT_SUFFIXES = (".bin", ".ckpt", ".pt", ".pth")

RESNET34 = "pyannote/wespeaker-voxceleb-resnet34-LM"
RESNET34_PLDA = {"checkpoint": "pyannote/speaker-diarization-community-1", "subfolder": "plda"}
RESNET34_SEED_SECONDS = 2.0  # the stock pipeline's rule: 20% of a 10 s chunk
RESNET34_CLUSTERING = nest_hyperparameters(get_defaults(System.POWERSET))["clustering"]


class PLDAUnavailableError(BirelnetError):
    """`RESNET34_PLDA` is gated and cannot be downloaded, so the caller must supply or fit one."""


def _locate_part_file(reference: Reference, names: list[str], **hub_options: Any) -> Path:
    location: Mapping[str, Any] = (
        reference if isinstance(reference, Mapping) else {"checkpoint": reference}
    )
    if not isinstance(location.get("checkpoint"), str | Path):
        raise BirelnetError(f"expected a path or a hub id, got {location.get('checkpoint')!r}")
    if subfolder := location.get("subfolder"):
        names = [f"{subfolder}/{name}" for name in names]
    return locate_file(location["checkpoint"], names, location.get("revision"), **hub_options)


def get_model(model: Model | Reference, **hub_options: Any) -> Model:
    """Return a Model in eval mode, loading it if `model` is a checkpoint file or a reference."""
    if isinstance(model, Model):
        return model.eval()
    with use_hub_options(**hub_options):
        if isinstance(model, str | Path) and (
            os.path.isfile(model)
            or (Path(model).suffix in CHECKPOINT_SUFFIXES and not os.path.isdir(model))
        ):
            return load_model(Path(model))
        return load_model(_locate_part_file(model, [MODEL_FILE_NAME]))


def get_plda(plda: PLDA | Reference, **hub_options: Any) -> PLDA:
    """Return a PLDA, loading it if `plda` refers to its two files or to a pipeline that has one.

    Raises:
        PLDAUnavailableError: If `plda` is `RESNET34_PLDA` and the user has no access to it.
    """
    if isinstance(plda, PLDA):
        return plda
    try:
        paths = [_locate_part_file(plda, [name, f"plda/{name}"], **hub_options) for name in FILES]
    except BirelnetError as error:
        if plda != RESNET34_PLDA:
            raise
        repository = RESNET34_PLDA["checkpoint"]
        raise PLDAUnavailableError(
            f"the PLDA for ResNet34-LM is part of the gated pipeline {repository}, which could not "
            f"be downloaded. Accept its terms at https://huggingface.co/{repository} and run "
            "`hf auth login`, or pass a PLDA that you may use with --plda DIR (plda=), or fit one "
            "with `birelnet train`."
        ) from error
    return StoredPLDA(*(path.read_bytes() for path in paths))


def get_hub_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Select the hub options, `token` and `cache_dir`, from `arguments`."""
    return {name: arguments.get(name) for name in ("token", "cache_dir")}


def check_compatibility(segmentation: Model, embedding: Model, plda: PLDA | None) -> None:
    """Raise a `BirelnetError` unless the parts are compatible with each other."""
    specifications = segmentation.specifications
    if not (specifications.powerset or specifications.permutation_invariant):
        raise BirelnetError(
            f"segmentation must be a speaker diarization model, got {type(segmentation).__name__}"
        )
    for name, model in (("segmentation", segmentation), ("embedding", embedding)):
        if model.hparams.sample_rate != SAMPLE_RATE:
            raise BirelnetError(
                f"the {name} model's sample_rate must be {SAMPLE_RATE}, "
                f"got {model.hparams.sample_rate}"
            )
    try:
        if plda is not None:
            plda(np.ones((1, embedding.dimension)))
    except ValueError:
        raise BirelnetError(
            "the PLDA was fitted for another embedding model: it does not take embeddings of "
            f"dimension {embedding.dimension}"
        ) from None
