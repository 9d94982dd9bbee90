"""Adapt a pipeline to your recordings, and report the DER before and after."""

from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    shared.add_output(parser, "the pipeline directory to write")
    shared.add_recipe(parser, "adapt")
    shared.add_pipeline(parser)


def run(options: shared.Options, progress: bool) -> None:
    options["overrides"] = dict(options.get("overrides", []))
    options["pipeline_directory"] = options.get("pipeline")
    shared.load_pipeline(options)
    if result := birelnet.adapt(**options, progress=progress):
        print(f"{result}\nwrote {options['output']}")
