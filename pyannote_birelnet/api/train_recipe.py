"""What a recipe means for `train`: its system, its validity and its pretrained parts."""

import logging
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

import yaml

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.hyperparameters import (
    System,
    flatten_hyperparameters,
    get_defaults,
)
from pyannote_birelnet.pipelines import parts
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.diarization import DiarizationPipeline
from pyannote_birelnet.pipelines.end_to_end import EndToEndPipeline
from pyannote_birelnet.pipelines.multi_speaker import MultiSpeakerPipeline
from pyannote_birelnet.pipelines.stored_config import read_embedding_config
from pyannote_birelnet.training.recipe import Recipe

logger = logging.getLogger(__name__)


class SystemDefinition(NamedTuple):
    pipeline_class: type[BasePipeline]
    model_names: tuple[str, ...]
    hyperparameter_set: System


SYSTEMS = {
    "clustering": SystemDefinition(
        DiarizationPipeline, ("segmentation", "embedding"), System.POWERSET
    ),
    "end-to-end": SystemDefinition(EndToEndPipeline, ("segmentation",), System.END_TO_END),
    "multi-speaker": SystemDefinition(MultiSpeakerPipeline, ("embedding",), System.MULTI_SPEAKER),
}


def get_trained_model_names(recipe: Recipe) -> tuple[str, ...]:
    names = SYSTEMS[recipe.system].model_names
    return tuple(name for name in names if name != "embedding" or not recipe.embedding.pretrained)


def validate_recipe(recipe: Recipe, corpus_count: int, only: str | None) -> None:
    """Refuse a recipe that would fail only after training."""
    names = get_trained_model_names(recipe)
    if recipe.system == "end-to-end" and recipe.segmentation.encoding == "powerset":
        raise BirelnetError("recipe: an end-to-end system needs segmentation.encoding: multilabel")
    is_multi_speaker = (recipe.system == "multi-speaker" and "embedding" in names) or any(
        stage.multi_speaker for stage in recipe.embedding.stages
    )
    if is_multi_speaker and recipe.embedding.architecture != "ecapa2":
        raise BirelnetError("recipe: multi-speaker training needs embedding.architecture: ecapa2")
    if only not in (None, *names):
        raise BirelnetError(f"this recipe trains {' and '.join(names)}, got only={only!r}")
    for name in names:
        if not getattr(recipe, name).stages:
            raise BirelnetError(f"recipe: {name}.stages is empty, so its weights would be random")
    if "embedding" in names and corpus_count != 1:
        raise BirelnetError(
            "this recipe trains an embedding model, so one dataset must be a directory with "
            "speaker directories in speech/; or set embedding.pretrained=bundled"
        )
    pipeline_class = SYSTEMS[recipe.system].pipeline_class
    options = {*pipeline_class.OPTIONS, "batch_size", "precision", "token", "cache_dir"}
    if unknown := recipe.pipeline.keys() - options:
        raise BirelnetError(f"recipe: unknown key pipeline.{min(unknown)}")
    get_initial_hyperparameters(recipe)


def get_initial_hyperparameters(recipe: Recipe) -> dict[str, float]:
    """Return the recipe's `parameters` as a validated {name: value}."""
    system = SYSTEMS[recipe.system].hyperparameter_set
    if system is System.POWERSET and recipe.segmentation.encoding != "powerset":
        system = System.MULTILABEL
    try:
        return flatten_hyperparameters(recipe.parameters, get_defaults(system))
    except BirelnetError as error:
        raise BirelnetError(f"recipe: parameters: {error}") from None


def load_pretrained_parts(recipe: Recipe) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the pipeline arguments and hyperparameters of the pretrained embedding model.

    The arguments have no "plda" if one must be fitted.
    """
    source = recipe.embedding.pretrained
    if source is None or "embedding" not in SYSTEMS[recipe.system].model_names:
        return {}, {}
    if (
        Path(source).suffix in parts.CHECKPOINT_SUFFIXES
        or Path(source, parts.MODEL_FILE_NAME).is_file()
    ):
        return {"embedding": parts.get_model(source, **parts.get_hub_options(recipe.pipeline))}, {}
    hub_options = parts.get_hub_options(recipe.pipeline)
    options, hyperparameters = read_embedding_config(source, **hub_options)
    models = {"embedding": parts.get_model(options.pop("embedding"), **hub_options)}
    try:
        models["plda"] = parts.get_plda(options.pop("plda"), **hub_options)
    except parts.PLDAUnavailableError:
        logger.warning("no access to the PLDA of %s, so one will be fitted on the data", source)
    return (options | models, hyperparameters) if recipe.system == "clustering" else (models, {})


def format_shareable_recipe(recipe: Recipe) -> str:
    """Return the recipe as YAML, without access tokens and with absolute paths cut to a name."""

    def redact(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: redact(item) for key, item in value.items() if key != "token"}
        if isinstance(value, list):
            return [redact(item) for item in value]
        if isinstance(value, str):
            for path in (PurePosixPath(value), PureWindowsPath(value)):
                if path.is_absolute():
                    return path.name
        return value

    return yaml.safe_dump(redact(recipe.model_dump(mode="json")), sort_keys=False)
