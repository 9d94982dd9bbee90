"""Recipes: YAML files that say what to train and how."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import read_yaml
from pyannote_birelnet.simulation.conditions import Conditions

RECIPE_DIRECTORY = Path(__file__).parents[1] / "recipes"
Ratio = Annotated[float, Field(ge=0, le=1)]


class RecipeSection(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Stage(RecipeSection):
    epochs: PositiveInt = 100
    epoch_size: PositiveInt | None = None  # examples; by default, as many as cover the data once
    batch_size: PositiveInt = 32  # on each device
    accumulate: PositiveInt = 1  # batches a step
    learning_rate: PositiveFloat = 1e-3
    frontend_learning_rate: PositiveFloat | None = None  # by default, learning_rate
    simulated_only: bool = False  # leaves out the labelled datasets if there is a corpus
    optimizer: Literal["adamw", "muon"] = "adamw"
    weight_decay: Ratio = 0.01
    schedule: Literal["linear", "noam", "plateau"] = "linear"
    halve_after: PositiveInt = 30  # epochs without gain, under the plateau schedule
    warm_up: Ratio = 0.02  # ratio of the stage over which the learning rate rises
    cool_down: Ratio = 0.6  # ratio of the stage over which it falls to zero
    patience: PositiveInt | None = None  # epochs; with it, the best epoch's weights are kept
    freeze_frontend: bool = True
    frontend_stride: PositiveInt | None = None  # see SegmentationModel.set_frontend_stride
    reuse: PositiveInt = 1  # see PowersetTask
    share_frames: bool = False  # see PowersetTask
    time_share: PositiveFloat = 1.0  # its weight when a time budget is divided
    multi_speaker: bool = False  # trains the activity module of an ecapa2 embedding model
    duration: PositiveFloat | None = None  # of its crops, if not the embedding's


class Segmentation(RecipeSection):
    architecture: Literal["birelnet", "pyannet"] = "birelnet"
    model: dict[str, Any] = {}  # the arguments of SegmentationModel, or of pyannote's PyanNet
    encoding: Literal["powerset", "multilabel"] = "powerset"
    pit: Literal["last", "layer-wise", "group-wise", "continuous"] = "last"
    sigma: PositiveFloat = 1.0  # in blocks, for continuous-influence PIT
    simulated_speakers: PositiveInt | None = None  # in every simulated example
    duration: PositiveFloat = 10.0
    max_speakers_per_chunk: int = Field(default=4, ge=1, le=7)
    max_speakers_per_frame: PositiveInt = 2
    augment: Ratio = 0.0  # probability that a chunk of a recording is augmented
    conditions: Conditions = Conditions()  # of simulated chunks
    validation_size: PositiveInt = 256  # chunks
    cache_gigabytes: float = Field(default=4.0, ge=0)  # of front-end features, in each process
    stages: list[Stage] = []

    def get_powerset_max_classes(self) -> int | None:
        return self.max_speakers_per_frame if self.encoding == "powerset" else None

    def get_pit_sigma(self) -> float | None:
        widths = {"layer-wise": 0.0, "group-wise": float("inf"), "continuous": self.sigma}
        return widths.get(self.pit)


class Embedding(RecipeSection):
    pretrained: str | None = "resnet34"  # what --embedding takes; null trains one
    architecture: Literal["birelnet", "ecapa2"] = "birelnet"
    model: dict[str, Any] = {}  # the arguments of EmbeddingModel, or of MultiSpeakerModel
    duration: PositiveFloat = 2.0
    speeds: list[Annotated[float, Field(ge=0.5, le=2)]] = [0.9, 1.0, 1.1]
    margin: Ratio = 0.2
    margin_steps: PositiveInt = 2000
    speakers_per_room: PositiveInt = 1  # see SpeakerTask
    conditions: Conditions = Conditions()
    validation_size: PositiveInt = 384  # crops
    stages: list[Stage] = []


class Plda(RecipeSection):
    """Used where the embedding model brings no PLDA."""

    conversations: PositiveInt = 200  # simulated from each corpus
    sphericity: Ratio = 0.0  # see fit_plda


class Simulated(RecipeSection):
    """The dev and the test split, where all the data is a corpus to simulate from."""

    conversations: PositiveInt = 12
    duration: PositiveFloat = 90.0


class Machine(RecipeSection):
    accelerator: str = Field(default="auto", pattern=r"^(auto|cpu|(cuda|mps)(:\d+)?)$")
    devices: PositiveInt = 1  # on each node
    nodes: PositiveInt = 1
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    workers: int | None = Field(default=None, ge=0)  # by default, 0 on a CPU and up to 8 on a GPU
    logger: Literal["csv", "tensorboard"] = "csv"
    compile: bool = False  # the back end's blocks, with torch.compile

    @field_validator("logger")
    @classmethod
    def _check_installed(cls, logger: str) -> str:
        if logger == "tensorboard" and not (find_spec("tensorboard") or find_spec("tensorboardX")):
            raise ValueError("tensorboard is not installed; run pip install tensorboard")
        return logger


class Recipe(RecipeSection):
    seed: int = Field(default=0, ge=0)
    system: Literal["clustering", "end-to-end", "multi-speaker"] = "clustering"
    segmentation: Segmentation = Segmentation()
    embedding: Embedding = Embedding()
    plda: Plda = Plda()
    pipeline: dict[str, Any] = {}  # the pipeline's arguments
    parameters: dict[str, dict[str, float]] = {}  # where tuning starts
    held_out: float = Field(default=0.1, ge=0, lt=0.5)  # ratio of a missing dev or test split
    trials: int = Field(default=200, ge=0)
    simulated: Simulated = Simulated()
    machine: Machine = Machine()


def load_recipe(
    recipe: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Recipe:
    """Read a recipe by name, path or content. Overrides have keys like `machine.devices`."""
    content = _read_recipe(recipe, ())
    for key, value in (overrides or {}).items():
        *parents, last = key.split(".")
        try:
            node: Any = content
            for name in parents:
                node = node[int(name)] if isinstance(node, list) else node.setdefault(name, {})
            node[int(last) if isinstance(node, list) else last] = value
        except (AttributeError, IndexError, TypeError, ValueError):
            raise BirelnetError(f"the recipe has no key {key}") from None
    try:
        return Recipe.model_validate(content)
    except ValidationError as error:
        lines = (f"recipe: {'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise BirelnetError("\n".join(lines)) from None


def _read_recipe(
    recipe: str | Path | Mapping[str, Any], visited: tuple[Path, ...]
) -> dict[str, Any]:
    if isinstance(recipe, Mapping):
        content = yaml.safe_load(yaml.safe_dump(dict(recipe)))  # a is_nested copy
    else:
        candidates = [
            visited[-1].parent / recipe if visited else Path(recipe),
            RECIPE_DIRECTORY / f"{recipe}.yaml",
        ]
        path = next(
            (p.resolve() for p in candidates if p.is_file() and p.resolve() not in visited), None
        )
        if path is None:
            names = ", ".join(sorted(file.stem for file in RECIPE_DIRECTORY.glob("*.yaml")))
            raise BirelnetError(f"{recipe} is neither a YAML file nor one of the recipes {names}")
        content = read_yaml(path)
        visited = (*visited, path)
    return (
        merge_configs(_read_recipe(str(content.pop("base")), visited), content)
        if "base" in content
        else content
    )


def merge_configs(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings at every depth. Lists, and mappings given a new `name`, are replaced."""
    result = dict(base)
    for key, value in changes.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        is_renamed = (
            is_nested and "name" in base[key] and value.get("name") not in (None, base[key]["name"])
        )
        result[key] = merge_configs(base[key], value) if is_nested and not is_renamed else value
    return result
