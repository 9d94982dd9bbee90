"""Flat hyperparameter dicts on top of pyannote.pipeline's nested parameters."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

from pyannote.audio import Pipeline
from pyannote.core import Annotation
from pyannote.metrics.diarization import DiarizationErrorRate
from pyannote.pipeline.parameter import LogUniform, ParamDict, Uniform

from pyannote_birelnet.inference.hyperparameters import (
    GROUPS,
    HYPERPARAMETERS,
    Hyperparameter,
    HyperparameterValues,
    flatten_hyperparameters,
    nest_hyperparameters,
)


class OutputDER(DiarizationErrorRate):
    """A DER that accepts a pipeline's whole output, which is what pyannote's Optimizer passes."""

    def __call__(self, reference: Annotation, hypothesis: Any, **options: Any) -> Any:
        hypothesis = getattr(hypothesis, "speaker_diarization", hypothesis)
        return super().__call__(reference.support(), hypothesis, **options)


class TunablePipeline(Pipeline):
    """Methods that take hyperparameters accept flat, dotted and nested keys."""

    has_clustering_hyperparameters = False  # whether any was set explicitly

    def declare_hyperparameters(self, defaults: HyperparameterValues) -> None:
        """Register the hyperparameters that `defaults` names."""
        self.defaults = dict(defaults)
        for group, names in nest_hyperparameters(defaults).items():
            parameters = {name: _create_parameter(HYPERPARAMETERS[name]) for name in names}
            setattr(self, group, ParamDict(**parameters))

    def get_hyperparameters(self) -> dict[str, float]:
        """Return the current {name: value}, including frozen values."""
        instantiated = flatten_hyperparameters(self.parameters(instantiated=True), self.defaults)
        return self.defaults | instantiated | self.get_frozen_hyperparameters()

    def get_frozen_hyperparameters(self) -> dict[str, float]:
        """Return the {name: value} that `freeze` has fixed."""
        return flatten_hyperparameters(self.parameters(frozen=True), self.defaults)

    def get_search_space(self) -> dict[str, Hyperparameter]:
        """Return the declarations of the hyperparameters that are not frozen."""
        frozen = self.get_frozen_hyperparameters()
        return {name: HYPERPARAMETERS[name] for name in self.defaults if name not in frozen}

    def instantiate(self, params: Mapping[str, Any]) -> Self:
        """Set hyperparameters in place. Omitted and frozen ones keep their values."""
        changes = flatten_hyperparameters(params, self.defaults)
        frozen = self.get_frozen_hyperparameters()
        for name, value in frozen.items():
            if changes.get(name, value) != value:
                message = f"{name} is frozen at {value:g}, so {changes[name]:g} is ignored"
                warnings.warn(message, stacklevel=2)
        if changes.keys() & GROUPS["clustering"]:
            self.has_clustering_hyperparameters = True
        values = self.get_hyperparameters() | changes | frozen
        return super().instantiate(nest_hyperparameters(values))

    def freeze(self, params: Mapping[str, Any]) -> Self:
        """Set hyperparameters in place, and exclude them from tuning."""
        values = flatten_hyperparameters(params, self.defaults)
        super().freeze(nest_hyperparameters(values))
        return self.instantiate(values)

    def copy_hyperparameters_from(self, source: "TunablePipeline") -> None:
        """Take the values, frozen or not, of the hyperparameters that both pipelines have."""
        values = source.get_hyperparameters()
        frozen = source.get_frozen_hyperparameters()
        self.instantiate({name: values[name] for name in self.defaults if name in values})
        self.freeze({name: frozen[name] for name in self.defaults if name in frozen})
        self.has_clustering_hyperparameters = source.has_clustering_hyperparameters

    def default_parameters(self) -> dict[str, dict[str, float]]:
        """Return the current values, so that `pyannote-audio optimize` starts from them."""
        return nest_hyperparameters(self.get_hyperparameters())

    def get_metric(self) -> OutputDER:
        return OutputDER()


def _create_parameter(declaration: Hyperparameter) -> Uniform | LogUniform:
    distribution = LogUniform if declaration.log else Uniform
    return distribution(declaration.low, declaration.high)
