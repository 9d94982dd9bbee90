"""Load and save pipeline directories."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from pyannote.audio import Model, Pipeline
from pyannote.audio.core.plda import PLDA

from pyannote_birelnet.errors import BirelnetError, format_cause
from pyannote_birelnet.files import (
    lock_directory,
    prepare_output_directory,
    read_yaml,
    replace_directory_atomically,
    write_text,
)
from pyannote_birelnet.hub import use_hub_options
from pyannote_birelnet.inference.plda import FILES as PLDA_FILE_NAMES
from pyannote_birelnet.inference.plda import StoredPLDA
from pyannote_birelnet.models.checkpoint import copy_model, save_model
from pyannote_birelnet.nn.hardware import select_device
from pyannote_birelnet.pipelines import parts
from pyannote_birelnet.pipelines.accelerated import accelerate
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.diarization import DiarizationPipeline
from pyannote_birelnet.pipelines.stored_config import BUNDLED as BUNDLED
from pyannote_birelnet.pipelines.stored_config import (
    CONFIG_NAME,
    PipelineConfig,
    format_config,
    read_config,
    read_embedding_config,
    select_hyperparameters,
)

# One of our pipelines, a stock pipeline, a directory, a hub id, or None for the bundled pipeline.
PipelineLike = Any

ONNX_FILE_NAME = "model.onnx"
# The files that each part can have in its subdirectory.
PART_FILE_NAMES = {
    "segmentation": (parts.MODEL_FILE_NAME,),
    "embedding": (parts.MODEL_FILE_NAME,),
    "plda": PLDA_FILE_NAMES,
}


def load(
    source: str | Path | None = None,
    embedding: str | Path | None = None,
    device: str | torch.device | None = None,
    token: str | bool | None = None,
    cache_dir: str | Path | None = None,
    precision: str = "auto",
    step: float | None = None,
    segmentation: Model | str | Path | None = None,
    plda: PLDA | str | Path | None = None,
) -> BasePipeline:
    """Load a pipeline without running any code from its files. This is thread-safe.

    Args:
        source: A pipeline directory, config file or hub id. The default is the bundled pipeline.
            A stock pyannote pipeline is returned as from `accelerate`.
        embedding: Replaces the embedding model, its PLDA and the clustering hyperparameters with
            those of another pipeline or, with "resnet34", those of pyannote's ResNet34-LM.
        device: The default is a CUDA GPU if one is available, and otherwise the CPU.
        token, cache_dir: The Hugging Face token and cache directory, for every download.
        precision: "auto" is the fastest that the hardware has instructions for; or "float32".
        step: Replaces the distance between chunks, as a ratio of the chunk duration.
        segmentation: Replaces the segmentation model with a copy of a Model, or with a Lightning
            checkpoint, model directory or hub id. All other parts and hyperparameters are kept.
        plda: Replaces the PLDA: a directory or hub id with `plda.npz` and `xvec_transform.npz`,
            or a pipeline that has one.
    """
    hub_options: dict[str, Any] = {"token": token, "cache_dir": cache_dir}
    device = select_device(device)
    config = read_config(source, **hub_options)
    config_version = _get_file_version(config.path)
    if embedding is not None:
        config = _replace_embedding(config, embedding, **hub_options)
    replacements = prepare_replacements(config.arguments, segmentation=segmentation, plda=plda)
    try:
        pipeline = config.pipeline_class(
            **{**config.arguments, **replacements, **hub_options, "precision": precision}
        )
        if segmentation is not None:
            config = _drop_unused_hyperparameters(config, pipeline)
        pipeline.instantiate(config.hyperparameters)
        if config.frozen:
            pipeline.freeze(config.frozen)
    except BirelnetError:
        raise
    except (TypeError, ValueError) as error:
        raise BirelnetError(f"{config.path} is not valid: {format_cause(error)}") from error
    if _get_file_version(config.path) != config_version:
        raise BirelnetError(f"{config.path} was replaced while the pipeline was loading; try again")
    return pipeline.with_step(step).to(device)


def _get_file_version(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _replace_embedding(
    config: PipelineConfig, embedding: str | Path, **hub_options: Any
) -> PipelineConfig:
    if config.pipeline_class is not DiarizationPipeline:
        raise BirelnetError(
            f"{config.path}: {config.pipeline_class.__name__} cannot take another embedding model"
        )
    arguments, clustering = read_embedding_config(embedding, **hub_options)
    return config._replace(
        arguments=config.arguments | arguments,
        hyperparameters=config.hyperparameters | {"clustering": clustering},
        frozen={group: values for group, values in config.frozen.items() if group != "clustering"},
    )


def prepare_replacements(current: Mapping[str, Any], **replacements: Any) -> dict[str, Any]:
    """Return the `replacements` of parts that are not None, with a copy of each Model."""
    given = {name: part for name, part in replacements.items() if part is not None}
    for name, part in given.items():
        if current.get(name) is None:
            raise BirelnetError(f"this pipeline has no {name} to replace")
        if isinstance(part, Model):
            try:
                given[name] = copy_model(part)
            except (AttributeError, RuntimeError) as error:
                raise BirelnetError(f"cannot copy {name}: {format_cause(error)}") from error
    return given


def _drop_unused_hyperparameters(config: PipelineConfig, pipeline: BasePipeline) -> PipelineConfig:
    """Drop the thresholds of a powerset model for a multi-label replacement, and vice versa."""
    defaults = pipeline.get_hyperparameters()
    unused_names = config.hyperparameters.get("segmentation", {}).keys() - defaults.keys()
    if not unused_names:
        return config
    warnings.warn(
        "the new segmentation model has another output encoding, so the stored "
        f"{' and '.join(sorted(unused_names))} do not apply; run `birelnet tune`",
        stacklevel=3,
    )
    return config._replace(
        hyperparameters=select_hyperparameters(config.hyperparameters, list(defaults)),
        frozen=select_hyperparameters(config.frozen, list(defaults)),
    )


def as_pipeline(pipeline: PipelineLike) -> BasePipeline:
    """Return one of our pipelines as it is, accelerate a stock one, and load anything else."""
    if isinstance(pipeline, BasePipeline):
        return pipeline
    return accelerate(pipeline) if isinstance(pipeline, Pipeline) else load(pipeline)


def save(
    pipeline: BasePipeline | Pipeline,
    folder: str | Path,
    overwrite: bool = False,
    frontend_from_hub: bool = False,
    token: str | bool | None = None,
    cache_dir: str | Path | None = None,
) -> Path:
    """Write a directory that `load` and stock `Pipeline.from_pretrained` read, also offline.

    Args:
        overwrite: Atomically replaces the pipeline in `folder`, and keeps all other files there.
        frontend_from_hub: Stores a reference to an unchanged front end instead of its weights. The
            directory is then smaller, and needs the hub or its cache.
        token, cache_dir: For the published front end, with which `frontend_from_hub` compares.
    """
    with use_hub_options(token, cache_dir):
        return write_pipeline(as_pipeline(pipeline), Path(folder), overwrite, frontend_from_hub)


def write_pipeline(
    pipeline: BasePipeline,
    directory: Path,
    overwrite: bool,
    frontend_from_hub: bool = False,
    onnx_models: Mapping[str, bytes] | None = None,
) -> Path:
    """Write `pipeline`, and a serialized ONNX model for each part in `onnx_models`."""
    pipeline.check_hyperparameters()
    if not isinstance(pipeline.plda, StoredPLDA | None):
        raise BirelnetError("to save a pipeline, pass its plda as a directory or a hub id")
    exports = {f"{part}/{ONNX_FILE_NAME}": model for part, model in (onnx_models or {}).items()}
    with lock_directory(directory):
        prepare_output_directory(directory, overwrite)
        replaced_files = _list_pipeline_files(directory)
        with replace_directory_atomically(directory, CONFIG_NAME) as staging_directory:
            for part, model in pipeline.get_models().items():
                save_model(
                    model, staging_directory / part / parts.MODEL_FILE_NAME, frontend_from_hub
                )
            if pipeline.plda is not None:
                pipeline.plda.save(staging_directory / "plda")
            for name, content in exports.items():
                (staging_directory / name).write_bytes(content)
            write_text(staging_directory / CONFIG_NAME, format_config(pipeline, list(exports)))
        for path in replaced_files - _list_pipeline_files(directory):
            if not path.parent.is_symlink():
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()
    return directory


def _list_pipeline_files(directory: Path) -> set[Path]:
    """List the files that `write_pipeline` wrote in `directory`, according to its config."""
    paths: set[Path] = set()
    with suppress(
        BirelnetError, AttributeError, KeyError, TypeError
    ):  # a missing or foreign config
        config = read_yaml(directory / CONFIG_NAME)
        for part, file_names in PART_FILE_NAMES.items():
            if config["pipeline"]["params"].get(part) == f"$model/{part}":
                paths.update(directory / part / file_name for file_name in file_names)
            if f"{part}/{ONNX_FILE_NAME}" in config.get("exported_files", ()):
                paths.add(directory / part / ONNX_FILE_NAME)
    return paths
