import re
import runpy
import shutil
from pathlib import Path

import nbformat
import pytest

REPOSITORY = Path(__file__).parents[2]
NOTEBOOKS = sorted(REPOSITORY.glob("notebooks/*.ipynb"))
GAIN_PATTERN = re.compile(r"DER on unseen audio: ([\d.]+) before, ([\d.]+) after")
execute_notebook = runpy.run_path(str(REPOSITORY / "tools/execute_notebooks.py"))[
    "execute_notebook"
]


def assert_shows_figure_and_gain(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    gains = GAIN_PATTERN.findall("".join(output.get("text", "") for output in outputs))
    assert gains
    for before, after in gains:
        assert float(after) < 0.9 * float(before)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_shows_a_gain_as_committed_and_when_executed(path, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    notebook = nbformat.read(path, 4)
    assert_shows_figure_and_gain(notebook)
    execute_notebook(notebook, tmp_path)
    assert_shows_figure_and_gain(notebook)


def test_a_notebook_only_reads_the_dataset_of_its_input_cell(dataset, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    data = shutil.copytree(dataset, tmp_path / "data")
    expected = {path: path.read_bytes() for path in data.iterdir()}
    notebook = nbformat.read(REPOSITORY / "notebooks/3-sweep.ipynb", 4)
    (input_cell,) = (
        cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())
    )
    input_cell.source += "\ndataset = 'data'"
    execute_notebook(notebook, tmp_path)
    assert {path: path.read_bytes() for path in data.iterdir()} == expected
    assert not list(tmp_path.glob("*/dataset"))
