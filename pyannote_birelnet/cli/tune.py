"""Tune a pipeline's hyperparameters on your recordings."""

from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_dataset(parser)
    shared.add_output(parser, "the pipeline directory to write")
    add("--trials", type=int, metavar="N", help="total, including earlier runs (default: 200)")
    add(
        "--held-out",
        type=float,
        metavar="RATIO",
        help="recordings to verify the result on, without a test split (default: 0.3)",
    )
    add(
        "--collar",
        type=float,
        metavar="S",
        help="seconds not scored on each side of a boundary (default: 0)",
    )
    add("--seed", type=int, metavar="N", help="of the split and the search (default: 0)")
    add("--storage", metavar="URL_OR_FILE", help="Optuna storage that several processes share")
    add("--cache", metavar="DIR", help="for the network outputs (default: the user's cache)")
    shared.add_pipeline(parser)


def run(options: shared.Options, progress: bool) -> None:
    from pyannote_birelnet.api.tune import format_tuning_report  # imports torch

    options["pipeline_directory"] = options.get("pipeline")
    shared.load_pipeline(options)
    print(format_tuning_report(birelnet.tune(**options, progress=progress)))
    print(f"wrote {options['output']}")
