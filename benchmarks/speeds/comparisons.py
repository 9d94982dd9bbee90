"""The bundled pipeline on the CPU, against release 0.1.0, senko and float32.

Systems alternate file by file. Decoding is timed; model loading is not, except in the start-up row.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from speeds.clock import time_call

import pyannote_birelnet as birelnet
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.nn.hardware import has_cpu_bfloat16

CHECKOUT = Path(birelnet.__file__).parents[1]
WORKER_SCRIPT = Path(__file__).resolve().with_name("worker.py")
STARTUP_REPEATS = 3


def create_environment(checkout):
    """Return environment variables with which Python imports this package from `checkout`."""
    search_path = [str(checkout.resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {"PYTHONPATH": os.pathsep.join(search_path), "PYANNOTE_METRICS_ENABLED": "false"}
    return os.environ | variables


@contextmanager
def start_worker(system, checkout=CHECKOUT):
    """Yield a function from a path and a precision to the seconds that `system` takes."""
    command = [sys.executable, WORKER_SCRIPT, system]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=create_environment(checkout), text=True, **pipes) as process:

        def time_file(path, precision):
            print(json.dumps([str(path), precision]), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield time_file


def compare_workers(name, recordings, workers, precisions, target):
    """`workers` and `precisions` are the baseline's, then this package's."""
    duration = 0.0
    elapsed = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "input.wav")  # senko reads only 16-bit WAV, so all systems get that
        for recording in [recordings[0], *recordings]:  # the first run is a warm-up
            waveform = recording.read()
            write_wav(path, waveform)
            duration += len(waveform) / SAMPLE_RATE if elapsed else 0
            runs = zip(workers, precisions, strict=True)
            elapsed.append([time_file(path, precision) for time_file, precision in runs])
    baseline_speed, speed = duration / np.sum(elapsed[1:], axis=0)
    print(
        f"  {name}, {duration / 60:.0f} min: {speed:.0f} against {baseline_speed:.0f} times real "
        f"time; ratio {speed / baseline_speed:.2f} (target {target})",
        flush=True,
    )


def benchmark_release(recordings, released):
    with tempfile.TemporaryDirectory() as directory:
        saved = Path(directory, "pipeline")  # the baseline runs first, so it saves its pipeline
        with start_worker(saved, released) as baseline, start_worker(saved) as current:
            workers = (baseline, current)
            compare_workers("without bfloat16", recordings, workers, ("float32", "int8"), 1.7)
            if has_cpu_bfloat16():
                compare_workers("with bfloat16", recordings, workers, ("auto", "auto"), 1.7)
            else:
                print("  with bfloat16: not run, needs a CPU that has it")
            compare_workers("exact float32", recordings, workers, ("float32", "float32"), "none")


def benchmark_senko(recordings):
    bundled = CHECKOUT / "pyannote_birelnet" / "bundled"
    with start_worker("senko") as baseline, start_worker(bundled) as current:
        compare_workers("default pipeline", recordings, (baseline, current), (None, "auto"), 7)


def time_python(checkout, *arguments):
    with tempfile.TemporaryDirectory() as directory:
        options = {"cwd": directory, "env": create_environment(checkout), "check": True}
        return time_call(lambda: subprocess.run([sys.executable, *arguments], **options))[0]


def benchmark_startup(released):
    diarize = ("-m", "pyannote_birelnet", "diarize", birelnet.sample(), "-qo", "output")
    commands = {"birelnet diarize on 30 s": (CHECKOUT, *diarize)}
    for module in ("torch", "pyannote.audio.pipelines"):
        code = f"import gc, os; gc.disable(); import {module}; os._exit(0)"
        commands[f"import {module} alone"] = (CHECKOUT, "-Wignore", "-c", code)
    if released:
        commands["release 0.1.0"] = (released, *diarize)
    runs = [[time_python(*x) for x in commands.values()] for _ in range(STARTUP_REPEATS)]
    times = np.min(runs, axis=0)
    for name, seconds in zip(commands, times, strict=True):
        print(f"  {name}: {seconds:.1f} s")
    print(f"  ratio {times[-1] / times[0]:.2f} (target 2)" if released else "  ratio: not run")


def benchmark_accuracy(directory):
    for precision in ("float32", "auto"):
        pipeline = birelnet.load(device="cpu", precision=precision)
        der = birelnet.evaluate(directory, pipeline).der
        print(f"  precision {precision} ({pipeline.get_dtype()}): DER {der:.2f}", flush=True)
