"""Time the `diarize --report` page: rendering it, opening it in Chromium, and editing in it.

    python benchmarks/editor.py [--seconds 30 3600 10800] [--repeats 3]

The audio is the bundled sample, repeated. Turns and transcript are random, with one turn and one
cue every 2 s. Needs Playwright for Python, and chromium on PATH.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import AttributedSegment, Document
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.reports.pages import render_editor_page

TURN_INTERVAL = 2  # seconds
SPEAKER_COUNT = 8
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic"]  # Playwright disables background networking
WAIT_FOR_PAINT = "new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))"
IS_READY = """() => document.querySelector("#drawing .waveform")
    && document.querySelector("audio").readyState >= HTMLMediaElement.HAVE_FUTURE_DATA"""


def generate_document(duration: int) -> Document:
    rng = np.random.default_rng(0)
    turns = [
        Turn(start, start + rng.uniform(0.3, 1.9), f"SPEAKER_{rng.integers(SPEAKER_COUNT):02}")
        for start in range(0, duration - 1, TURN_INTERVAL)
    ]
    cues = [AttributedSegment(*turn, "about six words in each cue") for turn in turns]
    return Document("benchmark", duration, turns, rng.random(len(turns)).tolist(), cues)


def time_key_press(page: Page, key: str) -> float:
    start_time = time.perf_counter()
    page.keyboard.press(key)
    page.evaluate(WAIT_FOR_PAINT)
    return time.perf_counter() - start_time


def time_page(browser: Browser, path: Path) -> tuple[float, float]:
    """Return the seconds until the page is painted and playable, and those of one edit."""
    with browser.new_context() as context:
        page = context.new_page()
        start_time = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_function(IS_READY)
        page.evaluate(WAIT_FOR_PAINT)
        open_seconds = time.perf_counter() - start_time
        time_key_press(page, "ArrowDown")
        return open_seconds, time_key_press(page, "Delete")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, nargs="+", default=[30, 3600, 10800])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    chromium = shutil.which("chromium")
    if chromium is None:
        parser.error("chromium is not on PATH")
    sample = read_audio(birelnet.sample())
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        path = Path(directory, "report.html")
        print(f"Chromium {browser.version}; open and edit are medians of {arguments.repeats}\n")
        print("| Audio (s) | Turns | Page (MB) | Render (s) | Open (s) | Edit (ms) |")
        print("|---|---|---|---|---|---|")
        for duration in arguments.seconds:
            document = generate_document(duration)
            waveform = np.resize(sample, duration * SAMPLE_RATE)
            start_time = time.perf_counter()
            path.write_text(render_editor_page(document, waveform), encoding="utf-8")
            render_seconds = time.perf_counter() - start_time
            timings = [time_page(browser, path) for _ in range(arguments.repeats)]
            open_seconds, edit_seconds = map(statistics.median, zip(*timings, strict=True))
            print(
                f"| {duration} | {len(document.turns)} | {path.stat().st_size / 1e6:.1f} "
                f"| {render_seconds:.2f} | {open_seconds:.2f} | {1000 * edit_seconds:.0f} |"
            )


if __name__ == "__main__":
    main()
