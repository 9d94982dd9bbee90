"""The evaluation page, and the files that the commands write."""

import base64
import io
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.rttm import format_rttm
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.encoding import write_wav


@pytest.fixture
def render_evaluation(tmp_path, noise):
    """Evaluate `{name: (reference, hypothesis)}` on 20 s of noise each, and return the page."""

    def render(recordings, uem=None):
        directory = tmp_path / "data"
        directory.mkdir()
        for name, (reference, _) in recordings.items():
            write_wav(directory / f"{name}.wav", noise)
            (directory / f"{name}.rttm").write_text(format_rttm(reference, name))
        if uem:
            (directory / "all.uem").write_text(uem)
        results = tmp_path / "results.rttm"
        results.write_text("".join(format_rttm(pair[1], name) for name, pair in recordings.items()))
        birelnet.evaluate(directory, results=results, report=tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return render


def extract_audio(html):
    encoded = re.findall(r"data:audio/mpeg;base64,([\w+/=]+)", html)
    return [read_audio(io.BytesIO(base64.b64decode(text))) for text in encoded]


def extract_tracks(html):
    """Map each row's label to its intervals."""
    labels = re.findall(r'<div title="(.*?)">', html)
    paths = re.findall(r'class="track" fill=".*?" d="(.*?)"', html)
    return {
        label: [(float(start), float(end)) for start, end in re.findall(r"M(\S+) .*?H(.*?)v", path)]
        for label, path in zip(labels, paths, strict=True)
    }


def test_worst_recordings_come_first_and_only_they_have_audio(render_evaluation, monkeypatch):
    monkeypatch.setattr("pyannote_birelnet.reports.evaluation.MAX_AUDIO_COUNT", 2)
    ends = {"a": 9, "b": 2, "c": 5}
    html = render_evaluation(
        {name: ([Turn(0, 10, "Ann")], [Turn(0, end, "x")]) for name, end in ends.items()}
    )
    assert re.findall("<h2>(.*?)</h2>", html) == ["b: DER 80.0", "c: DER 50.0", "a: DER 10.0"]
    assert ["<audio" in section for section in html.split("<h2>")[1:]] == [True, True, False]


def test_tracks_show_matched_speakers_and_each_error_type(render_evaluation):
    reference = [Turn(1, 5, "Ann"), Turn(6, 9, "Bob")]
    hypothesis = [Turn(2, 7, "x"), Turn(7, 9, "y"), Turn(10, 11, "z")]
    assert extract_tracks(render_evaluation({"a": (reference, hypothesis)})) == {
        "reference: Ann": [(1, 5)],
        "reference: Bob": [(6, 9)],
        "result: Ann": [(2, 7)],
        "result: Bob": [(7, 9)],
        "result: unmatched 1": [(10, 11)],
        "missed": [(1, 2)],
        "false alarm": [(5, 6), (10, 11)],
        "confusion": [(6, 7)],
    }


def test_uem_restricts_the_audio_and_the_speakers(render_evaluation):
    reference = [
        Turn(0, 2, "Early"),
        Turn(3, 9, "Ann"),
        Turn(6, 7, "Between"),
        Turn(15, 19, "Late"),
    ]
    hypothesis = [Turn(1, 12, "x"), Turn(15, 19, "y")]
    html = render_evaluation({"a": (reference, hypothesis)}, uem="a 1 2 5\na 1 8 10\n")
    assert extract_tracks(html) == {
        "reference: Ann": [(3, 5), (8, 9)],
        "result: Ann": [(2, 5), (8, 10)],
        "missed": [],
        "false alarm": [(2, 3), (9, 10)],
        "confusion": [],
    }
    assert not re.search(r"\b(Early|Between|Late)\b", html)
    [audio] = extract_audio(html)
    assert len(audio) / SAMPLE_RATE == pytest.approx(8, abs=0.15)
    levels = audio[: 8 * SAMPLE_RATE].reshape(80, -1).std(axis=1)  # per 0.1 s, from 2 s
    assert levels[32:59].max() < 1e-4
    assert np.r_[levels[1:29], levels[61:79]].min() > 0.02


def test_click_seeks_within_the_scored_range_and_names_stay_text(render_evaluation, open_page):
    name = '"><img/src=x>'
    turns = [Turn(5, 9, name)]
    page = open_page(render_evaluation({"a&amp;": (turns, turns)}, uem="a&amp; 1 4 12\n"))
    audio = page.query_selector("audio")
    page.wait_for_function("audio => audio.readyState > 0", arg=audio)
    box = page.locator("svg").bounding_box()
    page.mouse.click(box["x"] + 0.75 * box["width"], box["y"] + 5)
    assert audio.evaluate("audio => audio.currentTime") == pytest.approx(6, abs=0.05)
    assert page.text_content("h2") == "a&amp;: DER 0.0"
    assert page.text_content(".labels div") == f"reference: {name}"
    assert page.locator("img").count() == 0


def test_importing_pages_loads_neither_matplotlib_nor_torch():
    code = "import sys, pyannote_birelnet.reports.pages; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"matplotlib", "torch"}.isdisjoint(modules)


@pytest.mark.skipif(sys.platform != "linux", reason="file names must be valid Unicode")
def test_diarize_writes_plot_and_report_for_a_latin1_file_name(pipeline, waveform, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.wav")
    write_wav(path, waveform[7 * SAMPLE_RATE : 12 * SAMPLE_RATE])
    birelnet.diarize(path, tmp_path / "output", pipeline, plot=True, report=True)
    [plot] = (tmp_path / "output").glob("*.png")
    assert imread(plot).shape[1] == 1440
    html = plot.with_suffix(".html").read_text(encoding="utf-8")
    assert "<h1>caf" in html
    assert len(extract_audio(html)[0]) / SAMPLE_RATE == pytest.approx(5, abs=0.15)


@pytest.mark.parametrize("option", ["plot", "report"])
def test_plot_and_report_require_an_output_directory(pipeline, option):
    with pytest.raises(birelnet.BirelnetError, match="output"):
        birelnet.diarize(birelnet.sample(), pipeline=pipeline, **{option: True})
