"""Leagues over seeds: means, cross-play, intervals and the plots that show them."""

import io
from itertools import combinations, permutations
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from coin_envs.analysis import evaluate, league
from coin_envs.analysis.intervals import (
    between_groups_interval,
    cross_play_interval,
    student_quantile,
)
from coin_envs.policies import as_policy

SEEDS = ["tit_for_tat", "random", "defect"]


def reward(red, blue, player=0):
    return evaluate(red, blue).reward_per_step[player]


@pytest.fixture(scope="module")
def table():
    return league({"ours": SEEDS, "pair": ("grim", "cooperate"), "one": "grim"})


def test_students_quantiles():
    printed = {1: 12.7062, 2: 4.3027, 4: 2.7764, 9: 2.2622, 30: 2.0423, 1000: 1.9623}
    assert {df: round(student_quantile(df), 4) for df in printed} == printed


def test_a_group_is_the_mean_of_its_members(table):
    row = table.standings["ours"]
    expected = {
        "self_play": [reward(each, each) for each in SEEDS],
        "vs_defect": [reward(each, "defect") for each in SEEDS],
        "cooperate_gets": [reward(each, "cooperate", 1) for each in SEEDS],
    }
    for name, values in expected.items():
        assert [getattr(member, name) for member in row.members] == values
        assert getattr(row, name) == pytest.approx(np.mean(values))
        assert row.ci95[name] == pytest.approx(4.302653 * np.std(values, ddof=1) / 3**0.5)
    assert row.cross_play == pytest.approx(np.mean([reward(*p) for p in permutations(SEEDS, 2)]))
    assert table.standings["one"].cross_play is None
    assert np.isnan(table.standings["pair"].ci95["cross_play"])

    assert table["ours", "ours"].reward_per_step[0] == pytest.approx(row.self_play)
    against = table["ours", "pair"]
    rewards = [reward(red, blue, 1) for red in SEEDS for blue in ("grim", "cooperate")]
    assert against.reward_per_step[1] == pytest.approx(np.mean(rewards))
    assert against.by_step.rewards[:, 1].mean() == pytest.approx(np.mean(rewards))
    assert "exact" not in str(against)  # it has an interval over the members


def test_intervals_cover_although_pairs_share_members():
    draw, count, covered = np.random.default_rng(0), 6, []
    for _ in range(1500):
        greed, others = draw.normal(size=(2, count))  # it pays me 1, and costs my partner 2
        for blues, interval in ((greed, cross_play_interval), (others, between_groups_interval)):
            rewards = greed[:, None] - 2 * blues
            pairs = ~np.eye(count, dtype=bool) | (blues is others)
            covered.append(abs(rewards[pairs].mean()) <= interval(rewards))
    within, between = np.mean(np.reshape(covered, (-1, 2)), axis=0)
    assert within == pytest.approx(0.95, abs=0.02) and 0.94 < between < 0.99


def test_a_groups_interval_includes_the_sampling_error():
    copies = [as_policy("tit_for_tat", rules="default") for _ in range(3)]
    row = league({"same": copies}, method="sample", episodes=100, seed=5).standings["same"]
    for seed, member in enumerate(row.members, 5):
        alone = evaluate("tit_for_tat", "defect", method="sample", episodes=100, seed=seed)
        assert member.vs_defect == alone.reward_per_step[0]
    assert row.ci95["vs_defect"] > 0


def test_each_part_of_a_member_plays_its_own_seat():
    both = SimpleNamespace(red="cooperate", blue="defect")
    against = SimpleNamespace(red="cooperate", blue="defect", learners=("red",))
    table = league({"both": both, "against": against, "random": "random"})
    assert table.standings["both"].self_play == reward("cooperate", "defect")
    assert table["random", "both"].reward_per_step[0] == reward("random", "defect")
    assert table.standings["against"].self_play == reward("cooperate", "cooperate")


def test_rows_and_latex(table):
    ours, _, one = table.to_rows()
    assert (ours["entry"], ours["members"], one["members"]) == ("ours", 3, 1)
    assert ours["vs_defect_ci95"] == table.standings["ours"].ci95["vs_defect"]
    lines = table.to_latex().splitlines()
    header = r"entry & itself & across seeds & vs defect & cooperate gets & exploiter gets \\"
    assert header in lines and lines[-3].startswith("one & $0.347$ & -- & $-0.029$ & $0.347$ & ")
    cell = rf"${ours['vs_defect']:.2f} \pm {ours['vs_defect_ci95']:.2f}$"
    assert rf"ours (n=3) & {cell} \\" in table.to_latex(columns=["vs_defect"], digits=2)
    with pytest.raises(ValueError, match="did you mean 'self_play'"):
        table.to_latex(columns=["selfplay"])


def test_error_bars_on_the_callers_axes(table):
    figure = Figure()
    ax, row = figure.subplots(), table.standings["ours"]
    assert table.plot(ax=ax) is figure and figure.axes == [ax]
    across, up = (bars.get_segments()[0] for bars in ax.containers[0].lines[2])
    assert across[:, 0] - row.vs_defect == pytest.approx(np.array([-1, 1]) * row.ci95["vs_defect"])
    assert up[:, 1] - row.self_play == pytest.approx(np.array([-1, 1]) * row.ci95["self_play"])


def test_the_scatter_is_anchored_on_the_scripts_and_names_every_point():
    figure = league({f"seed {i}": "grim" for i in range(8)}).plot(kind="scatter")
    figure.savefig(io.BytesIO())
    ax = figure.axes[0]
    assert ax.get_xlim()[0] < reward("cooperate", "defect") and ax.get_ylim()[0] < 0
    boxes = [label.get_window_extent() for label in ax.get_legend().get_texts()]
    assert len(boxes) == 8 + 3 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_two_groups_with_the_same_members_meet_in_all_pairs():
    table = league({"a": SEEDS, "b": SEEDS})
    expected = np.mean([reward(red, blue) for red in SEEDS for blue in SEEDS])
    assert table["a", "b"].reward_per_step[0] == pytest.approx(expected)


def test_another_entry_does_not_change_a_groups_figures():
    a, b = (as_policy("tit_for_tat", rules="default") for _ in range(2))
    leagues = ({"ours": [a, b]}, {"ours": [a, b], "best": [b, "grim"]})
    alone, beside = (league(e, method="sample", episodes=100).standings["ours"] for e in leagues)
    assert alone == beside


def test_the_matrix_holds_both_rewards_over_all_pairs_of_members(table, tmp_path):
    matrix = table.matrix()
    assert matrix.shape == (3, 3, 2) and matrix.names == table.names
    within = [[reward(red, blue, p) for p in (0, 1)] for red in SEEDS for blue in SEEDS]
    assert matrix[0, 0] == pytest.approx(np.mean(within, axis=0))
    assert np.array_equal(matrix[0, 2], table["ours", "one"].reward_per_step)
    assert "under default" in str(matrix) and "{:.3f}, {:.3f}".format(*matrix[0, 2]) in str(matrix)
    assert r"${:.2f},\ {:.2f}$".format(*matrix[0, 2]) in matrix.to_latex()
    assert "array(" in repr(matrix.round(2)) and "array(" in repr(matrix.T)
    matrix.to_csv(tmp_path / "pairs.csv")
    saved = np.loadtxt(tmp_path / "pairs.csv", delimiter=",", skiprows=1, usecols=(2, 3))
    assert np.array_equal(saved, matrix.reshape(9, 2))
    drawn = [tuple(line.get_xydata()[0]) for line in matrix.plot().axes[0].lines]
    assert {tuple(point) for point in saved} <= set(drawn)


def test_a_large_league_is_drawn_small():
    figure = league({f"entry {i}": SEEDS[i % 3] for i in range(100)}).plot()
    assert figure.get_figheight() <= 9 and len(figure.findobj(Text)) < 500
