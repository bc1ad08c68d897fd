"""The benchmarks' turns and their report, on made-up timings."""

from benchmarks import turns
from benchmarks.report import plot, table

WHAT = "step, jaxmarl, 4,096 games"


def beside_jaxmarl(scan):
    theirs = {"JaxMARL, vmap": [2e-6] * 3, "JaxMARL, scan": [scan] * 3}
    return turns.row(WHAT, [1e-8] * 3, theirs, least=80)


def test_the_jobs_take_turns(monkeypatch):
    monkeypatch.setattr(turns, "SHORTEST_TURN", 1e-12)
    calls = []
    jobs = {name: turns.Job(lambda name=name: calls.append(name)) for name in "ab"}
    assert [len(each) for each in turns.in_turns(jobs, 3).values()] == [3, 3]
    assert "".join(calls) == "ababab"


def test_the_peer_is_taken_at_its_best():
    met, missed = table([beside_jaxmarl(1e-6), beside_jaxmarl(5e-7)]).splitlines()[2:]
    assert met.endswith("| 10 ns | JaxMARL, scan | 1 µs | 100 | 100 to 100 | 80 | yes |")
    assert missed.endswith("| 50 | 50 to 50 | 80 | **no** |")


def test_a_slow_round_of_the_machine_leaves_the_ratio_alone():
    assert turns.row(WHAT, [1, 5, 2], {"peer": [3, 15, 6]}, None)["ratio"] == [3, 3, 3]


def test_a_time_may_stand_alone():
    row = table([turns.row("read", [2e-3], {}, None)]).splitlines()[2]
    assert row == "| read | 2 ms |  |  |  |  |  |  |"


def test_a_curve_without_rows_says_so():
    beside_fill = turns.row(WHAT, [4e-8], {"fill": [1e-9]}, None)
    ours, jax, peer = plot([beside_jaxmarl(1e-6), beside_fill]).axes[0].lines
    assert (list(ours.get_ydata()), list(peer.get_ydata())) == ([1e8], [1e6])
    assert jax.get_label().endswith("(not run)")
