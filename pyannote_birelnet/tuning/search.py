"""Search a pipeline's hyperparameters, and record the trials in an Optuna study."""

import math
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import FrozenTrial, TrialState
from tqdm.auto import tqdm

from pyannote_birelnet import identity
from pyannote_birelnet.inference.hyperparameters import GROUPS
from pyannote_birelnet.migrations import fingerprints
from pyannote_birelnet.migrations import runs as released_runs
from pyannote_birelnet.tuning.blocks import Block, BlockTrial
from pyannote_birelnet.tuning.objective import Objective, identify_recording
from pyannote_birelnet.tuning.selection import Selection, select_hyperparameters
from pyannote_birelnet.tuning.significance import get_error_seconds
from pyannote_birelnet.tuning.storage import StorageLike, open_storage, open_study

ROUND_LENGTH = 10  # trials
MAX_CLUSTERING_TRIALS = 5  # in a round


def search(
    objective: Objective,
    trials: int,
    seed: int = 0,
    storage: StorageLike = None,
    seconds: float | None = None,
    progress: bool = False,
) -> tuple[optuna.Study, Selection]:
    """Extend a study to `trials` finished trials, and select hyperparameters by cross-validation.

    `objective.pipeline` is not modified. The first trial has its hyperparameters. Processes with
    the same `storage` and objective share the trials. `seconds` is a timeout.
    """
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    state = _SearchState(objective, seed, open_storage(storage) or InMemoryStorage())
    state.read_trials()
    with tqdm(desc="tuning", total=trials, disable=not progress, leave=False) as progress_bar:
        while state.trial_count < (trials if state.blocks else 1):
            if state.trial_count and time.monotonic() > deadline:
                break
            state.run_trial()
            progress_bar.update(state.trial_count - progress_bar.n)
    blocks = list(state.blocks.values())
    return state.study, select_hyperparameters(objective, blocks, state.start_scores)


def _make_schedule(start_summary: Mapping[str, float]) -> list[str | None]:
    """Return the block of each trial in one cycle. None combines the best trials of both blocks.

    Clustering trials are the slow ones and can only lower the confusion, so their number follows
    its part of the starting DER.
    """
    confusion_ratio = start_summary["confusion"] / (start_summary["der"] or 1.0)
    count = min(max(1, int(ROUND_LENGTH * confusion_ratio)), MAX_CLUSTERING_TRIALS)
    groups = (ROUND_LENGTH - count) * ["segmentation"] + count * ["clustering"]
    return [*groups, *groups, None]


class _SearchState:
    """Mirrors the trials of a study, which other processes may extend, in its blocks."""

    def __init__(self, objective: Objective, seed: int, storage: BaseStorage) -> None:
        self.objective = objective
        self.seed = seed
        self.start = objective.pipeline.get_hyperparameters()
        self.space = objective.pipeline.get_search_space()
        self.start_scores = objective.score_recordings()
        self.weights = objective.compute_recording_weights(self.start_scores)
        self.schedule = _make_schedule(objective.summarize_scores(self.start_scores))
        self.blocks: dict[str, Block] = {}
        for group, names in GROUPS.items():
            space = {name: self.space[name] for name in names if name in self.space}
            if space:
                start = {name: self.start[name] for name in space}
                self.blocks[group] = Block(group, space, start, len(objective))
        self.distributions: dict[str, Any] = {
            name: FloatDistribution(
                min(declaration.low, self.start[name]),
                max(declaration.high, self.start[name]),
                declaration.log,
            )
            for name, declaration in self.space.items()
        }
        self.study_id = self._identify_study()
        self.study = open_study(storage, self._find_study_name(storage))
        self.trial_count = 0
        self._read_numbers: set[int] = set()
        self._worker_salt = 0  # nonzero once another process is known to share the study

    def run_trial(self) -> None:
        """Propose, score and store one trial. The proposal depends only on the earlier trials."""
        previous_count = self.trial_count
        group, changes, independent_folds = self._propose()
        scores = self.objective.score_recordings(changes) if changes else self.start_scores
        summary = self.objective.summarize_scores(scores)
        trial = optuna.trial.create_trial(
            params={name: changes.get(name, self.start[name]) for name in self.space},
            distributions=self.distributions,
            value=summary["der"],
            user_attrs={
                "speaker_count_error": summary["speaker_count_error"],
                "error_seconds": get_error_seconds(scores).tolist(),
            },
            system_attrs={
                "birelnet:study_id": self.study_id,
                "birelnet:block": group,
                "birelnet:independent_folds": independent_folds,
            },
        )
        if not any(other.params == trial.params for other in self.read_trials()):
            self.study.add_trial(trial)  # one write; a killed process leaves no running trial
        has_competitor = self.trial_count > previous_count
        self.read_trials()
        if has_competitor or self.trial_count > previous_count + 1:
            self._worker_salt = self._worker_salt or secrets.randbits(32)

    def read_trials(self) -> list[FrozenTrial]:
        """Add the trials that finished since the last call to the blocks, and return them."""
        finished = self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        new_trials = [trial for trial in finished if trial.number not in self._read_numbers]
        for trial in new_trials:
            self._read_numbers.add(trial.number)
            self._add_to_blocks(trial)
        self.trial_count = len(finished)
        return new_trials

    def _propose(self) -> tuple[str | None, dict[str, float], list[int]]:
        if not self.trial_count:
            return None, {}, []
        rng = np.random.default_rng([self.seed, self.trial_count, self._worker_salt])
        group = self.schedule[(self.trial_count - 1) % len(self.schedule)]
        if len(self.blocks) == 1:
            (group,) = self.blocks
        if group is not None:
            return group, *self.blocks[group].propose(rng)
        changes: dict[str, float] = {}
        for block in self.blocks.values():
            changes |= block.rank_trials()[0]
        return None, changes, []

    def _add_to_blocks(self, trial: FrozenTrial) -> None:
        """Use a trial's stored errors or, if this search did not compute them, score it again."""
        attributes = trial.system_attrs
        is_current = attributes.get("birelnet:study_id") == self.study_id
        for group, block in self.blocks.items():
            values = {name: trial.params.get(name, self.start[name]) for name in block.space}
            folds = attributes.get("birelnet:independent_folds", block.folds)
            if is_current and attributes["birelnet:block"] == group:
                self._add_errors(block, values, trial.user_attrs["error_seconds"], folds)
            elif not is_current and values != block.start:
                errors = get_error_seconds(self.objective.score_recordings(values))
                self._add_errors(block, values, errors, folds)

    def _add_errors(
        self, block: Block, values: Mapping[str, float], errors: Any, folds: Sequence[int]
    ) -> None:
        gains = self.weights * (get_error_seconds(self.start_scores) - errors)
        block.add_trial(BlockTrial(dict(values), gains, folds))

    def _identify_study(self) -> str:
        objective = self.objective
        recordings = [
            (cached.dataset_index, identify_recording(cached.recording, cached.audio_digest))
            for cached in objective.recordings
        ]
        options = {"collar": float(objective.collar), "seed": self.seed, "space": list(self.space)}
        datasets = [objective.dataset_weights, recordings]
        return identity.identify_study(objective.pipeline.identify(), datasets, options)

    def _find_study_name(self, storage: BaseStorage) -> str:
        """Return the name of release 0.1.0's study of the same problem, if `storage` has one."""
        names = optuna.get_all_study_names(storage)
        if any(map(released_runs.RELEASED_STUDY_NAME.fullmatch, names)):
            objective = self.objective
            by_dataset = sorted(objective.recordings, key=lambda cached: cached.dataset_index)
            released_name = released_runs.compute_study_name(
                [objective.cache.compute_released_key(c.recording) for c in objective.recordings],
                [(cached.reference, cached.regions) for cached in by_dataset],
                objective.dataset_weights,
                objective.collar,
                fingerprints.get_released_plda_key(objective.pipeline.plda),
                fingerprints.get_released_hyperparameters(self.start),
                self.seed,
            )
            if released_name in names:
                return released_name
        return f"birelnet-study-{self.study_id}"
