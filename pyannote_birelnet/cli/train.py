"""Train a pipeline from a recipe. Run it again to resume after an interruption."""

from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    shared.add_output(parser, "the pipeline directory to write")
    shared.add_recipe(parser, "paper")
    parser.add_argument("--only", choices=["segmentation", "embedding"], help="train one model")
    parser.add_argument("--cache", metavar="DIR", help="keep decoded audio here between runs")
    shared.add_speaker_depth(parser)


def run(options: shared.Options, progress: bool) -> None:
    options["overrides"] = dict(options.get("overrides", []))
    if result := birelnet.train(**options, progress=progress):
        for split, der in result.der.items():
            print(f"DER on the {split} recordings: {der:.1f}")
        print(f"wrote {options['output']}")
