"""Read and format a pipeline directory's config.yaml."""

import os
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pyannote.audio.core.pipeline import expand_subfolders

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import COMMITTED_NAME, lock_directory, read_yaml
from pyannote_birelnet.hub import locate_file
from pyannote_birelnet.inference.hyperparameters import HYPERPARAMETERS, nest_hyperparameters
from pyannote_birelnet.pipelines import parts
from pyannote_birelnet.pipelines.accelerated import (
    STOCK_NAMES,
    AcceleratedPipeline,
    translate_stock_config,
)
from pyannote_birelnet.pipelines.base import FORMAT_VERSION, BasePipeline
from pyannote_birelnet.pipelines.diarization import DiarizationPipeline
from pyannote_birelnet.pipelines.end_to_end import EndToEndPipeline
from pyannote_birelnet.pipelines.multi_speaker import MultiSpeakerPipeline

BUNDLED = Path(__file__).parents[1] / "bundled"
CONFIG_NAME = "config.yaml"
PIPELINE_CLASSES: dict[str, type[BasePipeline]] = {
    f"{cls.__module__}.{cls.__name__}": cls
    for cls in (DiarizationPipeline, AcceleratedPipeline, EndToEndPipeline, MultiSpeakerPipeline)
}

NestedValues = dict[str, dict[str, Any]]  # {group: {name: value}}


class PipelineConfig(NamedTuple):
    """The content of a config.yaml. `hyperparameters` includes the `frozen` ones."""

    path: Path
    pipeline_class: type[BasePipeline]
    arguments: dict[str, Any]
    hyperparameters: NestedValues
    frozen: NestedValues


def _locate_config(source: str | Path, **hub_options: Any) -> Path:
    is_model_directory = os.path.isfile(Path(source, parts.MODEL_FILE_NAME))
    if not os.path.isfile(Path(source, CONFIG_NAME)):
        if is_model_directory or Path(source).suffix in parts.CHECKPOINT_SUFFIXES:
            raise BirelnetError(
                f"{source} is a model checkpoint, not a pipeline. For a segmentation model, use "
                "birelnet.load(segmentation=CHECKPOINT), or write a pipeline directory with "
                "`birelnet export -o DIR --segmentation CHECKPOINT`"
            )
        if os.path.isdir(Path(source, COMMITTED_NAME)):
            with lock_directory(Path(source)):  # completes a save that a crash interrupted
                pass
    if os.path.isfile(source):  # a config file, such as `pyannote-audio optimize` writes
        return Path(source)
    return locate_file(source, CONFIG_NAME, **hub_options)


def _get_mapping(parent: Mapping[str, Any], key: str, path: Path) -> dict[str, Any]:
    value = parent.get(key) or {}
    if not isinstance(value, dict):
        raise BirelnetError(f"{path}: {key} must be a mapping, got {value!r:.60}")
    return value


def read_config(source: str | Path | None, **hub_options: Any) -> PipelineConfig:
    """Read the config of a pipeline directory, hub repository or YAML file."""
    source = BUNDLED if source is None or source == "bundled" else source
    path = _locate_config(source, **hub_options)
    config = read_yaml(path)
    pipeline_section = _get_mapping(config, "pipeline", path)
    class_name = str(pipeline_section.get("name"))
    if class_name not in (*PIPELINE_CLASSES, *STOCK_NAMES):
        raise BirelnetError(
            f"{path} names the pipeline {class_name}; only this package's pipelines and pyannote's "
            "SpeakerDiarization are supported"
        )
    if "preprocessors" in config:
        raise BirelnetError(f"{path} has preprocessors, which could run any code")
    arguments = _get_mapping(pipeline_section, "params", path)
    expand_subfolders(arguments, str(path.parent if os.path.isfile(source) else source))

    values = _get_mapping(config, "params", path)
    frozen = _get_mapping(config, "freeze", path)
    hyperparameters = {
        group: _get_mapping(values, group, path) | _get_mapping(frozen, group, path)
        for group in values | frozen
    }
    # A stock pipeline can also freeze values that are arguments here, such as `method`.
    frozen = select_hyperparameters(frozen, list(HYPERPARAMETERS))
    if class_name in STOCK_NAMES:
        arguments, hyperparameters = translate_stock_config(arguments, hyperparameters)
    pipeline_class = PIPELINE_CLASSES.get(class_name, AcceleratedPipeline)
    return PipelineConfig(path, pipeline_class, arguments, hyperparameters, frozen)


def select_hyperparameters(values: NestedValues, names: Sequence[str]) -> NestedValues:
    """Keep only `names`, and the groups that still have a value."""
    selected = {
        group: {name: value for name, value in (group_values or {}).items() if name in names}
        for group, group_values in values.items()
    }
    return {group: group_values for group, group_values in selected.items() if group_values}


def read_embedding_config(
    source: str | Path, **hub_options: Any
) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the pipeline arguments and clustering hyperparameters of an embedding model.

    `source` is "resnet34" or a pipeline. No model is loaded.
    """
    arguments = {
        "embedding": parts.RESNET34,
        "plda": parts.RESNET34_PLDA,
        "excerpt_seconds": None,
        "seed_seconds": parts.RESNET34_SEED_SECONDS,
    }
    if source == "resnet34":
        return arguments, dict(parts.RESNET34_CLUSTERING)
    if Path(source).suffix in parts.CHECKPOINT_SUFFIXES:
        raise BirelnetError(
            f"embedding must be resnet34 or a pipeline, got the checkpoint {source}; "
            "`birelnet train` fits a PLDA and hyperparameters for an embedding model"
        )
    config = read_config(source, **hub_options)
    if not {"embedding", "plda"} <= config.arguments.keys():
        raise BirelnetError(f"{source} has no embedding model with a PLDA")
    stored = config.hyperparameters.get("clustering", {})
    return (
        {name: config.arguments.get(name, default) for name, default in arguments.items()},
        {name: stored.get(name, default) for name, default in parts.RESNET34_CLUSTERING.items()},
    )


def format_config(pipeline: BasePipeline, exported_files: Sequence[str] = ()) -> str:
    """Format the config.yaml of `pipeline`. `exported_files` are derived from its models."""
    references = {name: f"$model/{name}" for name in pipeline.get_parts()}
    config: dict[str, Any] = {
        "dependencies": {"pyannote.audio": version("pyannote.audio")},
        "pipeline": {
            "name": f"{type(pipeline).__module__}.{type(pipeline).__name__}",
            "params": {"format_version": FORMAT_VERSION, **references, **pipeline.get_options()},
        },
        "params": nest_hyperparameters(pipeline.get_hyperparameters()),
    }
    if frozen := pipeline.get_frozen_hyperparameters():
        config["freeze"] = nest_hyperparameters(frozen)
    if exported_files:
        config["exported_files"] = list(exported_files)
    return yaml.safe_dump(config, sort_keys=False)
