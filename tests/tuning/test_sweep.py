import numpy as np
import optuna
import pytest
from pyannote.audio.pipelines import SpeakerDiarization

import pyannote_birelnet as birelnet
from pyannote_birelnet.tuning.sweep import METRICS, sweep


def test_a_grid_gives_overall_and_per_recording_rows(objective):
    grid = {"segmentation.speech": np.array([0.3, 1.5]), "clustering": {"Fb": [1, 3]}, "Fa": 0.1}
    table = sweep(objective, grid)
    assert list(table.columns) == ["trial", "speech", "Fb", "Fa", "is_start", "recording", *METRICS]
    assert len(table) == (1 + 4) * (1 + len(objective))
    overall = table[table.recording == "overall"]
    assert overall.is_start.tolist() == [True, False, False, False, False]
    assert overall.der.iloc[0] == objective()["der"]
    for row in overall.itertuples():
        assert row.der == objective({"speech": row.speech, "Fb": row.Fb, "Fa": row.Fa})["der"]
        parts = table[(table.trial == row.trial) & (table.recording != "overall")]
        assert np.average(parts.der, weights=parts.speech_seconds) == pytest.approx(row.der)


def test_a_study_is_extended_by_its_sampler_and_tabulated_again(objective):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    table = sweep(objective, study, trials=3, hyperparameters=["segmentation.speech"])
    overall = table.query("recording == 'overall' and not is_start")
    assert overall.speech.tolist() == [trial.params["speech"] for trial in study.trials]
    assert overall.der.tolist() == [trial.value for trial in study.trials]
    assert sweep(objective, study).equals(table)


def test_a_stock_pipeline_is_accelerated_and_swept(objective):
    stock = SpeakerDiarization(**objective.pipeline.get_parts(), segmentation_step=1)
    (dataset,) = objective.get_datasets()
    dataset.recordings = dataset.recordings[:1]
    table = sweep(dataset, {"min_duration_off": [0, 14], "Fa": [0.07]}, stock)
    assert table.false_alarm.iloc[-1] > table.false_alarm.iloc[2]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "non-empty"),
        ({"Fc": [1]}, "unknown hyperparameter Fc"),
        ({"Fa": []}, "no values for Fa"),
        ({"Fa": [-1]}, "greater than 0"),
        ({"Fa": range(1, 1000), "Fb": range(1, 1000)}, "limit is 100000"),
    ],
)
def test_an_invalid_grid_is_refused_before_the_dataset_is_read(pipeline, grid, message):
    with pytest.raises(birelnet.BirelnetError, match=message):
        sweep("missing-dataset", grid, pipeline)
