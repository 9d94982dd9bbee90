import os
import signal
from concurrent.futures import BrokenExecutor, Future
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

import pyannote_birelnet as birelnet
from pyannote_birelnet.api import workers
from pyannote_birelnet.api.inputs import AudioInput
from pyannote_birelnet.api.processing import Task, TaskResult
from pyannote_birelnet.api.worker_state import WorkerReply
from pyannote_birelnet.audio.encoding import write_wav


class CrashingWorker:
    """Dies on each task as many times as `crash_counts` says."""

    crash_errors = (BrokenExecutor,)

    def __init__(self, crash_counts):
        self.crash_counts = crash_counts

    def submit(self, task):
        future = Future()
        self.crash_counts[task.index] -= 1
        if self.crash_counts[task.index] >= 0:
            future.set_exception(BrokenExecutor())
        else:
            future.set_result(WorkerReply(TaskResult(task.index), [], []))
        return future

    def stop(self):
        pass


def diarize_batch(pipeline, directory, **options):
    """Return each result's text and error, and the content of every output but the manifest."""
    summary = Path(directory, "summary.csv")
    options = {"on_result": lambda result: None} | options
    results = birelnet.diarize("in", directory, pipeline, format="json", summary=summary, **options)
    files = {path.name: path.read_bytes() for path in Path(directory).glob("[!.]*")}
    return [(result.text, result.error) for result in results], files


@pytest.fixture
def batch(write_clip):
    for index in range(5):
        write_clip(f"in/{index}.wav", seconds=2 + index / 2)
    Path("in/bad.wav").write_text("not audio")
    write_wav(Path("in/silent.wav"), np.zeros(16000))


def test_a_task_is_retried_until_it_has_ended_too_many_workers():
    crash_counts = [0, workers.MAX_ATTEMPTS - 1, workers.MAX_ATTEMPTS, 1]
    tasks = [Task(index, AudioInput(Path("a.wav")), "a") for index in range(4)]
    pool = [CrashingWorker(crash_counts) for _ in range(2)]
    results = sorted(workers.run_on_workers(pool, tasks), key=lambda result: result.index)
    assert [bool(result.error) for result in results] == [False, False, True, False]


@pytest.mark.parametrize(
    ("device", "jobs", "expected"),
    [
        ("cpu", 2, "cpu cpu"),
        ("cpu", "auto", "cpu cpu cpu"),
        ("cuda:0", "auto", "cuda:0 cuda:1"),
        ("cuda:1", 3, "cuda:1 cuda:0 cuda:1"),
    ],
)
def test_workers_take_the_gpus_in_turn(device, jobs, expected):
    assert workers.assign_devices(torch.device(device), jobs, 2, 3) == expected.split()


@pytest.mark.usefixtures("batch")
def test_processes_give_the_results_of_one_even_if_a_worker_is_killed(
    pipeline, monkeypatch, caplog
):
    submit = workers.ProcessWorker.submit
    killed_pids = []

    def submit_and_kill(worker, task):
        future = submit(worker, task)
        if not killed_pids:
            killed_pids.extend(worker.executor._processes)
            os.kill(killed_pids[0], signal.SIGTERM)
        return future

    monkeypatch.setattr(workers.ProcessWorker, "submit", submit_and_kill)
    with pytest.warns(UserWarning, match="silent"):
        actual = diarize_batch(pipeline, "parallel", jobs=2, min_speakers=1)
    with pytest.warns(UserWarning, match="silent"):
        assert actual == diarize_batch(pipeline, "serial", min_speakers=1)
    assert "its worker died; retrying" in caplog.text

    Path("in/bad.wav").unlink()
    monkeypatch.setattr(workers.ProcessWorker, "submit", None)  # a rerun starts no worker
    assert diarize_batch(pipeline, "parallel", jobs=2)[1] == actual[1]


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
@pytest.mark.usefixtures("batch")
def test_a_local_ray_cluster_gives_the_results_of_one_process(pipeline):
    addresses = set()

    def record_addresses(result):
        import ray

        addresses.update(node["NodeManagerAddress"] for node in ray.nodes())

    home = os.environ.get("HOME")
    handler = signal.getsignal(signal.SIGTERM)
    actual = diarize_batch(pipeline, "ray", ray="local", jobs=1, on_result=record_addresses)
    assert actual == diarize_batch(pipeline, "serial")
    assert addresses == {"127.0.0.1"}
    assert os.environ.get("HOME") == home
    assert signal.getsignal(signal.SIGTERM) is handler
