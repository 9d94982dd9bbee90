"""Blocks of hyperparameters, their trials, and the sampler that proposes the next trial.

The segmentation hyperparameters determine missed speech and false alarm, and the clustering
hyperparameters determine confusion. A trial therefore changes one block and leaves the other at its
starting values, so that the pipeline reuses the memoized stages of that other block.

A sampler that has seen a recording's errors invalidates cross-validation on that recording. Each
trial therefore records which folds its proposal was independent of.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyannote_birelnet.inference.hyperparameters import Hyperparameter

MAX_FOLDS = 4
# Distances are ratios of a hyperparameter's search range.
PROBE_DISTANCE = 0.25
EXPLORATION_DISTANCE = 0.25
REFINEMENT_DISTANCES = (0.05, 0.1, 0.2)
# A trial is ranked by its gain minus this many standard errors. With 1, a gain on only one of
# several recordings counts as none.
STANDARD_ERROR_PENALTY = 1.0


def count_folds(recording_count: int) -> int:
    return min(recording_count, MAX_FOLDS)


def get_fold_mask(recording_count: int, fold: int) -> np.ndarray:
    """Return (num_recordings,) bool, true for the validation recordings of `fold`."""
    return np.arange(recording_count) % count_folds(recording_count) == fold


def compute_lower_bound(gains: np.ndarray, standard_errors: float) -> np.ndarray:
    """Sum (..., num_recordings) gains, and subtract a multiple of the sum's standard error."""
    count = gains.shape[-1]
    spread = gains.std(-1, ddof=1) if count > 1 else 0.0
    return gains.sum(-1) - standard_errors * np.sqrt(count) * spread


class BlockTrial(NamedTuple):
    values: dict[str, float]
    gains: np.ndarray  # (num_recordings,) points of DER saved, relative to the starting values
    independent_folds: Sequence[int]


@dataclass
class Block:
    """One group of hyperparameters. Its first trial is the starting point."""

    group: str
    space: Mapping[str, Hyperparameter]
    start: dict[str, float]
    recording_count: int
    trials: list[BlockTrial] = field(default_factory=list, init=False)
    _distances: list[float] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.folds = list(range(count_folds(self.recording_count)))
        self.add_trial(BlockTrial(self.start, np.zeros(self.recording_count), self.folds))

    def add_trial(self, trial: BlockTrial) -> None:
        self.trials.append(trial)
        offset = self._normalize(trial.values) - self._normalize(self.start)
        self._distances.append(float(np.abs(offset).sum()))

    def rank_trials(self, fold: int | None = None) -> list[dict[str, float]]:
        """Return the trials' values, best first, without any information from `fold`.

        Ties go to the trial that is nearest to the starting point.
        """
        indices = [
            index
            for index, trial in enumerate(self.trials)
            if fold is None or fold in trial.independent_folds
        ]
        gains = np.array([self.trials[index].gains for index in indices])
        if fold is not None:
            gains = gains[:, ~get_fold_mask(self.recording_count, fold)]
        bounds = compute_lower_bound(gains, STANDARD_ERROR_PENALTY).round(6)
        order = np.lexsort((np.take(self._distances, indices), -bounds))
        return [self.trials[indices[position]].values for position in order]

    def shrink(self, values: Mapping[str, float], ratio: float) -> dict[str, float]:
        """Interpolate from the starting values (`ratio` 0) to `values` (`ratio` 1)."""
        if ratio == 1:
            return dict(values)
        point = (1 - ratio) * self._normalize(self.start) + ratio * self._normalize(values)
        is_changed = np.array([values[name] != self.start[name] for name in self.space])
        return self._replace_values(self.start, point, is_changed)

    def propose(self, rng: np.random.Generator) -> tuple[dict[str, float], list[int]]:
        """Return the next trial's values, and the folds that the proposal is independent of.

        Each hyperparameter is first probed alone. Then the trials cycle through exploration,
        refinement without one fold, and refinement on all recordings.
        """
        index = len(self.trials) - 1
        if index < 2 * len(self.space):
            return self._probe(index), self.folds
        cycle, phase = divmod(index, 4)
        if phase == 0:
            return self._explore(rng), self.folds
        if phase == 2 or len(self.folds) == 1:
            return self._refine(self.rank_trials(), rng), []
        fold = (2 * cycle + phase // 2) % len(self.folds)
        return self._refine(self.rank_trials(fold), rng), [fold]

    def _probe(self, index: int) -> dict[str, float]:
        side, axis = divmod(index, len(self.space))
        point = self._normalize(self.start).clip(0, 1)
        direction = 1 if point[axis] < 0.5 else -1  # toward the middle of the range
        near_value = point[axis] - direction * PROBE_DISTANCE
        if side == 0:
            point[axis] += direction * PROBE_DISTANCE
        elif point[axis] in (0, 1):
            point[axis] += 2 * direction * PROBE_DISTANCE
        else:
            point[axis] = np.clip(near_value, 0, 1)
        return self._replace_values(self.start, point, np.arange(len(point)) == axis)

    def _explore(self, rng: np.random.Generator) -> dict[str, float]:
        point = rng.normal(self._normalize(self.start).clip(0, 1), EXPLORATION_DISTANCE)
        if rng.random() < 0.5:
            point = rng.random(len(point))
        return self._replace_values(self.start, point.clip(0, 1), self._sample_mask(rng, 0.5))

    def _refine(
        self, ranking: Sequence[dict[str, float]], rng: np.random.Generator
    ) -> dict[str, float]:
        """Add the changes of another good trial to the best one, and perturb the result."""
        parent = dict(ranking[0])
        donor = ranking[int(rng.integers(min(len(ranking), 5)))]
        for name, value in donor.items():
            if value != self.start[name] and rng.random() < 0.5:
                parent[name] = value
        point = rng.normal(self._normalize(parent).clip(0, 1), rng.choice(REFINEMENT_DISTANCES))
        reflected_point = (1 - np.abs(1 - np.abs(point))).clip(0, 1)
        return self._replace_values(parent, reflected_point, self._sample_mask(rng, 0.25))

    def _sample_mask(self, rng: np.random.Generator, probability: float) -> np.ndarray:
        mask = rng.random(len(self.space)) < probability
        mask[rng.integers(len(mask))] = True
        return mask

    def _normalize(self, values: Mapping[str, float]) -> np.ndarray:
        """Map values to (num_hyperparameters,) coordinates in which each search range is [0, 1]."""
        coordinates = []
        for name, declaration in self.space.items():
            numbers = np.array([declaration.low, declaration.high, values[name]])
            low, high, value = np.log(numbers) if declaration.log else numbers
            coordinates.append((value - low) / (high - low))
        return np.array(coordinates)

    def _replace_values(
        self, values: Mapping[str, float], point: np.ndarray, mask: np.ndarray
    ) -> dict[str, float]:
        """Replace the `values` in `mask` by the coordinates of `point`, to 3 significant digits."""
        result = dict(values)
        for index, (name, declaration) in enumerate(self.space.items()):
            if mask[index]:
                low, high = declaration.low, declaration.high
                ratio = point[index]
                value = (
                    low * (high / low) ** ratio if declaration.log else low + (high - low) * ratio
                )
                result[name] = float(f"{round(value, 6):.3g}")
        return result
