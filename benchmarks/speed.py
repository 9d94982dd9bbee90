"""Time this package against its baselines, and print each result as a ratio beside its target.

DIRECTORY contains real recordings with RTTM files. A row whose requirement is missing prints
"not run". Install senko with `pip install --no-binary senko senko`, which builds it for this CPU.
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

import torch
from speeds import backends, clustering, commands, comparisons, gpu, length, networks, stages
from speeds.recordings import select_recordings

ROWS = {
    "released": lambda: comparisons.benchmark_release(recordings, arguments.released),
    "senko": lambda: comparisons.benchmark_senko(recordings),
    "community": lambda: networks.benchmark_community(arguments.directory, arguments.seconds),
    "paper": lambda: networks.benchmark_paper(arguments.directory, arguments.seconds),
    "startup": lambda: comparisons.benchmark_startup(arguments.released),
    "stages": lambda: stages.benchmark_stages(arguments.directory),
    "gpu": lambda: gpu.benchmark_default(arguments.directory),
    "gpu-paper": lambda: gpu.benchmark_paper(arguments.directory),
    "length": lambda: length.benchmark_ten_hours(arguments.corpus),
}
OPTIONAL_ROWS = {
    "accuracy": lambda: comparisons.benchmark_accuracy(arguments.directory),
    "clustering": lambda: clustering.benchmark_four_hours(),
    "commands": lambda: commands.benchmark_commands(arguments.corpus),
    "backends": lambda: backends.benchmark_back_ends(["biretnet", "attention"]),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("directory", type=Path)
parser.add_argument("--corpus", type=Path, help="speaker directories, 50 or more, to simulate from")
parser.add_argument("--released", type=Path, help="a checkout of release 0.1.0, commit 5c51e4a")
parser.add_argument("--minutes", type=float, default=15, help="of audio for `released` and `senko`")
parser.add_argument("--seconds", type=float, default=20, help="of audio for the stock pipelines")
parser.add_argument("--rows", nargs="+", choices=ROWS | OPTIONAL_ROWS, default=list(ROWS))
arguments = parser.parse_args()

REQUIREMENTS = [  # (rows, requirement, whether it is met)
    (("released",), "--released", arguments.released),
    (("senko",), "senko", find_spec("senko")),
    (("gpu", "gpu-paper"), "a CUDA GPU", torch.cuda.is_available()),
    (("length", "commands"), "--corpus", arguments.corpus),
]
recordings = select_recordings(arguments.directory, 60 * arguments.minutes)
for row in arguments.rows:
    missing = [name for rows, name, is_met in REQUIREMENTS if row in rows and not is_met]
    print(f"{row}: not run, needs {missing[0]}" if missing else row, flush=True)
    if not missing:
        (ROWS | OPTIONAL_ROWS)[row]()
