"""`optimum`, `frontier` and `best_response`: known values, and a plain solver."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from coin_envs import make_rules
from coin_envs.analysis import best_response, evaluate, frontier, optimum
from tests.analysis.exact import plain_solver

NAMES = ("utilitarian", "nash", "kalai_smorodinsky", "egalitarian", "maximin")
KNOWN = {  # the threats, and then the solutions in that order
    "asymmetric": [
        *[(1.8183, 0), (2.6129, -0.2730), (1.9552, 0.0685)],
        *[(1.9547, 0.0687), (1.9096, 0.0913), (0.6362, 0.6362)],
    ],
    "mixed_motive": [(0, 0), (1.0345, 2.7661), *[(1.2087, 2.4175)] * 2, *[(1.3969, 1.6702)] * 2],
    "default": [(0, 0), *[(0.3465, 0.3465)] * 5],
}
ZERO_SUM = make_rules(payoffs=((0, 1, -1), (0, 1, -1)), max_steps=5)


@pytest.mark.parametrize("rules", KNOWN)
def test_the_known_solutions_and_their_policies(rules):
    front = frontier(rules)
    np.testing.assert_allclose(front.threats, KNOWN[rules][0], atol=1e-4)
    for name, known in zip(NAMES, KNOWN[rules][1:], strict=True):
        deal = optimum(rules, welfare=name)
        np.testing.assert_allclose(deal.reward_per_step, known, atol=3e-4)
        np.testing.assert_allclose(front.solutions[name], known, atol=3e-4)
        played = evaluate(deal.red, deal.blue, rules=rules, method="exact")
        np.testing.assert_allclose(played.reward_per_step, deal.reward_per_step, rtol=1e-12)
    np.testing.assert_allclose(optimum(rules).reward_per_step, KNOWN[rules][1], atol=1e-4)


@pytest.mark.parametrize(
    "fields", [{"max_steps": 6}, {"grid_size": 2, "edges": "walls", "noise": 0.2, "tie": "random"}]
)
def test_random_payoffs_against_the_plain_solver(fields):
    game = plain_solver.PlainGame(make_rules(**fields))
    for payoffs in np.random.default_rng(0).uniform((1, 0.5, -4), (3, 2, -2), (3, 2, 3)):
        rules = make_rules(payoffs=payoffs.tolist(), **fields)
        front, points, threats = frontier(rules), game.frontier(payoffs), game.threats(payoffs)
        np.testing.assert_allclose(front.threats, threats, atol=1e-8)
        for name, point in plain_solver.solutions(points, threats).items():
            np.testing.assert_allclose(front.solutions[name], point, atol=0.002, err_msg=name)


def test_a_welfare_function_of_ones_own():
    def own(function):
        return optimum("asymmetric", welfare=function).reward_per_step

    front = frontier("asymmetric")
    np.testing.assert_allclose(own(min), KNOWN["asymmetric"][5], atol=3e-4)
    # The logarithm is NaN for rewards below 0. This is the Nash solution again.
    nash = own(lambda red, blue: np.log(red - front.threats[0]) + np.log(blue))
    np.testing.assert_allclose(nash, KNOWN["asymmetric"][2], atol=3e-4)
    # Of two peaks it finds the higher, which lies between two corners.
    peaks = own(lambda red, blue: max(-abs(red - 2.3), 0.1 - abs(red - 0.1)))
    assert peaks == pytest.approx([0.1, np.interp(0.1, *front.points.T)], abs=3e-4)


def test_a_deal_between_corners_is_the_same_early_and_late():
    deal = optimum("mixed_motive", welfare="nash", max_steps=40)
    blue = evaluate(deal.red, deal.blue, rules=deal.rules).by_step.rewards[:, 1]
    assert blue[4:20].mean() == pytest.approx(blue[20:36].mean(), abs=0.03)


def test_no_player_can_improve_on_the_optimum_of_a_shared_noisy_reward():
    best = optimum("asymmetric", shared_reward=True, noise=0.3, max_steps=6)
    for opponent in (best.blue, best.red):
        assert best_response(opponent).reward_per_step == pytest.approx(best.reward_per_step[0])


def test_the_frontier_is_convex_and_complete():
    rules = make_rules("asymmetric", max_steps=6)
    front = frontier(rules)
    steps = np.diff(front.points, axis=0)
    assert len(steps) > 3 and (steps[:, 0] > 0).all() and (steps[:, 1] < 0).all()
    assert (np.diff(steps[:, 1] / steps[:, 0]) < 1e-9).all()
    for weights in np.random.default_rng(0).dirichlet((1, 1), 20):
        best = optimum(rules, weights=weights).reward_per_step @ weights
        assert (front.points @ weights).max() == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    "rules",
    ["mixed_motive", "asymmetric", {"payoffs": ((1, 1, -1e20), (1, 1, -2)), "max_steps": 4}],
)
def test_the_printed_weights_give_their_corners(rules):
    front = frontier(rules)
    rows = [line.split() for line in str(front).splitlines() if line[:1].isdigit()]
    assert len(rows) > 3
    for corner, _, _, *weights in rows:
        got = optimum(rules, weights=list(map(float, weights))).reward_per_step
        np.testing.assert_allclose(got, front.points[int(corner)], rtol=1e-9)


@pytest.mark.parametrize("huge", [1e12, 1e30])
def test_a_huge_payoff_does_not_hide_the_small_ones(huge):
    rules = make_rules(payoffs=((1, 1, -huge), (1, 1, -huge)))
    plain = best_response("cooperate").reward_per_step  # `cooperate` robs nobody
    assert best_response("cooperate", rules=rules).reward_per_step == pytest.approx(plain)
    np.testing.assert_allclose(optimum(rules).reward_per_step, 0.3465, atol=1e-4)
    assert np.abs(frontier(rules).points - 0.3465).max(axis=1).min() < 1e-4


def test_a_players_unit_of_reward_does_not_move_the_nash_solution():
    scaled = optimum(payoffs=((4e9, 4e9, -2e9), (1e-6, 1e-6, -2e-6)), welfare="nash")
    assert scaled.reward_per_step * (1e-9, 1e6) == pytest.approx(KNOWN["asymmetric"][2], abs=3e-4)


def test_the_table_and_the_plot_name_every_point():
    front = frontier("asymmetric")
    assert front.references["both defect"].round(2).tolist() == [1.94, 0]
    figure = front.plot()
    figure.savefig(io.BytesIO())
    legend = " ".join(text.get_text() for text in figure.legends[0].texts)
    for text in (legend, str(front), front._repr_html_()):
        assert all(word in text for word in (*NAMES, "threats", "1.8183", "1.9547"))
    assert np.ptp(figure.axes[1].get_xlim()) < 0.4  # the close-up
    axes = Figure().subplots()
    assert front.plot(ax=axes).axes == [axes]
    deal = optimum("asymmetric", welfare="nash")
    assert "nash under asymmetric" in str(deal) and "1.8183" in str(deal)
    assert deal.plot().axes[0].lines[2].get_xydata()[0] == pytest.approx(deal.reward_per_step)


@pytest.mark.parametrize("rules", [ZERO_SUM, {"payoffs": ((1, 1, -2), (0, 0, 0)), "max_steps": 3}])
def test_where_no_deal_beats_the_threats_the_answer_says_so(rules):
    front = frontier(rules)
    assert list(front.solutions) == ["utilitarian", "maximin"] and "no deal gives" in str(front)
    front.plot().savefig(io.BytesIO())
    with pytest.raises(ValueError, match="no deal gives both players more than their threats"):
        optimum(rules, welfare="egalitarian")


def test_a_shared_reward_leaves_one_corner():
    front = frontier(shared_reward=True, max_steps=3)
    assert front.points.shape == (1, 2)
    np.testing.assert_allclose(list(front.solutions.values()), front.points.repeat(5, axis=0))


def test_an_opponent_keeps_its_seat_and_its_rules():
    deal = optimum("asymmetric", max_steps=6)
    as_blue, as_red = (best_response(deal, player=player) for player in ("blue", "red"))
    assert as_blue.rules == deal.rules and as_blue.reward_per_step < as_red.reward_per_step
    for opponent, expected in ((deal.red, as_blue), (deal.blue, as_red), (deal, as_red)):
        assert str(best_response(opponent)) == str(expected)
    assert "asymmetric with max_steps=6" in str(as_blue) and as_blue.policy.player == 1
    assert best_response("grim", rules={"rules": "loqa"}, max_steps=3).rules.start == "independent"
    blue_line = as_blue.plot().axes[0].lines[1]
    assert blue_line.get_ydata().mean() == pytest.approx(as_blue.reward_per_step)


def test_mistakes_are_named():
    for call, message in [
        (lambda: optimum(weights=(0, 0)), "above 0"),
        (lambda: optimum(weights=(1, -1)), "at least 0"),
        (lambda: optimum(weights=1), "two numbers"),
        (lambda: optimum(welfare="nash", weights=(1, 1)), "not both"),
        (lambda: optimum(welfare="nahs"), "did you mean 'nash'"),
        (lambda: optimum(welfare=lambda red, blue: (red, blue)), "one number"),
        (lambda: optimum(welfare=lambda red, blue: np.nan), "NaN on the whole frontier"),
        (lambda: frontier(grid_size=6), "too large"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
