"""A score is never better than the truth, and whatever is not scored is named."""

import json
import shutil
import subprocess
import sys

import pytest
from dataset_files import CSV, make_rttm, record_output, write_files
from helpers import compute_der

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.cli import main
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.identity import hash_file

FIRST_SPEAKER = [Turn(0, 2, "x")]  # misses half of the reference speech


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"data/a.wav": 4, "data/a.rttm": make_rttm("a")}
    return write_files(tmp_path, {**files, "system.rttm": make_rttm("a", FIRST_SPEAKER)})


def evaluate_results(dataset="data", results="system.rttm", **options):
    return birelnet.evaluate(dataset, results=results, **options)


def test_command_prints_a_table_or_json(root, capsys):
    arguments = ["evaluate", "data", "--results", "system.rttm"]
    assert main(arguments) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:3] == ["total", "50.0", "50.0"]
    assert main([*arguments, "--json", "--skip-overlap", "--collar", "0.25"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["speech_seconds"], summary["skip_overlap"], summary["collar"]) == (
        1,
        True,
        0.25,
    )
    assert summary["files"]["a"]["jer"] == summary["jer"] == 50


def test_noscore_regions_are_excluded_also_with_a_uem(root):
    labels = make_rttm("a") + "NOSCORE a 1 1 3 <NA> <NA> <NA> <NA>\n"
    write_files(root, {"data/a.rttm": labels, "part.uem": "a 1 0.5 4"})
    assert evaluate_results().der == 0
    assert evaluate_results(uem="part.uem").total.speech == 0.5


def test_uem_option_replaces_the_datasets_regions(root):
    write_files(root, {"data/all.uem": "a 1 0 4", "data/part.uem": "audio/a.sph 1 2 4"})
    assert evaluate_results(uem="data/part.uem").der == 100


def test_recording_without_results_counts_as_missed(root, caplog):
    extra_results = make_rttm("a") + make_rttm("z")
    write_files(root, {"data/b.wav": 4, "data/b.csv": CSV, "system.rttm": extra_results})
    assert evaluate_results().der == 50
    assert "has no turns for b;" in caplog.text
    assert "match no recording: z" in caplog.text


@pytest.mark.parametrize("is_own_output", [True, False])
def test_results_inside_the_dataset_are_not_the_reference(root, is_own_output):
    (root / "data/a.rttm").unlink()
    write_files(root, {"data/a.csv": CSV, "data/out/a.rttm": make_rttm("a", FIRST_SPEAKER)})
    if is_own_output:
        record_output(root / "data/out/a.rttm")
    assert evaluate_results(results="data/out").der == 50


def test_reference_scored_against_itself_is_logged(root, caplog):
    assert evaluate_results(results="data").der == 0
    assert "their own reference" in caplog.text


@pytest.mark.parametrize(
    "names", [("lee/call", "kim/call"), ("lee_call", "kim_call"), ("call", "call_2")]
)
def test_results_pair_with_recordings_of_equal_stem(root, names):
    files = {"calls/lee/call.wav": 4, "calls/kim/call.wav": 4}
    write_files(root, files | {name.replace(".wav", ".csv"): CSV for name in files})
    for name, audio_name, turns in zip(names, files, (FIRST_SPEAKER, []), strict=True):
        write_files(root, {f"out/{name}.rttm": make_rttm(name.split("/")[-1], turns)})
        if name.startswith("call"):
            record_output(root / f"out/{name}.rttm", audio_digest=hash_file(root / audio_name))
    scores = evaluate_results("calls", "out").files
    assert {name: score.der for name, score in scores.items()} == {"lee/call": 50, "kim/call": 100}


def test_dataset_without_the_split_is_scored_or_named(root, caplog):
    write_files(root, {"other/test/b.wav": 4, "other/test/b.csv": CSV})
    write_files(root, {"other/dev/c.wav": 4, "other/dev/c.csv": CSV, "system.rttm": make_rttm("b")})
    assert list(evaluate_results(["data", "other"]).files) == ["data/a", "other/test/b"]
    assert "data has no test split; scoring all" in caplog.text
    assert list(evaluate_results(["data", "other"], split="test").files) == ["other/test/b"]
    assert "data has no test split, and is not scored" in caplog.text
    write_files(root, {"system.rttm": make_rttm("c")})
    assert evaluate_results("other", split="development").split == "dev"


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"x.uem": "a 1 50 60"}, {"uem": "x.uem"}, r"x\.uem:1: no region lies within a\.wav"),
        ({"x.uem": "a 1 3.5 4"}, {"uem": "x.uem"}, "no speech is scored in a"),
        ({"x.uem": "b 1 0 4"}, {"uem": "x.uem"}, "has no regions for a"),
        ({}, {"collar": 5}, "no speech is scored"),
        ({}, {"collar": float("nan")}, "collar must be .* got nan"),
        ({}, {"split": "dev"}, "no dev recordings"),
        ({}, {"oracle_speech": True}, "oracle_speech"),
        ({}, {"results": "missing.rttm"}, "No such file"),
        ({"system.rttm": make_rttm("z")}, {}, "no results for any of the recordings"),
        ({"system.rttm": make_rttm("a", [Turn(90, 99, "x")])}, {}, r"system\.rttm:1: ends at 99"),
        ({"out/a.rttm": "", "out/b.rttm": make_rttm("a")}, {"results": "out"}, "is in .* too"),
        (
            {"system.rttm": make_rttm("a", [Turn(0, 1, f"s{index}") for index in range(20000)])},
            {},
            "20000 speakers; the limit is 1000",
        ),
    ],
)
def test_invalid_evaluation_is_refused(root, files, options, message):
    write_files(root, files)
    with pytest.raises(BirelnetError, match=message):
        evaluate_results(**options)


@pytest.mark.parametrize(
    "report", ["data/a.rttm", "data/a.wav", "data/new.rttm", "system.rttm", "config.yaml", "data"]
)
def test_report_never_replaces_an_input(root, report):
    write_files(root, {"config.yaml": "a: 1"})
    contents = {path: path.read_bytes() for path in root.rglob("*.*")}
    with pytest.raises(BirelnetError, match=r"^report"):
        evaluate_results(report=report)
    assert {path: path.read_bytes() for path in root.rglob("*.*")} == contents


def test_report_replaces_an_earlier_page(root):
    write_files(root, {"page.html": "earlier"})
    evaluate_results(report="page.html")
    assert "50.0" in (root / "page.html").read_text(encoding="utf-8")


def test_check_and_stored_results_do_not_import_torch(root):
    code = """
import sys
from pyannote_birelnet.cli import main
assert main(["check", "data"]) == 0
assert main(["evaluate", "data", "--results", "system.rttm", "--report", "page.html"]) == 0
assert "torch" not in sys.modules
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_pipeline_is_scored_and_seen_recordings_are_named(command, tmp_path, output, reference):
    for suffix in (".wav", ".rttm"):
        shutil.copy(birelnet.sample().with_suffix(suffix), tmp_path)
    directory = shutil.copytree(f"{birelnet.__path__[0]}/bundled", tmp_path / ".adapted")
    digests = {"audio_digests": [hash_file(birelnet.sample())]}
    write_files(directory, {"run/recordings.json": json.dumps(digests)})
    options = ["--json", "--pipeline", directory, "--device", "cpu", "--precision", "float32"]
    _, stdout, stderr = command("evaluate", tmp_path, *options)
    summary = json.loads(stdout)
    assert summary["der"] == pytest.approx(compute_der(reference, output.turns()))
    assert summary["seen_files"] == ["sample"]
    assert "tuned on 1 of the 1 scored recordings" in stderr


def test_output_of_diarize_in_the_dataset_is_not_the_reference(command, root):
    (root / "data/a.rttm").unlink()
    write_files(root, {"data/a.csv": CSV})
    assert command("diarize", "data", "-o", "data/results")[0] == 0
    assert birelnet.check("data").problems == []
    assert evaluate_results(results="data/results").total.speech == 4
