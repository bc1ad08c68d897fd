"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def inline_pictures(monkeypatch):
    """A kernel would inherit the suite's backend, which shows nothing."""
    monkeypatch.delenv("MPLBACKEND")


def run_in_kernel(notebook, folder):
    """In a process of its own, as a reader would. Code that uses Ray gets a local one first."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    if re.search(r"\bray\b|\.rllib\b", code):
        start = "from tests.local_ray import local_ray; _ray = local_ray(); _ray.__enter__()"
        setup = f"import sys; sys.path.append({str(ROOT)!r}); {start}"
        notebook.cells.insert(0, nbformat.v4.new_code_cell(setup))
        notebook.cells.append(nbformat.v4.new_code_cell("_ray.__exit__(None, None, None)"))
    nbclient.NotebookClient(
        notebook, timeout=600, resources={"metadata": {"path": folder}}
    ).execute()
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_pages_code_runs(page, tmp_path):
    cells = [nbformat.v4.new_code_cell(code) for code in BLOCK.findall(page.read_text("utf-8"))]
    ran = run_in_kernel(nbformat.v4.new_notebook(cells=cells), tmp_path)
    assert all(cell.execution_count for cell in ran)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.name)
def test_a_notebook_runs_and_draws(path, tmp_path):
    cells = run_in_kernel(nbformat.read(path, as_version=4), tmp_path)
    kinds = {kind for cell in cells for output in cell.outputs for kind in output.get("data", ())}
    assert "image/png" in kinds


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
