"""The time and memory that a back end of width 256 takes for one chunk, at 50 frames per second."""

import numpy as np
import torch
from speeds.clock import time_call
from torch.profiler import ProfilerActivity, profile

from pyannote_birelnet.nn.backends import BACKENDS


def measure_peak_bytes(backend, x):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        backend(x)
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    return np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]).max()


@torch.inference_mode()
def benchmark_back_ends(names, durations=(10, 30, 60, 240)):
    for name in names:
        backend = BACKENDS[name](256).eval()
        cells = []
        for duration in durations[: 3 if name == "mamba" else None]:
            x = torch.randn(1, 50 * duration, 256)
            peak = measure_peak_bytes(backend, x)
            seconds = min(time_call(backend, x)[0] for _ in range(3))
            cells.append(f"{duration} s: {1000 * seconds:.0f} ms, {peak / 1e6:.0f} MB")
        print(f"  {name}: {'; '.join(cells)}", flush=True)
