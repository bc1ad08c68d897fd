"""The benchmarks' turns and their report, on a made-up clock and made-up timings."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.report import missed_targets, plot, table
from benchmarks.turns import summarize

WHAT = "step, jaxmarl, 4,096 games"

# Only the jobs move this clock. Ours does 8 units in 1/64 s, and the peer 2 units in 1/16 s.
MADE_UP = """
from benchmarks.turns import Job

calls = []

def clock():
    return calls.count("o") / 64 + calls.count("P") / 16

def test_it(compare):
    compare("it", Job(lambda: calls.append("o"), 8), {"peer": Job(lambda: calls.append("P"), 2)},
            least=20, rounds=3)
    assert "ooooPooooPooooP" in "".join(calls)
"""


def row(ours, theirs, target=None):
    return {"what": WHAT, **summarize(ours, theirs), "target": target}


def beside_jaxmarl(scan):
    return row([1e-8] * 3, {"JaxMARL, vmap": [2e-6] * 3, "JaxMARL, scan": [scan] * 3}, 80)


def cells(row):
    return [cell.strip() for cell in table([row]).splitlines()[2].split("|")[2:-1]]


@pytest.mark.slow
def test_the_sides_alternate_and_the_json_has_their_ratio(tmp_path):
    (tmp_path / "made_up.py").write_text(MADE_UP)
    options = "-p pytest_benchmark.plugin -p benchmarks.conftest --benchmark-timer made_up.clock"
    env = {name: value for name, value in os.environ.items() if "XDIST" not in name}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "made_up.py", *options.split(), "--benchmark-json=out"],
        cwd=tmp_path,
        env=env
        | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Below its target of 20: it" in done.stdout, done
    (result,) = json.loads((tmp_path / "out").read_text())["benchmarks"]
    assert result["stats"]["data"] == [1 / 64] * 3
    assert [result["extra_info"][key] for key in ("rate", "peer_rate", "ratio")] == [512, 32, 16]


def test_the_peer_is_taken_at_its_best():
    met, missed = beside_jaxmarl(1e-6), beside_jaxmarl(5e-7)
    assert cells(met) == ["10 ns", "100 M", "JaxMARL, scan", "1 µs", "100", "100 to 100"]
    assert not missed_targets([met])
    assert missed_targets([missed]) == [f"Below its target of 80: {WHAT}, beside JaxMARL, scan."]


def test_a_slow_round_of_the_machine_leaves_the_ratio_alone():
    assert summarize([1, 5, 2], {"peer": [3, 15, 6]})["ratio_quartiles"] == [3, 3]


def test_a_time_may_stand_alone():
    assert cells(row([2.0], {})) == ["2 s", "0.5", "", "", "", ""]


def test_a_curve_without_rows_says_so():
    ours, jax, peer = plot([beside_jaxmarl(1e-6), row([4e-8], {"fill": [1e-9]})]).axes[0].lines
    assert (list(ours.get_ydata()), list(peer.get_ydata())) == ([1e8], [1e6])
    assert jax.get_label().endswith("(not run)")
