"""The values that release 0.1.0 hashed into its manifests, run directories and studies."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

# In the order of the release's tuples. Each type of pipeline has a subset.
RELEASED_HYPERPARAMETERS = (
    *("speech", "overlap", "detection", "min_duration_off", "threshold", "Fa", "Fb"),
    *("merge_distance", "merge_seconds", "cannot_link", "split_distance", "neighbours"),
)
# Model hyperparameters that the release did not store with these values.
UNSTORED_MODEL_DEFAULTS = (
    ("attractors", False),
    ("self_conditioning", False),
    ("frontend_stride", 1),
)


def compute_released_digest(content: Any) -> str:
    """Hash plain data as the release did."""
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]


def compute_released_fingerprint(
    options: Mapping[str, Any], models: Mapping[str, Mapping[str, Any]]
) -> str:
    """Reproduce `fingerprint()` from `pipeline.get_options()` and `pipeline.describe_models()`."""
    configs = [
        (_omit_unstored_defaults(model["hyperparameters"]), model["duration"])
        for model in models.values()
    ]
    weights = [model["weights"] for model in models.values()]
    return compute_released_digest([dict(options), configs, weights])


def _omit_unstored_defaults(hyperparameters: Mapping[str, Any]) -> dict[str, Any]:
    return {key: x for key, x in hyperparameters.items() if (key, x) not in UNSTORED_MODEL_DEFAULTS}


def get_released_plda_key(plda: Any) -> list[float] | None:
    """Reproduce `plda_key()` from `pipeline.plda`."""
    return None if plda is None else plda.phi.tolist()


def get_released_hyperparameters(hyperparameters: Mapping[str, float]) -> dict[str, float]:
    """Reproduce `settings()._asdict()` from `pipeline.get_hyperparameters()`.

    `settings()` itself was hashed as the list of these values. Names that the release did not
    have are omitted.
    """
    names = (name for name in RELEASED_HYPERPARAMETERS if name in hyperparameters)
    return {name: hyperparameters[name] for name in names}
