"""Tell who spoke when in recordings."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import options as shared

CONCATENABLE_FORMATS = (None, "rttm", "json")  # several recordings can share stdout


def _create_integer_parser(keyword: str) -> Callable[[str], int | str]:
    """Return an argparse type for an integer or `keyword`."""

    def parse(text: str) -> int | str:
        try:
            return text if text == keyword else int(text)
        except ValueError:
            raise ArgumentTypeError(f"expected an integer or {keyword!r}, got {text!r}") from None

    return parse


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="*", metavar="AUDIO", help="audio or video files, or directories of them")
    add("--sample", action="store_true", help="use the 30 s call that ships with pyannote.audio")
    shared.add_output(parser, "write DIR/NAME.rttm instead of printing", required=False)
    add(
        "--format",
        metavar="F",
        help="rttm (default), json, csv, srt, vtt, text, audacity, textgrid",
    )
    add("--exclusive", action="store_true", help="output one speaker at a time")
    add("--num-speakers", type=int, metavar="N", help="if the number of speakers is known")
    add("--min-speakers", type=int, metavar="N")
    add("--max-speakers", type=int, metavar="N")
    add(
        "--channel",
        type=_create_integer_parser("each"),
        metavar="N|each",
        help="one channel, counted from 0, or each separately (default: their mix)",
    )
    add(
        "--track",
        type=_create_integer_parser("all"),
        metavar="N|all",
        help="one audio track, counted from 0, or all separately (default: the default track)",
    )
    add("--transcript", metavar="PATH", help="Whisper JSON, SRT or VTT, or a directory of them")
    add("--transcribe", nargs="?", const=True, metavar="MODEL", help="transcribe with Whisper")
    add("--language", metavar="L", help="the language to transcribe (default: detect it)")
    add("--voices", nargs="+", action="extend", metavar="PATH", help="voice files or directories")
    add("--voice-threshold", type=float, metavar="T", help="the score of a match (default: 0.6)")
    add("--link", action="store_true", help="give a person the same label in every recording")
    add("--summary", metavar="FILE.csv", help="also write one table of talk time")
    add("--plot", action="store_true", help="also write a timeline, DIR/NAME.png")
    add("--report", action="store_true", help="also write a page with the audio, DIR/NAME.html")
    add(
        "--jobs",
        type=_create_integer_parser("auto"),
        metavar="N|auto",
        help="worker processes; auto is one for each GPU, or else for each CPU core",
    )
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster; 'local' starts one")
    shared.add_pipeline(parser)


def run(options: shared.Options, progress: bool) -> int:
    audio = options.pop("audio", [])
    if options.pop("sample", False):
        audio.append(birelnet.sample())
    model = options.get("transcribe")
    if isinstance(model, str) and os.path.isfile(model):  # a model is a hub id or a directory
        audio.insert(0, model)
        options["transcribe"] = True
    if not audio:
        raise birelnet.BirelnetError("pass audio files or directories, or --sample")
    prints_results = "output" not in options
    is_batch = len(audio) > 1 or os.path.isdir(audio[0])
    if is_batch and prints_results and options.get("format") not in CONCATENABLE_FORMATS:
        raise birelnet.BirelnetError(
            f"format {options['format']!r} needs one file for each recording: pass -o DIR"
        )

    stdout = sys.stdout

    def print_result(result: Any) -> None:
        if result.error:
            shared.print_error(result.error)
        elif prints_results:
            print(result.text, end="", file=stdout, flush=True)

    shared.load_pipeline(options)
    with redirect_stdout(sys.stderr):  # Ray prints its diagnostics on stdout
        results = birelnet.diarize(audio, **options, progress=progress, on_result=print_result)
    return int(any(result.error for result in results))
