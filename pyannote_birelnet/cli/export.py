"""Write a self-contained pipeline directory, optionally with ONNX models."""

from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_output(parser, "the pipeline directory to write")
    shared.add_pipeline_source(parser)
    parser.add_argument(
        "--segmentation",
        metavar="CHECKPOINT",
        help="replace the segmentation model, and keep all other parts and hyperparameters",
    )
    parser.add_argument("--onnx", action="store_true", help="also write the models as ONNX")


def run(options: shared.Options, progress: bool) -> None:
    shared.load_pipeline(options)
    print(f"wrote {birelnet.export(**options)}")
