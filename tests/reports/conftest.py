import shutil

import numpy as np
import pytest

from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import AttributedSegment, Document
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.reports.pages import render_editor_page

TIMEOUT = 60_000  # milliseconds


class EditorPage:
    """Operates the editor through its controls, as a user does."""

    def __init__(self, page, directory):
        self.page = page
        self.directory = directory

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def rename(self, row, name):
        self.page.get_by_label(f"Name of speaker {row}").fill(name)
        self.press("Enter")

    def get_text(self, selector):
        return self.page.locator(selector).all_text_contents()

    def get_selection(self):
        start = self.page.input_value("#turn-start")
        end = self.page.input_value("#turn-end")
        return Turn(float(start), float(end), *self.get_text("#turn-speaker option:checked"))

    def get_box(self, selector):
        """Return an element's bounding box after the pending drawing."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return self.page.locator(selector).bounding_box()

    def get_point(self, time, row):
        """Return the position of `time` in a zero-based speaker row, with 20 s in view."""
        viewport = self.get_box("#viewport")
        label = self.get_box(f"#labels div >> nth={row}")
        return viewport["x"] + viewport["width"] * time / 20, label["y"] + label["height"] / 2

    def download(self):
        with self.page.expect_download() as event:
            self.press("Control+s")
        path = self.directory / event.value.suggested_filename
        event.value.save_as(path)
        return path

    def download_turns(self):
        turns = [label.turn for label in read_rttm(self.download())]
        return [turn._replace(end=round(turn.end, 3)) for turn in turns]


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def desktop_page(browser):
    """One tab for a module's tests, because starting a renderer costs more than most of them."""
    with browser.new_context(viewport={"width": 1100, "height": 800}) as context:
        context.set_default_timeout(TIMEOUT)
        yield context.new_page()


@pytest.fixture
def open_page(desktop_page, tmp_path):
    """Open HTML from a file. A script error or a network request fails the test."""
    problems = []
    pages = set()

    def record_request(request):
        if not request.url.startswith(("file:", "blob:", "data:")):
            problems.append(request.url)

    def open_html(html, page=desktop_page):
        if page not in pages:
            page.on("pageerror", lambda error: problems.append(error))
            page.on("request", record_request)
            pages.add(page)
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_html
    if desktop_page in pages:
        desktop_page.evaluate("localStorage.clear()")
    assert problems == []


@pytest.fixture(scope="session")
def noise():
    return np.random.default_rng(0).normal(0, 0.1, 20 * SAMPLE_RATE).astype(np.float32)


@pytest.fixture(scope="session")
def document():
    turns = [Turn(1, 5, "Ann"), Turn(6, 9, "Bob"), Turn(8, 12, "Cy"), Turn(14, 18, "Ann")]
    texts = ["Red kites.", "Blue boats.", "Green hills.", "Gray stones."]
    cues = [AttributedSegment(*turn, text) for turn, text in zip(turns, texts, strict=True)]
    return Document("team call", 20, turns, [0.9, 0.2, 0.6, 0.4], cues)


@pytest.fixture(scope="session")
def editor_html(document, noise):
    return render_editor_page(document, noise)


@pytest.fixture
def open_editor(open_page, tmp_path):
    return lambda *arguments: EditorPage(open_page(*arguments), tmp_path)


@pytest.fixture
def editor(open_editor, editor_html):
    return open_editor(editor_html)
