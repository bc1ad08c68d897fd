"""The manual's code runs, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
START_RAY = (
    f"import sys; sys.path.append({str(ROOT)!r}); "
    "from tests.local_ray import local_ray; _ray = local_ray(); _ray.__enter__()"
)


def with_local_ray(blocks):
    """Code that uses Ray gets one first that contacts nothing outside this machine."""
    if not re.search(r"\bray\b|\.rllib\b", "\n".join(blocks)):
        return blocks
    return [START_RAY, *blocks, "_ray.__exit__(None, None, None)"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_pages_code_runs(page, tmp_path):
    """As one script, in a process and a folder of its own."""
    script, blocks = tmp_path / "page.py", with_local_ray(BLOCK.findall(page.read_text("utf-8")))
    script.write_text("\n".join([*blocks, "print('The page has ended.')"]), "utf-8")
    command = [sys.executable, script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "The page has ended." in done.stdout, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.name)
def test_a_notebook_runs_and_draws(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")  # the suite's backend shows nothing
    cells = nbformat.read(path, as_version=4).cells
    blocks = with_local_ray([cell.source for cell in cells if cell.cell_type == "code"])
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, blocks)))
    resources = {"metadata": {"path": tmp_path}}
    nbclient.NotebookClient(notebook, timeout=600, resources=resources).execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert any("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
