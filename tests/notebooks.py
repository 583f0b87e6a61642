"""Runs tutorials. As a script, it stores the outputs of all, or of those with the given numbers."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "tutorials"
TUTORIALS = sorted(FOLDER.glob("*.ipynb"))
WIDGET = "application/vnd.jupyter.widget-view+json"


def executed(path):
    """The notebook, run from the top in a scratch folder, with nothing in it that dates it."""
    notebook = nbformat.read(path, as_version=4)
    environment = os.environ | {
        "MATPLOTLIBRC": str(FOLDER / "matplotlibrc"),
        "IPYKERNEL_CELL_NAME": "<cell>",  # in place of a temporary file's path
    }
    environment.pop("MPLBACKEND", None)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(FOLDER / "data", Path(folder) / "data")
        client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder, env=environment)
    notebook.metadata.language_info = {"name": "python"}
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":  # in Jupyter, a progress bar goes when it is done
            cell.outputs = [own for own in cell.outputs if WIDGET not in own.get("data", {})]
    return notebook


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


if __name__ == "__main__":
    for path in TUTORIALS:
        if not sys.argv[1:] or path.name.partition("-")[0] in sys.argv[1:]:
            start = time.perf_counter()
            nbformat.write(executed(path), path)
            print(f"{path.name}: {time.perf_counter() - start:.0f} s")
