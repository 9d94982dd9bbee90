"""Each stage's share of the default pipeline's time, and of the machine's matrix-product peak.

A stage's operations are those of its plain torch modules, on the inputs that it really gets.
"""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import torch
from speeds.clock import time_call
from speeds.recordings import load_conversation
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import pyannote_birelnet as birelnet
from pyannote_birelnet.nn.frozen import PackedLinear
from pyannote_birelnet.nn.quantization import get_activation_dtype
from pyannote_birelnet.pipelines import base

PEAK_MATRIX_SIZE = 2048


def time_synchronized(device, function, *arguments):
    """Like `time_call`, including the call's work on a GPU and no earlier work."""

    def run_synchronized():
        result = function(*arguments)
        synchronize()
        return result

    synchronize = torch.cuda.synchronize if device.type == "cuda" else torch.cpu.synchronize
    synchronize()
    return time_call(run_synchronized)


@torch.inference_mode()
def measure_peak_flops(dtype, device):
    size = PEAK_MATRIX_SIZE * (4 if device.type == "cuda" else 1)
    layer = PackedLinear(nn.Linear(size, size, device=device), dtype=dtype)
    x = torch.randn(size, size, dtype=get_activation_dtype(dtype), device=device)
    return 2 * size**3 / min(time_synchronized(device, layer, x)[0] for _ in range(5))


@torch.no_grad()
def count_flops_per_element(method, example):
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        method(example)
    return counter.get_total_flops() / example.numel()


def print_stages(pipeline, file):
    device = pipeline.get_device()
    segmentation_model = pipeline.segmentation_model
    chunk_size = pipeline.create_layout(1).chunk_size
    chunk = torch.zeros(1, 1, chunk_size, device=device)
    frames = segmentation_model.project(segmentation_model.features(chunk)).detach()
    stages = {  # name: (owner, attribute, a network's example input)
        "decoding": (pipeline, "read_waveform", None),
        "loudness": (base, "NormalizedWaveform", None),
        "front end": (segmentation_model, "features", chunk),
        "back end": (segmentation_model, "decode", frames),
        "embedding": (pipeline.embedding_model, "forward_frames", chunk),
        "clustering and output": (pipeline, "diarize_outputs", None),
    }
    seconds = Counter()
    element_counts = Counter()

    def run_stage(name, function, *arguments):
        elapsed, result = time_synchronized(device, function, *arguments)
        seconds[name] += elapsed
        element_counts[name] += arguments[0].numel() if torch.is_tensor(arguments[0]) else 0
        return result

    pipeline(file)
    with ExitStack() as patches:
        for name, (owner, attribute, _) in stages.items():
            timed = partial(run_stage, name, getattr(owner, attribute))
            patches.enter_context(patch.object(owner, attribute, timed))
        total, _ = time_call(pipeline, file)
    peak = measure_peak_flops(pipeline.get_dtype(), device)
    print(f"  {total:.2f} s; peak in {pipeline.get_dtype()} {peak / 1e9:.0f} G operations a second")
    for name, (owner, attribute, example) in stages.items():
        line = f"  {name}: {seconds[name] / total:.0%} of the time"
        if example is not None:
            flops = element_counts[name] * count_flops_per_element(
                getattr(owner, attribute), example
            )
            line += f", at {flops / seconds[name] / peak:.0%} of the peak"
        print(line)
    print(f"  other: {1 - seconds.total() / total:.0%} of the time", flush=True)


def benchmark_stages(directory):
    print_stages(birelnet.load(device="cpu"), load_conversation(directory, 120)[0])
