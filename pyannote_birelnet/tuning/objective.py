"""Run the networks once over labelled recordings, then score any hyperparameters quickly."""

import copy
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pyannote.audio.core.plda import PLDA
from tqdm.auto import tqdm

from pyannote_birelnet import identity
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.data.dataset import Dataset, DatasetLike, open_datasets
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.hyperparameters import flatten_hyperparameters
from pyannote_birelnet.metrics.scoring import Comparison, Score
from pyannote_birelnet.pipelines.directory import PipelineLike, as_pipeline
from pyannote_birelnet.tuning.network_cache import NetworkOutputCache


def identify_recording(recording: Recording, audio_digest: str) -> str:
    """Identify a recording by its audio content, channel, split and labels."""
    uem = None if recording.uem is None else [label.turn for label in recording.uem]
    regions = {"uem": uem, "unscored": recording.unscored}
    return identity.identify_recording(
        audio_digest, recording.channel, recording.split, recording.turns, regions
    )


def validate_collar(collar: float) -> None:
    if not 0 <= collar < math.inf:
        raise BirelnetError(f"collar must be a finite number of seconds, at least 0, got {collar}")


@dataclass(frozen=True)
class CachedRecording:
    """A recording with its network outputs, which no hyperparameter changes."""

    recording: Recording
    dataset_index: int
    audio_digest: str
    network_outputs: Any
    reference: list[Turn]
    regions: list[Turn]  # the scored times

    def compute_score(self, hyperparameters: Mapping[str, float], collar: float) -> Score:
        turns = self.network_outputs.cluster_speakers(hyperparameters).get_turns()
        return Comparison(self.reference, turns, self.regions, collar).score()


class Objective:
    """The diarization error of a pipeline as a function of its hyperparameters.

    Args:
        split: "train", "dev" or "test". By default, all recordings are scored.
        collar: The seconds that are not scored on each side of a reference boundary.
        cache: A directory that keeps the network outputs, keyed on audio content and weights.
        seconds: A timeout for the networks. Later recordings are omitted, except each dataset's
            first.
    """

    def __init__(
        self,
        pipeline: PipelineLike,
        dataset: DatasetLike,
        split: str | None = None,
        collar: float = 0.0,
        cache: str | Path | None = None,
        seconds: float | None = None,
        progress: bool = False,
    ) -> None:
        validate_collar(collar)
        self._datasets = open_datasets(dataset)
        queue = _interleave_recordings(self._datasets, split)
        self.pipeline = as_pipeline(pipeline)
        self.collar = collar
        self.dataset_weights = [dataset.weight for dataset in self._datasets]
        self.cache = NetworkOutputCache(self.pipeline, Path(cache) if cache else None)
        self.recordings: list[CachedRecording] = []

        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        for position, dataset_index, recording in tqdm(
            queue, "running networks", disable=not progress, leave=False
        ):
            if position and time.monotonic() > deadline:
                break
            digest = recording.hash_audio()
            outputs, duration = self.cache.load_outputs(recording, digest)
            regions = recording.regions(duration)
            self.recordings.append(
                CachedRecording(recording, dataset_index, digest, outputs, recording.turns, regions)
            )
        if not any(cached.regions for cached in self.recordings):
            raise BirelnetError("there is nothing to score: no annotated region lies in the audio")

    def __len__(self) -> int:
        return len(self.recordings)

    def __call__(self, hyperparameters: Mapping[str, Any] | None = None) -> dict[str, float]:
        """Return "der" and the other metrics, for the pipeline with these values changed.

        Keys are flat ("Fa"), dotted ("clustering.Fa") or nested ({"clustering": {"Fa": ...}}).
        """
        return self.summarize_scores(self.score_recordings(hyperparameters))

    def resolve_hyperparameters(self, changes: Mapping[str, Any] | None) -> dict[str, float]:
        """Return all of the pipeline's {name: value}, with `changes` validated and applied."""
        current = self.pipeline.get_hyperparameters()
        return current | flatten_hyperparameters({} if changes is None else changes, current)

    def score_recordings(
        self, hyperparameters: Mapping[str, Any] | None = None, indices: Iterable[int] | None = None
    ) -> list[Score]:
        """Score the recordings at `indices`, by default all."""
        values = self.resolve_hyperparameters(hyperparameters)
        indices = range(len(self)) if indices is None else indices
        return [self.recordings[index].compute_score(values, self.collar) for index in indices]

    def summarize_scores(self, scores: Sequence[Score]) -> dict[str, float]:
        """Combine one score a recording. Datasets are averaged by their weights, or else pooled."""
        groups = self._group_recordings()
        summaries = [Score.total(scores[i] for i in indices).summary() for _, indices in groups]
        if len(summaries) == 1:
            return summaries[0]
        return {
            name: sum(
                weight * summary[name]
                for (weight, _), summary in zip(groups, summaries, strict=True)
            )
            for name in summaries[0]
        }

    def compute_recording_weights(self, scores: Sequence[Score]) -> np.ndarray:
        """Return (num_recordings,) factors that convert seconds of error to points of DER."""
        weights = np.zeros(len(self))
        for weight, indices in self._group_recordings():
            speech_seconds = sum(scores[index].speech for index in indices)
            weights[indices] = 100 * weight / (speech_seconds or 1.0)
        return weights

    def get_datasets(self) -> list[Dataset]:
        """Return the datasets, reduced to the recordings that are scored."""
        return [
            replace(
                dataset,
                recordings=[c.recording for c in self.recordings if c.dataset_index == index],
            )
            for index, dataset in enumerate(self._datasets)
        ]

    def with_plda(self, plda: PLDA) -> "Objective":
        """Return the objective of the pipeline with another PLDA, reusing the network outputs."""
        objective = copy.copy(self)
        objective.pipeline = self.pipeline.copy(plda=plda)
        objective.recordings = [
            replace(cached, network_outputs=replace(cached.network_outputs, plda=plda))
            for cached in self.recordings
        ]
        return objective

    def _group_recordings(self) -> list[tuple[float, list[int]]]:
        """Return the normalized weight and the recording indices of each group that is pooled."""
        groups: dict[int, list[int]] = {}
        for index, cached in enumerate(self.recordings):
            groups.setdefault(cached.dataset_index, []).append(index)
        weights = [self.dataset_weights[index] or 0.0 for index in groups]
        if not all(weights):
            return [(1.0, list(range(len(self))))]
        normalized_weights = [weight / sum(weights) for weight in weights]
        return list(zip(normalized_weights, groups.values(), strict=True))


def _interleave_recordings(
    datasets: Sequence[Dataset], split: str | None
) -> list[tuple[int, int, Recording]]:
    """Return (position, dataset index, recording), alternating between the datasets."""
    queue = sorted(
        (position, index, recording)
        for index, dataset in enumerate(datasets)
        for position, recording in enumerate(dataset.subset(split) if split else dataset.recordings)
    )
    if not queue:
        names = ", ".join(dataset.name for dataset in datasets)
        condition = f" with split={split!r}" if split else ""
        raise BirelnetError(f"there is nothing to score: {names} has no recordings{condition}")
    return queue
