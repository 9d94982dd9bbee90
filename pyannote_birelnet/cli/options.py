"""Options that several commands share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from typing import Any

import yaml

import pyannote_birelnet as birelnet

Options = dict[str, Any]


def print_error(error: object) -> None:
    """Print each line of `error` to stderr."""
    for line in str(error).splitlines():
        print(f"error: {line}", file=sys.stderr)


def parse_override(text: str) -> tuple[str, Any]:
    """Parse KEY=VALUE, where VALUE is YAML."""
    key, separator, value = text.partition("=")
    if separator:
        with suppress(yaml.YAMLError):
            return key.strip(), yaml.safe_load(value)
    raise ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")


def add_channel(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--channel", type=int, metavar="N", help="the channel index, from 0 (default: downmix)"
    )


def add_dataset(parser: ArgumentParser) -> None:
    parser.add_argument(
        "dataset",
        nargs="+",
        metavar="DATASET",
        help="a directory of audio and labels, or a pyannote.database protocol; "
        "NAME=2 sets its weight",
    )
    parser.add_argument("--database", metavar="YML", help="the database.yml that holds a protocol")
    add_channel(parser)


def add_output(parser: ArgumentParser, description: str, required: bool = True) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", required=required, help=description)
    parser.add_argument("--overwrite", action="store_true", help="replace existing outputs")


def add_pipeline_source(parser: ArgumentParser) -> None:
    """Add the options that determine what a saved pipeline contains."""
    parser.add_argument("--pipeline", metavar="P", help="a directory or hub id (default: bundled)")
    parser.add_argument(
        "--embedding", metavar="E", help="resnet34, or a pipeline whose embedding model to use"
    )
    parser.add_argument(
        "--plda", metavar="DIR", help="a directory or hub id with the embedding model's PLDA"
    )
    parser.add_argument(
        "--step", type=float, metavar="RATIO", help="the distance between chunks, from 0.01 to 1"
    )


def add_pipeline(parser: ArgumentParser) -> None:
    add_pipeline_source(parser)
    parser.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: cuda if available)")
    parser.add_argument(
        "--precision",
        metavar="P",
        help="auto (default: the fastest), float32, bfloat16, float16 or int8",
    )


def load_pipeline(options: Options) -> None:
    """Replace the arguments of `birelnet.load` in `options`, if any, by the loaded pipeline."""
    names = ("pipeline", "segmentation", "embedding", "plda", "device", "precision", "step")
    if arguments := {name: options.pop(name) for name in names if name in options}:
        options["pipeline"] = birelnet.load(arguments.pop("pipeline", None), **arguments)


def add_recipe(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("--recipe", metavar="NAME_OR_YAML", help=f"(default: {default})")
    parser.add_argument(
        "--set",
        dest="overrides",
        action="append",
        type=parse_override,
        metavar="KEY=VALUE",
        help="override a recipe key, as in machine.devices=4",
    )
    parser.add_argument(
        "--minutes", type=float, metavar="N", help="a time budget for the whole command"
    )


def add_speaker_depth(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--speaker-depth",
        type=int,
        metavar="N",
        help="the depth of the speaker directories (default: each directory with audio is one)",
    )
