"""The `birelnet` command. Each subcommand parses, makes one call of the Python API, and prints."""

import argparse
import atexit
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyannote_birelnet import __version__
from pyannote_birelnet.cli import (
    adapt,
    check,
    diarize,
    enroll,
    evaluate,
    export,
    simulate,
    train,
    tune,
)
from pyannote_birelnet.cli.options import print_error
from pyannote_birelnet.cli.signals import interrupt_on_signals
from pyannote_birelnet.errors import BirelnetError

COMMANDS = (diarize, evaluate, check, enroll, simulate, train, adapt, tune, export)
SIGNAL_EXIT_BASE = 128  # shells report termination by signal N as 128 + N
BROKEN_PIPE_EXIT_STATUS = 141
GC_THRESHOLD = 500_000  # allocations between collections; Python 3.11's default is 700
# These warn about optional packages and skipped optimizations.
ONNX_EXPORTER_LOGGERS = ("torch.onnx._internal.exporter", "onnxscript")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("birelnet", description="Tell who spoke when.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        # An option that is not given is omitted, so that the API's default applies.
        subparser = subparsers.add_parser(
            command.__name__.rpartition(".")[2],
            help=command.__doc__,
            description=command.__doc__,
            argument_default=argparse.SUPPRESS,
        )
        command.configure(subparser)
        subparser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        subparser.set_defaults(run=command.run)
    return parser


def _configure_process(quiet: bool) -> None:
    """Apply process-wide settings, which suit only a process that runs nothing but the command."""
    # Importing torch and pyannote allocates millions of long-lived objects, which the garbage
    # collector would traverse repeatedly during the imports and again at exit.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # it would log every retry of a download
    for name in ONNX_EXPORTER_LOGGERS:
        logging.getLogger(name).setLevel(logging.ERROR)
    if quiet:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


@contextmanager
def _log_to_stderr(quiet: bool) -> Iterator[None]:
    """Print the package's log records, and each warning as one line."""
    logger = logging.getLogger("pyannote_birelnet")
    handler = logging.StreamHandler()
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        with warnings.catch_warnings():
            # pyannote warns at import if FFmpeg is missing, which this package does not need.
            warnings.filterwarnings("ignore", r"\s*torchcodec is not installed")
            warnings.showwarning = lambda message, *_, **__: logger.warning("warning: %s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv`, and return its exit status."""
    options = vars(build_parser().parse_args(arguments))
    run_command = options.pop("run")
    quiet = options.pop("quiet", False)
    if arguments is None:
        _configure_process(quiet)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")

    received_signals: list[int] = []
    try:
        with interrupt_on_signals(received_signals), _log_to_stderr(quiet):
            exit_status = run_command(options, progress=not quiet and sys.stderr.isatty()) or 0
            sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        exit_status = BROKEN_PIPE_EXIT_STATUS
    except (BirelnetError, OSError) as error:
        print_error(error)
        exit_status = 1
    except KeyboardInterrupt:
        exit_status = SIGNAL_EXIT_BASE + signal.SIGINT
    except (SystemExit, Exception):
        # Lightning converts an interrupt to SystemExit, and a data loader to RuntimeError.
        if not received_signals:
            raise
    return SIGNAL_EXIT_BASE + received_signals[0] if received_signals else exit_status
