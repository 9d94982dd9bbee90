"""Execute the notebooks in place, and remove machine-specific data from their outputs."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

REPOSITORY = Path(__file__).resolve().parents[1]
CELL_TIMEOUT = 1800  # seconds


def execute_notebook(notebook: nbformat.NotebookNode, directory: Path) -> None:
    """Execute `notebook` with `directory` as its working, temporary and cache directory."""
    environment = {**os.environ, "TMPDIR": str(directory), "BIRELNET_CACHE": str(directory)}
    client = NotebookClient(notebook, timeout=CELL_TIMEOUT, record_timing=False)
    client.execute(cwd=str(directory), env=environment)
    notebook.metadata.pop("language_info", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":  # warnings name the files of installed libraries
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    paths = (directory, REPOSITORY, Path(sys.prefix), Path.home())
    pattern = "|".join(re.escape(f"{path}/") for path in paths if path.name)
    if match := re.search(pattern, nbformat.writes(notebook)):
        raise ValueError(f"the notebook's output contains the path {match[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="(default: all)")
    for path in parser.parse_args().notebooks or sorted(REPOSITORY.glob("notebooks/*.ipynb")):
        notebook = nbformat.read(path, 4)
        with tempfile.TemporaryDirectory() as directory:
            execute_notebook(notebook, Path(directory))
        nbformat.write(notebook, path)
        print(f"executed {path.name}")


if __name__ == "__main__":
    main()
