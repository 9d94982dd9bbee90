import shutil
from dataclasses import replace

import pytest
from pyannote.core import Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import to_annotation
from pyannote_birelnet.models.checkpoint import copy_model
from pyannote_birelnet.tuning.significance import get_error_seconds


def copy_recording(dataset, directory, index=0):
    directory.mkdir(exist_ok=True)
    shutil.copy(sorted(dataset.glob("*.wav"))[index], directory / "a.wav")
    (directory / "a.rttm").write_text("SPEAKER a 1 1 4 <NA> <NA> Ann <NA> <NA>\n")
    return directory


def test_the_der_equals_that_of_pyannote_metrics_on_the_pipeline_output(objective):
    changes = {"speech": 0.4, "min_duration_off": 0.3, "Fb": 3}
    pipeline = objective.pipeline.with_hyperparameters(changes)
    metric = DiarizationErrorRate()
    for cached in objective.recordings:
        output = pipeline(cached.recording.audio).speaker_diarization
        metric(to_annotation(cached.reference), output, uem=Timeline([Segment(0, 14)]))
    assert objective(changes)["der"] == pytest.approx(100 * abs(metric), abs=0.05)


def test_flat_dotted_and_nested_keys_are_equivalent(objective):
    expected = objective({"speech": 1.5})
    assert expected != objective()
    assert objective({"segmentation.speech": 1.5}) == expected
    assert objective({"segmentation": {"speech": 1.5}}) == expected


@pytest.mark.parametrize("changes", [{"fa": 1}, {"segmentation.Fa": 1}, {"Fa": 0}, {"Fa": "a"}, []])
def test_invalid_hyperparameters_are_refused(objective, changes):
    with pytest.raises(birelnet.BirelnetError):
        objective(changes)


def test_the_cache_is_keyed_on_audio_content_and_weights(pipeline, dataset, tmp_path):
    def count_entries(pipeline, index):
        data = copy_recording(dataset, tmp_path / "data", index)
        birelnet.Objective(pipeline, data, cache=str(tmp_path / "cache"))
        return len(list((tmp_path / "cache").iterdir()))

    assert [count_entries(pipeline, index) for index in (0, 1, 0)] == [1, 2, 2]
    model = copy_model(pipeline.segmentation_model)
    model.classifier.bias.data += 0.1
    assert count_entries(pipeline.copy(segmentation=model), 0) == 3


def test_a_damaged_cache_entry_is_recomputed(pipeline, dataset, tmp_path):
    data = copy_recording(dataset, tmp_path / "data")
    expected = birelnet.Objective(pipeline, data, cache=tmp_path / "cache")()
    assert birelnet.Objective(pipeline, data, cache=tmp_path / "cache")() == expected
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert birelnet.Objective(pipeline, data, cache=tmp_path / "cache")() == expected


def test_nothing_to_score_is_an_error(pipeline, dataset, tmp_path):
    data = copy_recording(dataset, tmp_path / "data")
    with pytest.raises(birelnet.BirelnetError, match="test"):
        birelnet.Objective(pipeline, data, split="test")
    (data / "a.uem").write_text("a 1 100 200\n")
    with pytest.raises(birelnet.BirelnetError):
        birelnet.Objective(pipeline, data)


def test_development_means_dev(pipeline, dataset, tmp_path):
    copy_recording(dataset, tmp_path / "dev")
    copy_recording(dataset, tmp_path / "train", 1)
    objective = birelnet.Objective(pipeline, tmp_path, split="development")
    assert [cached.recording.split for cached in objective.recordings] == ["dev"]


def test_weighted_datasets_are_averaged_and_a_timeout_keeps_one_recording_of_each(objective):
    (dataset,) = objective.get_datasets()
    datasets = [
        replace(dataset, recordings=dataset.recordings[:2], weight=3),
        replace(dataset, recordings=dataset.recordings[2:], weight=1),
    ]
    weighted = birelnet.Objective(objective.pipeline, datasets, seconds=0)
    first, second = objective.score_recordings(indices=[0, 2])
    assert len(weighted) == 2
    assert weighted()["der"] == pytest.approx(0.75 * first.der + 0.25 * second.der)
    weights = weighted.compute_recording_weights([first, second])
    assert weights @ get_error_seconds([first, second]) == pytest.approx(weighted()["der"])
