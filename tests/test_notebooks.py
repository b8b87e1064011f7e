"""The notebooks run in their quick mode, and are stored with clean outputs."""

import json
import re
from pathlib import Path

import matplotlib
import nbformat
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]


def stored_pictures(cell):
    return sum("image/png" in output.get("data", {}) for output in cell["outputs"])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs cells in this process, which spares each notebook a start of TensorFlow. Counts their figures."""
    matplotlib.use("agg")
    pyplot.close("all")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERAS_ST_QUICK", "1")

    def run(cells, data):
        monkeypatch.setenv("KERAS_ST_DATA", str(data))
        namespace, figures = {}, []
        for number, cell in enumerate(cells, 1):
            exec(compile("".join(cell["source"]), f"cell {number}", "exec"), namespace)
            figures.append(len(pyplot.get_fignums()))
            pyplot.close("all")
        return figures

    return run


@each_notebook
@pytest.mark.filterwarnings("error::keras_st.DataWarning")
def test_it_runs_on_the_sample_city_and_draws_what_is_stored(path, run, tmp_path, capsys):
    cells = code_cells(path)
    figures = run(cells, tmp_path)
    assert capsys.readouterr().out.startswith("Synthetic data")
    assert figures == [stored_pictures(cell) for cell in cells]


def test_reading_works_in_a_jupyter_kernel(tmp_path, monkeypatch):
    """DuckDB behaves differently there: it wants ipywidgets for its progress bar."""
    monkeypatch.setenv("KERAS_ST_DATA", str(tmp_path))
    notebook = nbformat.read(NOTEBOOKS[0], as_version=4)
    notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "code"][:2]
    printed, summary = NotebookClient(notebook).execute().cells[1].outputs
    assert printed.text.startswith("Synthetic data")
    assert summary.data["text/plain"].startswith("Demand: ")


@each_notebook
def test_it_reads_the_real_data(path, run, real_data, capsys):
    run(code_cells(path)[:2], real_data)
    assert capsys.readouterr().out.startswith("Real data")


@each_notebook
def test_it_is_stored_small_and_clean_from_one_whole_run(path):
    cells = code_cells(path)
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any(map(stored_pictures, cells))
    assert not [output for output in outputs if output.get("name") == "stderr" or "traceback" in output]
    texts = [output.get("text") or output["data"]["text/plain"] for output in outputs]
    assert not re.search(r"(?<![\w.])/\w+/\w+", str(texts))
    assert path.stat().st_size < 500_000


@each_notebook
def test_its_links_lead_to_pages(path):
    pages = re.findall(r"\]\((\.\./[\w/.-]+)\)", path.read_text(encoding="utf-8"))
    assert pages
    assert [page for page in pages if not (path.parent / page).is_file()] == []
