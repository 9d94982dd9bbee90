"""The tasks learn, and a stage is scheduled, checked and resumable."""

import csv
import pickle
import signal

import numpy as np
import pytest
import torch
from helpers import TINY_BACKEND
from pyannote.audio.tasks import SpeakerDiarization

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.models.checkpoint import read_checkpoint
from pyannote_birelnet.training import fit as fitting
from pyannote_birelnet.training.callbacks import LearningRateSchedule
from pyannote_birelnet.training.recipe import Machine, Stage


class Beeps:
    """Two "speakers", one low and one high, that start at random times."""

    def sample_chunk(self, rng, duration):
        time, turns = np.arange(int(duration * 16000)) / 16000, []
        waveform = rng.normal(0, 1e-3, len(time))
        for name, pitch in (("low", 300), ("high", 2000)):
            start = rng.uniform(0, duration / 2)
            turns.append(Turn(start, start + duration / 3, name))
            waveform += (
                0.1
                * np.sin(2 * np.pi * pitch * time)
                * (abs(time - start - duration / 6) < duration / 6)
            )
        return Chunk(waveform.astype("f4"), turns)


def fit_tiny_model(encoders, directory, stage, source=None, machine=None, timeout=None, **options):
    torch.manual_seed(0)
    model_options = {"stride": 2, "standardize": True, "width": 16, "backend": TINY_BACKEND}
    model = birelnet.SegmentationModel(str(encoders / "whisper"), **model_options)
    validation = [Beeps().sample_chunk(np.random.default_rng(n), 1) for n in range(8)]
    task = birelnet.PowersetTask(
        source or Beeps(), validation, 1, batch_size=8, epoch_size=80, **options
    )
    assert isinstance(task, SpeakerDiarization)
    return model, fitting.fit(
        model, task, stage, machine or Machine(accelerator="cpu"), directory, timeout
    )


@pytest.mark.parametrize(("optimizer", "reuse"), [("adamw", 1), ("muon", 2)])
def test_the_task_learns(encoders, tmp_path, optimizer, reuse):
    stage = Stage(epochs=12, learning_rate=0.02, optimizer=optimizer)
    _, trainer = fit_tiny_model(encoders, tmp_path, stage, reuse=reuse)
    assert trainer.callback_metrics["DiarizationErrorRate"] < 0.2
    with open(tmp_path / "logs/version_0/metrics.csv") as file:
        assert sum(bool(row["loss/val"]) for row in csv.DictReader(file)) == 12


def test_the_task_learns_from_shared_frames(encoders, tmp_path):
    stage = Stage(epochs=20, learning_rate=0.02)
    _, trainer = fit_tiny_model(encoders, tmp_path, stage, reuse=2, share_frames=True)
    assert trainer.callback_metrics["DiarizationErrorRate"] < 0.2


def test_mixed_precision_accumulation_and_tensorboard_work_together(encoders, tmp_path):
    machine = Machine(accelerator="cpu", precision="bf16-mixed", logger="tensorboard")
    _, trainer = fit_tiny_model(encoders, tmp_path, Stage(epochs=1, accumulate=5), machine=machine)
    assert trainer.global_step == 2 and trainer.callback_metrics["loss/val"].isfinite()
    assert list(tmp_path.glob("logs/*/events.*"))


def test_steps_that_are_not_finite_are_skipped_and_counted(encoders, tmp_path):
    class Faulty(Beeps):
        sample_count = 0

        def sample_chunk(self, rng, duration):
            self.sample_count += 1
            waveform, turns, _ = super().sample_chunk(rng, duration)
            return Chunk(
                waveform * np.float32(np.nan if self.sample_count in (12, 30) else 1), turns
            )

    model, trainer = fit_tiny_model(encoders, tmp_path, Stage(epochs=1), Faulty())
    assert trainer.callback_metrics["skipped_steps"] == 2
    assert all(tensor.isfinite().all() for tensor in model.state_dict().values())


def test_a_time_budget_ends_the_schedule(encoders, tmp_path):
    _, trainer = fit_tiny_model(encoders, tmp_path, Stage(epochs=10**6), timeout=1)
    assert trainer.optimizers[0].param_groups[0]["lr"] == 0 and trainer.current_epoch < 1000


def test_early_stopping_keeps_the_best_epoch(encoders, tmp_path):
    model, trainer = fit_tiny_model(
        encoders, tmp_path, Stage(epochs=200, patience=1, learning_rate=1e-9)
    )
    best = read_checkpoint(tmp_path / "best.ckpt")["state_dict"]
    assert trainer.current_epoch < 30
    torch.testing.assert_close(model.state_dict(), best, rtol=0, atol=0)


def test_the_noam_schedule_rises_and_then_falls_with_the_root_of_the_step():
    noam = LearningRateSchedule(Stage(schedule="noam", warm_up=0.1), None)
    assert [noam.compute_factor(x) for x in (0.05, 0.1, 0.4)] == pytest.approx([0.5, 1, 0.5])


def make_eend_model(**options):
    torch.manual_seed(0)
    backend = {"name": "attention", "blocks": 3, "dropout": 0}
    return birelnet.SegmentationModel(
        "log-mel", width=16, backend=backend, attractors=True, **options
    )


def test_eend_learns_logs_its_diagnostics_and_halves_on_a_plateau(tmp_path):
    model = make_eend_model(self_conditioning=True, standardize=True)
    validation = [Beeps().sample_chunk(np.random.default_rng(n), 3) for n in range(8)]
    options = {"max_speakers_per_chunk": 2, "batch_size": 8, "epoch_size": 160, "reuse": 4}
    task = birelnet.MultilabelTask(Beeps(), validation, 3, **options, sigma=1.0)
    stage = Stage(epochs=8, learning_rate=0.01, schedule="plateau", halve_after=1)
    trainer = fitting.fit(model, task, stage, Machine(accelerator="cpu"), tmp_path)
    assert trainer.callback_metrics["DiarizationErrorRate"] < 0.2
    assert trainer.optimizers[0].param_groups[0]["lr"] in [0.01 / 2**n for n in range(1, 8)]
    with open(tmp_path / "logs/version_0/metrics.csv") as file:
        rows = list(csv.DictReader(file))
    assert [sum(bool(row[name]) for row in rows) for name in ("PMR", "ASR", "ESR")] == [8, 8, 7]


def test_shared_frames_are_those_of_inference_and_keep_their_labels(encoders):
    task = birelnet.PowersetTask(Beeps(), duration=1, max_speakers_per_chunk=2, share_frames=True)
    model = birelnet.SegmentationModel(str(encoders / "whisper"), stride=2, task=task).eval()
    model.setup()
    turns = [Turn(0, 0.6, "a"), Turn(0.4, 1.4, "b"), Turn(1.6, 2, "c")]
    waveform = Beeps().sample_chunk(np.random.default_rng(0), 2).waveform
    batch = task.collate_examples([Chunk(waveform, turns)], 2)
    halves = [model.features(x[None, None]) for x in torch.from_numpy(waveform).split(16000)]
    features = task.extract_features(batch, 2)
    torch.testing.assert_close(features, torch.cat(halves, 1), atol=1e-4, rtol=1e-4)

    torch.manual_seed(0)
    frames, targets = task.crop_randomly(torch.arange(50)[None], batch["y"], 600)
    assert set(frames[:, 0].tolist()) == set(range(26))
    for indices, target in zip(frames, targets, strict=True):
        times = (indices + 0.5) * 0.04
        columns = [((start < times) & (times < end)).tolist() for start, end, _ in turns]
        actual = target.bool().T.tolist()
        assert all(column in columns for column in actual)
        assert [*map(sum, actual)] == sorted(map(sum, columns), reverse=True)[:2]


@pytest.mark.parametrize(
    ("signal_number", "exception"),
    [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)],
)
def test_a_signal_saves_a_checkpoint_without_paths_and_propagates(
    encoders, tmp_path, signal_number, exception
):
    class Interrupting(Beeps):
        sample_count = 0

        def sample_chunk(self, rng, duration):
            self.sample_count += 1
            if self.sample_count == 30:
                signal.raise_signal(signal_number)
            return super().sample_chunk(rng, duration)

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(exception) as caught:
        fit_tiny_model(encoders, tmp_path, Stage(epochs=1), Interrupting())
    assert getattr(caught.value, "code", 143) == 143
    assert signal.getsignal(signal.SIGINT) is handler
    assert read_checkpoint(tmp_path / "last.ckpt")["global_step"] in (3, 4)
    assert bytes(tmp_path) not in (tmp_path / "last.ckpt").read_bytes()


def test_the_front_end_has_its_own_learning_rate(encoders, tmp_path):
    model = birelnet.SegmentationModel(
        str(encoders / "whisper"), freeze_frontend=False, width=16, backend=TINY_BACKEND
    )
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    task = birelnet.PowersetTask(Beeps(), duration=1, batch_size=2, epoch_size=2)
    stage = Stage(epochs=1, learning_rate=0.01, frontend_learning_rate=1e-4, cool_down=0)
    fitting.fit(model, task, stage, Machine(accelerator="cpu"), tmp_path)
    steps = {name: (x - before[name]).abs().max().item() for name, x in model.named_parameters()}
    assert steps["frontend.encoder.conv1.bias"] == pytest.approx(1e-4, rel=0.05)
    assert steps["classifier.bias"] == pytest.approx(0.01, rel=0.05)


def test_a_task_takes_a_directory_and_can_be_sent_to_spawned_workers(encoders, dataset):
    task = birelnet.PowersetTask(dataset, duration=2, batch_size=3, num_workers=2)
    birelnet.SegmentationModel(str(encoders / "whisper"), task=task).setup()
    copy = pickle.loads(pickle.dumps(task))
    expected, actual = (x.sample_batch(np.random.default_rng(0)) for x in (task, copy))
    assert copy.num_workers == 2 and expected["y"].any()
    torch.testing.assert_close(actual, expected)
