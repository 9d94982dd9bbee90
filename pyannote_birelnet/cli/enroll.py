"""Write a voice file, so that diarize --voices can name a person."""

from argparse import ArgumentParser

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME")
    add("audio", nargs="+", metavar="AUDIO", help="recordings in which this person dominates")
    shared.add_output(parser, "the directory of NAME.voice (default: .)", required=False)
    add("--speaker", metavar="LABEL", help="use this speaker of diarize's output: SPEAKER_01")
    add("--span", action="append", metavar="START-END", help="use only 5-20, or 1:05-1:30")
    shared.add_channel(parser)
    add("--track", type=int, metavar="N", help="the audio track, counted from 0")
    shared.add_pipeline(parser)


def run(options: shared.Options, progress: bool) -> None:
    shared.load_pipeline(options)
    print(birelnet.enroll(**options))
