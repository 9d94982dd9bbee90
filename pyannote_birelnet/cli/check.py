"""Describe a dataset, and list its problems."""

from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)


def run(options: shared.Options, progress: bool) -> int:
    report = birelnet.check(**options, progress=progress)
    print(report)
    return int(bool(report.problems))
