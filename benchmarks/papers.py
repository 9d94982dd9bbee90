"""Rerun the central comparison of each paper with the small recipes, over several seeds.

CORPUS is a directory with speech/, noise/, music/ and turns/. Scores are taken on simulated
conversations of its test speakers. Finished runs are kept in the output directory, so the command
resumes, and processes with different `--only` can share the work.
"""

import argparse
import json
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from claims.embeddings import compare_embeddings
from claims.segmentation import Experiment
from speeds.backends import benchmark_back_ends

from pyannote_birelnet.files import write_text

GROUPS = {
    "backends": ["small-biretnet", "small-lstm", "small-attention", "small-mamba"],
    "powerset": ["small-lstm", "small-multilabel"],
    "self-conditioning": ["small-biretnet", "small-self-conditioned"],
    "pit": ["small-eend-lw", "small-eend-gw", "small-eend-ci"],
    "embeddings": ["small-msft"],
    "sincnet": ["small-powerset"],
    "costs": [],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("-o", "--output", type=Path, required=True)
parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--cache", type=Path, help="a directory for the decoded corpus")
arguments = parser.parse_args()
directories = arguments.corpus, arguments.output, arguments.cache or arguments.output / "audio"
torch.set_flush_denormal(True)


@cache
def get_experiment(base):
    return Experiment(base, *directories)


def get_metrics(recipe, seed):
    path = arguments.output / f"{recipe}-{seed}.json"
    if not path.exists():
        start_time = time.perf_counter()
        if recipe == "small-msft":
            metrics = compare_embeddings(recipe, seed, *directories)
        else:
            metrics = get_experiment("small-eend-ci" if "eend" in recipe else "small").run_recipe(
                recipe, seed
            )
        write_text(
            path, json.dumps({**metrics, "minutes": (time.perf_counter() - start_time) / 60})
        )
    return json.loads(path.read_text())


for group in arguments.only:
    print(f"\n{group}: mean ± standard deviation over seeds", flush=True)
    for recipe in GROUPS[group]:
        runs = [
            get_metrics(recipe, seed)
            for seed in range(1 if group == "sincnet" else arguments.seeds)
        ]
        columns = {name: [run[name] for run in runs if name in run] for name in runs[0]}
        cells = (
            f"{name} {np.mean(x):.1f}" + (f" ± {np.std(x, ddof=1):.1f}" if len(x) > 1 else "")
            for name, x in columns.items()
        )
        print(f"  {recipe}: {'; '.join(cells)}", flush=True)
    if group == "costs":
        benchmark_back_ends(["biretnet", "lstm", "attention", "mamba"])
