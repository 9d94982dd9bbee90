"""Measure the throughput of --jobs and --ray, and the cost of a batch's bookkeeping.

python benchmarks/batches.py throughput AUDIO [--copies 24] [--ray]
python benchmarks/batches.py bookkeeping [--counts 1000 10000 100000]
"""

import argparse
import shutil
import time
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import torch

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import Document
from pyannote_birelnet.api.processing import TaskResult


def measure_throughput(audio: Path, copy_count: int, use_ray: bool) -> None:
    """Each process has one thread. The steady state starts when every worker has had a result."""
    torch.set_num_threads(1)
    pipeline = birelnet.load()
    configurations = {"1 process": {}, "--jobs 2": {"jobs": 2}}
    if use_ray:
        configurations["--ray local --jobs 2"] = {"ray": "local", "jobs": 2}
    print("| Run | Total, s | Steady state, files/s | Speed-up | Same results |")
    print("|---|---|---|---|---|")
    with TemporaryDirectory() as directory:
        for index in range(copy_count):
            shutil.copy(audio, Path(directory, f"{index}{audio.suffix}"))
        baseline = None
        for name, options in configurations.items():
            times = [time.perf_counter()]
            results = birelnet.diarize(
                directory,
                pipeline=pipeline,
                on_result=lambda _, times=times: times.append(time.perf_counter()),
                **options,
            )
            rate = (copy_count - 2) / (times[-1] - times[2])
            texts = [result.text for result in results]
            baseline = baseline or (rate, texts)
            print(
                f"| {name} | {times[-1] - times[0]:.1f} | {rate:.2f} | {rate / baseline[0]:.2f} "
                f"| {texts == baseline[1]} |",
                flush=True,
            )


def run_without_models(tasks):
    for task in tasks:
        document = Document(task.uri, 1.0, [Turn(0, 1, "SPEAKER_00")], [1.0])
        contents = {"json": document.render("json").encode()}
        yield TaskResult(task.index, document=document, contents=contents)


def measure_bookkeeping(counts: list[int]) -> None:
    """Time all but decoding and the models. Every recording has the same file name."""
    pipeline = birelnet.load()
    print("| Files | First run, ms/file | Rerun | Rerun after renaming the input directory |")
    print("|---|---|---|---|")
    runner = mock.patch(
        "pyannote_birelnet.api.diarize.open_task_runner",
        lambda *_: nullcontext(run_without_models),
    )
    for count in counts:
        with TemporaryDirectory() as temporary, runner:
            directory = Path(temporary, "calls")
            for index in range(count):
                (directory / str(index)).mkdir(parents=True)
                (directory / f"{index}/call.wav").write_text(str(index))
                (directory / f"{index}/call.srt").touch()
            output = Path(temporary, "output")
            cells = []
            for directory_name in ("calls", "calls", "renamed"):
                directory = directory.rename(directory.with_name(directory_name))
                start_time = time.perf_counter()
                results = birelnet.diarize(
                    directory, output, pipeline, transcript=directory, summary=output / "all.csv"
                )
                assert all(bool(result.document) == (not cells) for result in results)
                cells.append(f"{1000 * (time.perf_counter() - start_time) / count:.2f}")
            print(f"| {count} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    throughput = commands.add_parser("throughput")
    throughput.add_argument("audio", type=Path, help="a recording of a few minutes")
    throughput.add_argument("--copies", type=int, default=24)
    throughput.add_argument("--ray", action="store_true")
    bookkeeping = commands.add_parser("bookkeeping")
    bookkeeping.add_argument("--counts", type=int, nargs="+", default=[1000, 10000, 100000])
    arguments = parser.parse_args()
    if arguments.command == "throughput":
        measure_throughput(arguments.audio, arguments.copies, arguments.ray)
    else:
        measure_bookkeeping(arguments.counts)
