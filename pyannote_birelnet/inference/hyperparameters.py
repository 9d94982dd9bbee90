"""The tunable hyperparameters of all pipelines, declared once.

Values are passed as flat dicts keyed by name. config.yaml and pyannote's `instantiate` nest them
by group.
"""

import math
from collections.abc import Mapping
from enum import Flag, auto
from numbers import Real
from typing import Any, NamedTuple

from pyannote_birelnet.errors import BirelnetError

HyperparameterValues = Mapping[str, float]

MAX_MAGNITUDE = 1e6  # far beyond any useful value, and safe from overflow in float32


class System(Flag):
    """The types of inference, each with its own set of hyperparameters."""

    POWERSET = auto()
    MULTILABEL = auto()
    END_TO_END = auto()
    MULTI_SPEAKER = auto()
    STOCK_VBX = auto()
    STOCK_LINKAGE = auto()
    VECTOR_CLUSTERING = POWERSET | MULTILABEL
    VBX = VECTOR_CLUSTERING | STOCK_VBX
    ALL = VBX | END_TO_END | MULTI_SPEAKER | STOCK_LINKAGE


class Hyperparameter(NamedTuple):
    """A declaration. `low`, `high` and `log` define the search range, not the valid range."""

    name: str
    group: str
    low: float
    high: float
    default: float
    systems: System
    description: str
    log: bool = False

    def validate(self, value: Any) -> float:
        """Return `value` as a float. It must be finite and have a sign that the range allows."""
        if not isinstance(value, Real) or not math.isfinite(value):
            raise BirelnetError(f"{self.name} must be a finite number, got {value!r}")
        number = float(value)
        if self.log and number <= 0:
            raise BirelnetError(f"{self.name} must be greater than 0, got {value!r}")
        if self.low >= 0 and number < 0:
            raise BirelnetError(f"{self.name} must be at least 0, got {value!r}")
        if abs(number) > MAX_MAGNITUDE:
            raise BirelnetError(
                f"{self.name} must be at most {MAX_MAGNITUDE:g} in magnitude, got {value!r}"
            )
        return number


# The clustering defaults are the published ones for ResNet34-LM, with merging disabled.
# fmt: off
_DECLARATIONS = (
    Hyperparameter("speech", "segmentation", 0.2, 0.95, 0.5, System.POWERSET,
                   "Expected speaker count above which a frame is speech."),
    Hyperparameter("overlap", "segmentation", 0.1, 0.9, 0.5, System.POWERSET,
                   "Excess of the expected speaker count above which a frame gains a speaker."),
    Hyperparameter("detection", "segmentation", 0.1, 0.9, 0.5,
                   System.MULTILABEL | System.END_TO_END,
                   "Probability above which a multi-label output is active."),
    Hyperparameter("min_duration_off", "segmentation", 0.0, 1.0, 0.0, System.ALL,
                   "A speaker's pauses shorter than this many seconds are filled."),
    Hyperparameter("min_duration_on", "segmentation", 0.0, 1.0, 0.0, System.ALL,
                   "Turns shorter than this many seconds, after padding, are removed."),
    Hyperparameter("padding", "segmentation", -0.2, 0.4, 0.0, System.ALL,
                   "Seconds added to each end of a turn or, if negative, removed from it."),
    Hyperparameter("threshold", "clustering", 0.5, 1.0, 0.6, System.VBX | System.STOCK_LINKAGE,
                   "Distance at which the linkage dendrogram is cut."),
    Hyperparameter("Fa", "clustering", 0.01, 1.0, 0.07, System.VBX,
                   "VBx's scale of the embeddings' log-likelihoods.", log=True),
    Hyperparameter("Fb", "clustering", 0.1, 100.0, 0.8, System.VBX,
                   "VBx's scale of the speaker prior.", log=True),
    Hyperparameter("merge_distance", "clustering", 0.0, 0.4, 0.0, System.VECTOR_CLUSTERING,
                   "Cosine distance within which clusters are merged after VBx."),
    Hyperparameter("merge_seconds", "clustering", 0.0, 8.0, 0.0, System.VECTOR_CLUSTERING,
                   "Speech duration at which half of a centroid's variance counts as noise."),
    Hyperparameter("cooccurrence_weight", "clustering", 0.0, 0.3, 0.1, System.VECTOR_CLUSTERING,
                   "Cosine similarity that the segmentation adds to or takes from a merge."),
    Hyperparameter("min_similarity", "clustering", 0.0, 0.5, 0.3, System.VECTOR_CLUSTERING,
                   "Similarity below which clusters that the segmentation separates stay apart."),
    Hyperparameter("cannot_link", "clustering", 0.0, 2.0, 2.0, System.VECTOR_CLUSTERING,
                   "Cosine penalty for assigning two local speakers of a chunk to one cluster."),
    Hyperparameter("split_distance", "clustering", 0.0, 1.2, 0.5, System.MULTI_SPEAKER,
                   "Cosine distance between a chunk's two embeddings above which it is split."),
    Hyperparameter("neighbours", "clustering", 0.02, 0.6, 0.2, System.MULTI_SPEAKER,
                   "Ratio of similarities that spectral clustering keeps in each row.", log=True),
)
# fmt: on
HYPERPARAMETERS = {declaration.name: declaration for declaration in _DECLARATIONS}
GROUPS = {
    group: tuple(declaration.name for declaration in _DECLARATIONS if declaration.group == group)
    for group in ("segmentation", "clustering")
}


def get_defaults(system: System) -> dict[str, float]:
    """Return the default of each hyperparameter that `system` uses."""
    return {
        declaration.name: declaration.default
        for declaration in _DECLARATIONS
        if system in declaration.systems
    }


def nest_hyperparameters(values: HyperparameterValues) -> dict[str, dict[str, float]]:
    """Convert {name: value} to {group: {name: value}}."""
    nested: dict[str, dict[str, float]] = {}
    for name, value in values.items():
        nested.setdefault(HYPERPARAMETERS[name].group, {})[name] = value
    return nested


def flatten_hyperparameters(
    values: Mapping[str, Any], known: HyperparameterValues
) -> dict[str, float]:
    """Convert flat, dotted or nested keys to validated {name: value}, for the names in `known`."""
    if not isinstance(values, Mapping):
        raise BirelnetError(f"hyperparameters must be a mapping, got {values!r}")
    flat = {}
    for key, value in values.items():
        if key in GROUPS and isinstance(value, Mapping):
            dotted = {f"{key}.{name}": number for name, number in value.items()}
            flat.update(flatten_hyperparameters(dotted, known))
            continue
        group, _, name = str(key).rpartition(".")
        if name not in known or group not in ("", HYPERPARAMETERS[name].group):
            choices = ", ".join(f"{HYPERPARAMETERS[name].group}.{name}" for name in known)
            raise BirelnetError(f"unknown hyperparameter {key}; this pipeline has {choices}")
        flat[name] = HYPERPARAMETERS[name].validate(value)
    return flat
