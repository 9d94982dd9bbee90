import copy
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pytest

from pyannote_birelnet.inference.hyperparameters import GROUPS
from pyannote_birelnet.metrics.scoring import Score
from pyannote_birelnet.tuning.search import search


@dataclass(frozen=True)
class AnalyticRecording:
    """Replaces a cached recording: 100 s of speech, with errors from a formula."""

    recording: object
    compute_error: object
    index: int
    dataset_index: int = 0
    audio_digest: str = ""

    def compute_score(self, hyperparameters, collar):
        error = self.compute_error(hyperparameters, self.index)
        return Score(speech=100, missed=0.65 * error, confusion=0.35 * error)


@pytest.fixture
def make_objective(objective):
    def make(compute_error, count=6):
        analytic = copy.copy(objective)
        analytic.pipeline = objective.pipeline.with_hyperparameters({"min_duration_off": 0})
        recording = objective.recordings[0].recording
        analytic.recordings = [
            AnalyticRecording(replace(recording), compute_error, index) for index in range(count)
        ]
        return analytic

    return make


def compute_pause_error(values, index):
    return 10 + 40 * abs(values["min_duration_off"] - 0.5 - 0.01 * index)


def make_noise_error(seed):
    """Each clustering has an unrelated error on each recording, so no choice generalizes."""

    def compute_error(values, index):
        key = repr([values.get(name) for name in GROUPS["clustering"]]).encode()
        return np.random.default_rng([seed, index, zlib.crc32(key)]).uniform(10, 20)

    return compute_error


def test_a_consistent_gain_is_found_and_the_pipeline_is_not_modified(make_objective):
    objective = make_objective(compute_pause_error)
    start = objective.pipeline.get_hyperparameters()
    study, selection = search(objective, 80)
    assert study.trials[0].params == start
    assert objective.pipeline.get_hyperparameters() == start
    assert selection.hyperparameters["min_duration_off"] == pytest.approx(0.525, abs=0.05)
    assert all(selection.hyperparameters[name] == start[name] for name in ("threshold", "Fa", "Fb"))
    assert selection.cross_validated.is_conclusive()
    assert selection.cross_validated.after < 13


def test_gains_that_fit_noise_are_mostly_rejected(make_objective):
    apparent_gain_count = 0
    kept_count = 0
    for seed in range(10):
        objective = make_objective(make_noise_error(seed))
        study, selection = search(objective, 60, seed)
        apparent_gain_count += study.best_value < study.trials[0].value
        kept_count += selection.hyperparameters != objective.pipeline.get_hyperparameters()
    assert apparent_gain_count >= 8
    assert kept_count <= 3


def test_a_gain_on_one_recording_alone_is_rejected(make_objective):
    def compute_error(values, index):
        return (
            50 - 40 * values["min_duration_off"] if index == 0 else 10 + values["min_duration_off"]
        )

    study, selection = search(make_objective(compute_error), 40)
    assert study.best_value < study.trials[0].value - 2
    assert selection.hyperparameters["min_duration_off"] == 0


def test_a_consistent_gain_of_under_three_seconds_is_rejected(make_objective):
    _, selection = search(make_objective(lambda values, _: 9 - 0.4 * values["min_duration_off"]), 9)
    assert selection.hyperparameters["min_duration_off"] == 0


def test_proposals_for_a_fold_do_not_depend_on_its_recordings(make_objective):
    def list_independent_trials(slope):
        def compute_error(values, index):
            if index % 4 == 0:
                return 50 + slope * values["speech"]
            return compute_pause_error(values, index)

        study, _ = search(make_objective(compute_error), 100)
        trials = study.trials
        independent = [
            t.params for t in trials if 0 in t.system_attrs["birelnet:independent_folds"]
        ]
        return independent, [trial.params for trial in trials]

    first_independent, first_all = list_independent_trials(40)
    second_independent, second_all = list_independent_trials(-40)
    assert first_independent == second_independent
    assert first_all != second_all


@pytest.mark.parametrize(("slope", "is_kept"), [(40, True), (4, False)])
def test_a_single_recording_needs_a_gain_of_five_seconds(make_objective, slope, is_kept):
    objective = make_objective(lambda values, _: 50 - slope * values["min_duration_off"], 1)
    _, selection = search(objective, 30)
    assert selection.cross_validated is None
    assert (selection.hyperparameters["min_duration_off"] > 0) == is_kept


def test_a_resumed_study_equals_an_uninterrupted_one(make_objective, tmp_path):
    objective = make_objective(compute_pause_error)
    expected_study, expected_selection = search(objective, 50)
    search(objective, 27, storage=tmp_path / "journal")
    study, selection = search(objective, 50, storage=tmp_path / "journal")
    assert [t.params for t in study.trials] == [t.params for t in expected_study.trials]
    assert selection == expected_selection


@pytest.mark.parametrize("storage", ["{}/journal", "sqlite:///{}/studies.db"])
def test_workers_share_the_trials_without_duplicates(make_objective, tmp_path, storage):
    storage = storage.format(tmp_path)
    call_count = 0

    def compute_error(values, index):
        nonlocal call_count
        call_count += 1
        if call_count == 20:  # the other worker runs during this worker's trial
            search(make_objective(compute_pause_error), 8, storage=storage)
        return compute_pause_error(values, index)

    study, _ = search(make_objective(compute_error), 12, storage=storage)
    assert len({str(trial.params) for trial in study.trials}) == len(study.trials) == 12


def test_frozen_hyperparameters_are_not_searched(make_objective):
    objective = make_objective(compute_pause_error)
    objective.pipeline.freeze({"segmentation": {"min_duration_off": 0.123}})
    study, selection = search(objective, 12)
    assert "min_duration_off" not in study.best_params
    assert selection.hyperparameters["min_duration_off"] == 0.123


def test_a_timeout_still_runs_the_first_trial(make_objective):
    study, _ = search(make_objective(compute_pause_error), 1000, seconds=0)
    assert len(study.trials) == 1
