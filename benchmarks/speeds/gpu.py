"""One hour of decoded audio on a GPU, after a warm-up run."""

import torch
from speeds import models
from speeds.clock import time_call
from speeds.networks import PipelineBenchmark
from speeds.recordings import load_conversation
from speeds.stages import print_stages

import pyannote_birelnet as birelnet

DURATION = 3600  # seconds
REPEATS = 3


def print_result(seconds, target):
    name = torch.cuda.get_device_name()
    print(f"  {name}: {seconds:.2f} s; ratio to the target of {target} s {target / seconds:.2f}")


def benchmark_default(directory):
    file, _ = load_conversation(directory, DURATION)
    pipeline = birelnet.load(device="cuda")
    print_result(min(time_call(pipeline, file)[0] for _ in range(REPEATS)), 1)
    print_stages(pipeline, file)


def benchmark_paper(directory):
    benchmark = PipelineBenchmark(models.biretnet(), directory, DURATION)
    benchmark.install_oracle()
    pipeline = benchmark.build_default_pipeline().to("cuda")
    print_result(min(benchmark.run_pipeline(pipeline)[0] for _ in range(REPEATS)), 2)
