"""The paper's table and figure, from runs that are far too short to learn."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import paper


@pytest.mark.slow
def test_the_table_holds_the_leagues_figures_and_marks_lower_bounds(tmp_path):
    training = {"adalign": {"steps": 1, "num_envs": 8}, "exact_naive": {"updates": 1}}
    with ThreadPoolExecutor(1) as pool:
        table = paper.play(pool, [0, 1], training, {"steps": 0, "episodes": 20})
    paper.write(tmp_path, table, paper.collect(table))
    lines = (tmp_path / "table.md").read_text("utf-8").splitlines()[2:]
    sampled, exact, script, published = (line.strip("| ").split(" | ") for line in lines[:4])
    assert sampled[-1].startswith(f"≥ {table.standings['adalign'].exploiter_gets:.3f} ± ")
    assert exact[-1].startswith(f"{table.standings['exact_naive'].best_response_gets:.3f} ± ")
    assert script[2:] == ["0.349", "", "-0.012", "0.349", "0.356"]
    assert published == ["LOQA", "published", "0.316", "0.285", "-0.052", "0.318"]
    assert r"exact\_naive" in (tmp_path / "table.tex").read_text("utf-8")
    assert table.standings["adalign"].attack == "search"
    pdf = (tmp_path / "scores.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"Type3" not in pdf
