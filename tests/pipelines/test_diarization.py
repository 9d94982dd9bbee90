import copy

import numpy as np
import pytest
import torch
from helpers import compute_der, crop_waveform
from pyannote.audio.pipelines.speaker_diarization import DiarizeOutput
from pyannote.audio.pipelines.utils.hook import ArtifactHook, Hooks, ProgressHook, TimingHook

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import to_annotation
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.simulation.acoustics import change_speed


@pytest.fixture(scope="module")
def network_outputs(pipeline, waveform):
    return pipeline.compute_network_outputs(waveform)


def test_the_sample_is_diarized(pipeline, output, reference):
    labels = output.speaker_diarization.labels()
    assert isinstance(output, DiarizeOutput)
    assert output.speaker_diarization.uri == "sample"
    assert labels[:2] == ["SPEAKER_00", "SPEAKER_01"]
    assert compute_der(reference, output.turns()) < 20
    assert output.speaker_embeddings.shape == (len(labels), pipeline.embedding_model.dimension)
    assert len(output.serialize()["diarization"]) == len(output.confidence) == len(output.turns())
    assert all(0 <= value <= 1 for value in output.confidence)


def test_the_exclusive_diarization_covers_the_same_time_without_overlap(output):
    exclusive = output.exclusive_speaker_diarization
    expected = output.speaker_diarization.get_timeline().support()
    assert not exclusive.get_overlap()
    assert exclusive.get_timeline().support() == expected


def test_restored_outputs_repeat_a_run_exactly(pipeline, network_outputs, waveform, output):
    restored = pipeline.restore_network_outputs(len(waveform), *network_outputs.to_arrays())
    repeated = pipeline.diarize_outputs(restored, "sample")
    assert repeated.turns() == output.turns()
    assert repeated.confidence == output.confidence
    assert np.array_equal(repeated.speaker_embeddings, output.speaker_embeddings)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"num_speakers": 1}, 1),
        ({"num_speakers": 3}, 3),
        ({"num_speakers": 7}, 7),
        ({"min_speakers": 4}, 4),
        ({"max_speakers": 1}, 1),
        ({"min_speakers": 1, "max_speakers": 2}, 2),
    ],
)
def test_speaker_bounds_hold_in_the_output(pipeline, network_outputs, arguments, expected):
    bounds = SpeakerBounds.from_arguments(**arguments)
    output = pipeline.diarize_outputs(network_outputs, "sample", bounds)
    assert len(output.speaker_diarization.labels()) == len(output.speaker_embeddings) == expected


def test_an_unreachable_speaker_count_warns(pipeline, waveform):
    with pytest.warns(UserWarning, match="90 speakers were requested, but"):
        assert pipeline(crop_waveform(waveform, 11, 13), num_speakers=90).turns()


def test_speaker_counts_are_validated_before_decoding(pipeline):
    with pytest.raises(birelnet.BirelnetError, match="num_speakers"):
        pipeline(b"not audio", num_speakers=10**9)


@pytest.mark.parametrize("duration", [0.001, 0.2, 2, 10.001])
def test_turns_stay_within_a_short_recording(pipeline, waveform, duration):
    output = pipeline(crop_waveform(waveform, 12, 12 + duration))
    assert output.turns() or duration < 1
    assert all(0 <= turn.start < turn.end <= duration for turn in output.turns())
    assert np.isfinite(output.speaker_embeddings).all()


@pytest.mark.parametrize("signal", ["silence", "noise", "hum", "music"])
def test_non_speech_gives_an_empty_output(pipeline, signal):
    rng = np.random.default_rng(0)
    time = np.arange(20 * 16000) / 16000
    pitch = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9, 12], (3, 40)).repeat(8000, 1) / 12)
    harmonics = sum(np.sin(2 * np.pi * n * pitch * time) / n**1.5 for n in range(1, 8))
    signals = {
        "silence": 0 * time,
        "noise": rng.normal(0, 0.1, len(time)),
        "hum": 0.1 * np.sin(2 * np.pi * 50 * time) + rng.normal(0, 1e-4, len(time)),
        "music": 0.1 * harmonics.sum(0) * np.exp(-5 * (time % 0.5)),
    }
    output = pipeline(signals[signal])
    assert output.turns() == []
    assert output.speaker_embeddings.shape == (0, pipeline.embedding_model.dimension)


@pytest.mark.parametrize("num_speakers", [2, None])
def test_a_brief_second_speaker_is_kept(pipeline, waveform, num_speakers):
    main = crop_waveform(waveform, 21.8, 27.8)
    pause = crop_waveform(waveform, 1, 1.6)
    other = change_speed(crop_waveform(waveform, 12.6, 13.1), 0.7)  # a much lower pitch
    output = pipeline(np.concatenate([main, pause, other, pause, main]), num_speakers=num_speakers)
    speakers = [turn.speaker for turn in output.turns() if turn.start < 6.95 < turn.end]
    assert speakers == ["SPEAKER_01"]


def test_repeated_audio_adds_no_speakers(pipeline, waveform):
    assert len(pipeline(np.tile(waveform, 10)).speaker_diarization.labels()) == 2


def test_stock_hooks_receive_every_step(pipeline, waveform):
    file = {"waveform": crop_waveform(waveform, 10, 14), "sample_rate": 16000}
    completion = {}

    def record_progress(step_name, artifact, total=None, completed=None, **_):
        if total:
            completion[step_name] = completed / total

    with Hooks(ProgressHook(), TimingHook(), ArtifactHook(), record_progress) as hook:
        pipeline(file, hook=hook)
    step_names = {"segmentation", "speaker_counting", "embeddings", "discrete_diarization"}
    assert file["artifact"].keys() == step_names
    assert file["artifact"]["segmentation"].data.ndim == 3
    assert {"segmentation", "embeddings"} <= file["timing"].keys()
    assert completion == {"segmentation": 1, "embeddings": 1, "clustering": 1}


def test_speakers_take_the_names_of_a_reference(pipeline, reference):
    file = {"audio": birelnet.sample(), "annotation": to_annotation(reference)}
    assert pipeline(file, num_speakers=2).speaker_diarization.labels() == ["speaker90", "speaker91"]


def test_renaming_keeps_embeddings_in_label_order(output):
    renamed = output.rename_speakers({"SPEAKER_00": "z"})
    assert np.array_equal(renamed.speaker_embeddings, np.roll(output.speaker_embeddings, -1, 0))
    assert renamed.turns()[0].speaker == "z"


def test_to_moves_both_models(tiny_directory):
    pipeline = birelnet.load(tiny_directory).to("meta")
    assert {model.device.type for model in pipeline.get_models().values()} == {"meta"}
    with pytest.raises(birelnet.BirelnetError, match="cannot use device"):
        pipeline.to("abacus")


def test_bfloat16_stays_near_float32(pipeline, waveform):
    samples = crop_waveform(waveform, 10, 20)
    exact = pipeline.copy(precision="float32").compute_network_outputs(samples)
    reduced = pipeline.copy(precision="bfloat16").compute_network_outputs(samples)
    assert 0 < np.abs(exact.expected_speaker_count - reduced.expected_speaker_count).mean() < 0.01
    turns = (pipeline.diarize_outputs(outputs, "sample").turns() for outputs in (exact, reduced))
    assert compute_der(*turns) < 2


def test_changed_weights_take_effect_immediately(pipeline, waveform):
    pipeline = pipeline.copy(embedding=copy.deepcopy(pipeline.embedding_model))
    samples = crop_waveform(waveform, 12, 14)
    before = pipeline.compute_network_outputs(samples).embeddings
    next(pipeline.embedding_model.encoder.parameters()).data += 1
    assert np.abs(pipeline.compute_network_outputs(samples).embeddings - before).max() > 0.1


def test_batches_are_halved_when_memory_runs_out(pipeline, output, monkeypatch):
    decode = pipeline.segmentation_model.decode
    batch_sizes = []

    def decode_small_batches(features, frozen_blocks):
        batch_sizes.append(len(features))
        if len(features) > 2:
            raise torch.OutOfMemoryError
        return decode(features, frozen_blocks)

    monkeypatch.setattr(pipeline.segmentation_model, "decode", decode_small_batches)
    assert compute_der(output.turns(), pipeline.copy(batch_size=8)(birelnet.sample()).turns()) < 0.5
    assert batch_sizes[:4] == [8, 4, 2, 2]


def test_parts_never_run_on_resnet34s_hyperparameters(pipeline, waveform):
    samples = crop_waveform(waveform, 12, 14)
    assembled = birelnet.DiarizationPipeline(**pipeline.get_parts())
    for unconfigured in (assembled, assembled.with_hyperparameters({"speech": 0.6})):
        with pytest.raises(birelnet.BirelnetError, match=r"birelnet.load\(segmentation="):
            unconfigured(samples)
    assert assembled.instantiate(pipeline.get_hyperparameters()).copy()(samples).turns()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu(output):
    assert compute_der(output.turns(), birelnet.load(device="cuda")(birelnet.sample()).turns()) < 1
