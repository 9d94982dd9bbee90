"""Make labelled conversations from single-speaker recordings."""

from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def parse_speaker_range(text: str) -> tuple[int, int]:
    minimum, _, maximum = text.partition("-")
    return int(minimum), int(maximum or minimum)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("speech", metavar="SPEECH", help="speaker directories, or a corpus with speech/")
    shared.add_output(parser, "the dataset to write")
    add("--count", type=int, metavar="N", help="conversations (10)")
    add("--duration", type=float, metavar="S", help="seconds each (60)")
    add("--speakers", type=parse_speaker_range, metavar="N[-M]", help="in each (2-4)")
    add("--split", choices=["train", "dev", "test"], help="use only these speakers and sounds")
    add("--seed", type=int, metavar="N", help="(0)")
    add(
        "--set",
        dest="conditions",
        action="append",
        type=shared.parse_override,
        metavar="EFFECT=PROBABILITY",
        help="the probability of an effect, as in telephone=1",
    )
    shared.add_speaker_depth(parser)


def run(options: shared.Options, progress: bool) -> None:
    options["conditions"] = dict(options.get("conditions", []))
    paths = birelnet.simulate(**options, progress=progress)
    print(f"wrote {len(paths)} conversations to {options['output']}")
