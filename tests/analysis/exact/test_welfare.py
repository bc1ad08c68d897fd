"""`optimum`, `frontier` and `amtft`."""

import numpy as np
import pytest

from coin_envs import make_rules
from coin_envs.analysis import amtft, best_response, evaluate, frontier, optimum


@pytest.mark.parametrize(
    ("rules", "largest"), [("default", 0.693), ("asymmetric", 2.339893), ("mixed_motive", 3.800537)]
)
def test_the_known_largest_sums(rules, largest):
    best = optimum(rules)
    assert best.reward_per_step.sum() == pytest.approx(largest, abs=1e-5)
    played = evaluate(best.red, best.blue, rules=rules, method="exact")
    np.testing.assert_allclose(played.reward_per_step, best.reward_per_step)


def test_no_player_can_improve_on_the_optimum_of_a_shared_noisy_reward():
    rules = make_rules("asymmetric", shared_reward=True, noise=0.3, max_steps=6)
    best = optimum(rules)
    for opponent, player in ((best.blue, "red"), (best.red, "blue")):
        response = best_response(opponent, rules=rules, player=player)
        assert response.reward_per_step == pytest.approx(best.reward_per_step[0])


def test_the_frontier_is_convex_and_complete_and_its_weights_give_its_corners():
    rules = make_rules("asymmetric", max_steps=6)
    front = frontier(rules)
    steps = np.diff(front.points, axis=0)
    assert len(steps) > 3 and (steps[:, 0] > 0).all() and (steps[:, 1] < 0).all()
    assert (np.diff(steps[:, 1] / steps[:, 0]) < 1e-9).all()
    for point, weights in zip(front.points, front.weights, strict=True):
        np.testing.assert_allclose(optimum(rules, weights=weights).reward_per_step, point)
    for weights in np.random.default_rng(0).dirichlet((1, 1), 20):
        best = optimum(rules, weights=weights).reward_per_step @ weights
        assert (front.points @ weights).max() == pytest.approx(best, abs=1e-4)


def test_the_asymmetric_game_for_reference():
    front = frontier("asymmetric")
    shown = {name: point.round(2).tolist() for name, point in front.references.items()}
    assert shown == {
        "largest sum": [2.61, -0.27],
        "both cooperate": [1.39, 0.35],
        "both defect": [1.94, 0],
    }
    labels = [line.get_label() for line in front.plot().axes[0].lines]
    assert "both defect (1.94, 0.00)" in labels
    assert "2.613" in str(front) and "2.613" in front._repr_html_()


def test_a_shared_reward_leaves_one_corner():
    assert frontier(shared_reward=True, max_steps=3).points.shape == (1, 2)


@pytest.mark.parametrize(
    ("rules", "weights"),
    [("default", (1, 1)), ("asymmetric", (1, 1)), ("asymmetric", (1, 3)), ("mixed_motive", (2, 1))],
)
def test_two_amtfts_earn_the_optimum(rules, weights):
    best = optimum(rules, weights=weights)
    pair = [amtft(rules, player=player, weights=weights) for player in ("red", "blue")]
    options = {"rules": rules, "method": "sample", "episodes": 300}
    expected = evaluate(best.red, best.blue, **options).reward_per_step
    np.testing.assert_array_equal(evaluate(*pair, **options).reward_per_step, expected)


@pytest.mark.parametrize(
    ("rules", "player"), [("default", 0), ("default", 1), ("pax", 0), ("asymmetric", 1)]
)
def test_defecting_against_amtft_earns_less_than_cooperating(rules, player):
    pair = [amtft(rules), "defect"][:: -1 if player else 1]
    outcome, other = evaluate(*pair, rules=rules, episodes=10_000), 1 - player
    cooperating = optimum(rules).reward_per_step[other]
    assert outcome.reward_per_step[other] + 3 * outcome.ci95[other] < cooperating


def test_amtft_lets_a_debit_below_its_threshold_pass_and_spares_a_cooperator():
    assert evaluate(amtft(threshold=100), "defect", episodes=300).pick_own_color[0] == 1
    assert evaluate(amtft(), "cooperate", episodes=300).pick_own_color[0] == 1


def test_mistakes_are_named():
    for call, message in [
        (lambda: optimum(weights=(0, 0)), "above 0"),
        (lambda: optimum(weights=(1, -1)), "at least 0"),
        (lambda: amtft(weights=1), "two numbers"),
        (lambda: frontier(grid_size=6), "too large"),
        (lambda: evaluate(amtft(max_steps=3), "grim", episodes=5), "episodes of 3 steps"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
