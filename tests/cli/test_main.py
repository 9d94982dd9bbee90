import os
import signal
from importlib.metadata import version

import pytest
from helpers import run_python

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import export, main


def test_help_imports_no_large_library(tmp_path):
    code = """
import contextlib, sys
from pyannote_birelnet.cli import main
with contextlib.suppress(SystemExit):
    main(["diarize", "--help"])
print({"torch", "numpy", "pyannote", "av"} & set(sys.modules))
"""
    assert run_python(code, tmp_path)[-1] == "set()"


def test_version_is_that_of_the_distribution(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.strip() == version("pyannote-birelnet") == birelnet.__version__


@pytest.mark.parametrize(
    ("signal_number", "expected"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)]
)
@pytest.mark.parametrize("raised", [KeyboardInterrupt(), SystemExit(1), None])
def test_signal_unwinds_and_sets_the_exit_status(monkeypatch, signal_number, expected, raised):
    interrupts = []

    def run_until_interrupted(options, progress):
        try:
            os.kill(os.getpid(), signal_number)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)
        if raised is not None:
            raise raised

    monkeypatch.setattr(export, "run", run_until_interrupted)
    original_handler = signal.signal(signal_number, signal.default_int_handler)
    try:
        assert main(["export", "-o", "unused"]) == expected
        assert signal.getsignal(signal_number) is signal.default_int_handler
    finally:
        signal.signal(signal_number, original_handler)
    assert len(interrupts) == 1


def test_invalid_recipe_override_is_a_usage_error(capsys):
    with pytest.raises(SystemExit):
        main(["train", "data", "-o", "unused", "--set", "seed"])
    assert "expected KEY=VALUE, got 'seed'" in capsys.readouterr().err
