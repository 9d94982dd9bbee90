"""Measure what each default shortcut costs in DER, against the pipeline with none of them.

Without CPU support for bfloat16, matrix products are emulated: rounded inputs are multiplied in
float32 and the result is rounded, as the hardware does.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import pyannote_birelnet as birelnet
from pyannote_birelnet.inference.clustering import training_embeddings
from pyannote_birelnet.nn.hardware import get_fast_dtype

MATRIX_OPERATIONS = "linear", "mm", "addmm", "bmm", "matmul", "conv1d", "conv2d", "convolution"
MATRIX_OPERATIONS += ("scaled_dot_product_attention",)


class Bfloat16Emulation(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        has_bfloat16 = any(getattr(x, "dtype", None) == torch.bfloat16 for x in tree_leaves(args))
        if has_bfloat16 and operation.overloadpacket.__name__ in MATRIX_OPERATIONS:
            float_args = tree_map_only(torch.Tensor, torch.Tensor.float, args)
            with torch.autocast("cpu", enabled=False):
                return operation(*float_args, **(kwargs or {})).bfloat16()
        return operation(*args, **(kwargs or {}))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("datasets", nargs="+")
parser.add_argument("--pipeline")
parser.add_argument("--cache", type=Path, help="a directory for float32 network outputs")
parser.add_argument(
    "--steps", type=float, nargs="*", default=[], help="additional segmentation steps"
)
arguments = parser.parse_args()

default = birelnet.load(arguments.pipeline, device="cpu", precision="float32")
variants = {
    "step and shared frames": {},
    **{f"step {step} and shared frames": {"segmentation_step": step} for step in arguments.steps},
    "all, with bfloat16": {"precision": "bfloat16"},
    "none": {"segmentation_step": 0.1, "share_frames": False},
}
for name, changes in variants.items():
    is_reduced = "precision" in changes
    is_emulated = is_reduced and get_fast_dtype(torch.device("cpu")) == torch.float32
    pipeline = default.copy(**changes)
    cache = None if is_reduced else arguments.cache
    with Bfloat16Emulation() if is_emulated else nullcontext():
        objectives = [
            birelnet.Objective(pipeline, dataset, cache=cache) for dataset in arguments.datasets
        ]
    no_subsampling = patch.object(training_embeddings, "MAX_EMBEDDINGS", 10**9)
    with no_subsampling if name == "none" else nullcontext():
        ders = [objective()["der"] for objective in objectives]
    print(f"{name}: {' '.join(f'{der:.2f}' for der in ders)}; mean {np.mean(ders):.2f}", flush=True)
