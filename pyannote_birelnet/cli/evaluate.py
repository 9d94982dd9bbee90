"""Score a pipeline on labelled recordings."""

import json
from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_dataset(parser)
    add("--json", action="store_true", help='print JSON; "der" is the total, in percent')
    add("--collar", type=float, metavar="S", help="seconds excluded each side of a boundary (0)")
    add("--skip-overlap", action="store_true", help="exclude overlapped speech from DER")
    add("--uem", metavar="FILE", help="the regions to score")
    add("--split", help="train, dev, test or all (default: test if there is one)")
    add("--results", metavar="PATH", help="score these RTTM files instead of running a pipeline")
    add("--report", metavar="HTML", help="write a page that shows the errors, with audio")
    add("--oracle-speech", action="store_true", help="give a multi-speaker pipeline the speech")
    shared.add_pipeline(parser)


def run(options: shared.Options, progress: bool) -> None:
    as_json = options.pop("json", False)
    pipeline_directory = options.get("pipeline")
    shared.load_pipeline(options)
    evaluation = birelnet.evaluate(
        **options, pipeline_directory=pipeline_directory, progress=progress
    )
    print(json.dumps(evaluation.to_dict(), indent=2) if as_json else evaluation)
