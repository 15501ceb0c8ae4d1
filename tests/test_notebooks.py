"""Each notebook runs, and what is saved in it is clean and still true."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
NUMBER = re.compile(r"-?\d+(?:,\d{3})*\.?\d*(?:e[-+]\d+)?")
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def printed(notebook, stream):
    return "".join(output.text for output in outputs(notebook) if output.get("name") == stream)


def pictures(notebook):
    return [output.data["image/png"] for output in outputs(notebook) if "image/png" in output.get("data", {})]


def words_and_numbers(notebook):
    text = printed(notebook, "stdout")
    return NUMBER.sub(" ", text).split(), [float(found.replace(",", "")) for found in NUMBER.findall(text)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a notebook with no names defined. They share a kernel, which then loads each library once."""
    client = NotebookClient(nbformat.v4.new_notebook(), timeout=300)
    # The kernel's own backend puts pictures in the notebook.
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}

    def run(notebook):
        client.nb = notebook
        notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
        for position, cell in enumerate(notebook.cells):
            client.execute_cell(cell, position)

    with client.setup_kernel(cwd=tmp_path_factory.mktemp("notebooks"), env=environment):
        yield run


@each_notebook
def test_a_fresh_run_prints_what_is_saved(path, run):
    saved, fresh = (nbformat.read(path, as_version=4) for _ in range(2))
    run(fresh)

    assert printed(fresh, "stderr") == ""
    assert len(pictures(fresh)) == len(pictures(saved)) > 0
    (words, numbers), (saved_words, saved_numbers) = words_and_numbers(fresh), words_and_numbers(saved)
    advice = "if the change is meant, refresh the outputs as notebooks/README.md says, and reread the prose"
    assert words == saved_words, advice
    assert numbers == pytest.approx(saved_numbers, rel=1e-2, abs=1e-3), advice


@each_notebook
def test_the_saved_notebook_is_complete_and_small(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not any("execution" in cell.metadata for cell in code)  # timestamps
    assert printed(notebook, "stderr") == ""
    assert "error" not in {output.output_type for output in outputs(notebook)}
    assert path.stat().st_size < 400_000


def test_the_index_lists_every_notebook():
    index = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\((\w+\.ipynb)\)", index) == [path.name for path in NOTEBOOKS]
