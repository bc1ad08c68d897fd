"""The exact learners, through `train`."""

import subprocess
import sys

import numpy as np
import pytest

from coin_envs import make_rules
from coin_envs.analysis import MarkovGame, best_response, evaluate
from coin_envs.learn import train
from coin_envs.learn.exact.updates import lola, naive
from coin_envs.learn.settings import LolaSettings
from coin_envs.policies import save_policy
from coin_envs.solver.product import product


def learn(algorithm, rules="loqa", **options):
    return train(rules, algorithm=f"exact_{algorithm}", progress=False, **options)


def figures(policy, rules, player=0):
    """With `defect`, what `cooperate` gets, and what a best responder gets."""

    def against(other):
        return evaluate(*[policy, other][:: -1 if player else 1], rules=rules).reward_per_step

    best = best_response(policy, rules=rules, player=1 - player)
    return against("defect")[player], against("cooperate")[1 - player], best.reward_per_step


def test_adalign_learns_to_reciprocate(tmp_path):
    result = learn("adalign")
    save_policy(result.red, tmp_path / "red.npz")
    saved = tmp_path / "red.npz"
    vs_defect, cooperate_gets, best = figures(saved, "loqa")
    assert evaluate(saved, saved, rules="loqa").reward_per_step.min() >= 0.34
    assert vs_defect >= -0.02 and cooperate_gets >= 0.34 and best <= 0.36
    assert len(result.plot().axes) == 4


def test_naive_learners_end_in_mutual_defection():
    last = learn("naive", "default", updates=40).history[-1]
    assert abs(last["red_reward_per_step"]) < 0.01 and last["red_pick_speed"] > 0.6


def test_lola_is_naive_without_the_look_ahead_and_cooperates_more_with_it():
    rules, options = make_rules(max_steps=10), {"updates": 12}
    plain = learn("naive", rules, **options).history[-1]
    assert learn("lola", rules, opponent_lr=0, **options).history[-1] == pytest.approx(plain)
    shaping = learn("lola", rules, **options).history[-1]
    assert shaping["red_reward_per_step"] > plain["red_reward_per_step"] + 0.05


def test_lolas_gains_are_the_gradient_through_the_partners_step():
    torch = pytest.importorskip("torch")
    rules = make_rules("asymmetric", grid_size=2, max_steps=4, noise=0.1)
    game, rng = MarkovGame(rules), np.random.default_rng(0)
    first, second = (torch.tensor(rng.normal(size=game.shape), requires_grad=True) for _ in "rb")
    mine, partner = first.softmax(-1), second.softmax(-1)
    (step,) = torch.autograd.grad(game.returns(mine, partner)[1], second, create_graph=True)
    (expected,) = torch.autograd.grad(game.returns(mine, (second + 9 * step).softmax(-1))[0], first)

    no_memory, probs = (
        np.zeros((1, 16), int),
        [each[0].detach().numpy() for each in (mine, partner)],
    )
    given = product(rules, (no_memory, no_memory)), 4, LolaSettings(discount=1, opponent_lr=9)
    got, plain = (probs[0] * update(*given, *probs, None)[1] for update in (lola, naive))
    np.testing.assert_allclose(got, expected[0], atol=1e-5)
    assert np.abs(plain - got).max() > 1e-3


def test_a_learner_nears_the_best_response_to_any_opponent_that_can_be_solved():
    rules, rng = make_rules(max_steps=5), np.random.default_rng(0)
    game = MarkovGame(rules)
    by_cell = game.policy(np.eye(4)[rng.integers(4, size=game.shape[:2])])  # no shift symmetry
    by_time = best_response("grim", rules=rules, player="blue").policy
    for opponent, memory in (("tit_for_tat", "each"), (by_cell, "none"), (by_time, "each")):
        result = learn("naive", rules, opponent=opponent, memory=memory, updates=20, lr=4)
        earned = evaluate(result.red, opponent, rules=rules).reward_per_step[0]
        assert result.history[-1]["red_reward_per_step"] == pytest.approx(earned)
        assert earned > best_response(opponent, rules=rules).reward_per_step - 0.04


def test_two_exact_learners_keep_their_own_settings():
    rules, options = make_rules(max_steps=5), {"updates": 3, "progress": False}
    blue = {"lr": 0, "memory": "none"}
    pair = train(rules, algorithm=("exact_lola", "exact_naive"), blue_settings=blue, **options)
    first, last = pair.history[0], pair.history[-1]
    assert last["blue_vs_defect"] == pytest.approx(first["blue_vs_defect"])
    assert last["red_reward_per_step"] > first["red_reward_per_step"] + 0.05
    assert (pair.red.memory_states, pair.blue.memory_states) == (8, 1)


def test_the_shapers_partner_is_exact_naive_and_the_shaper_gains_on_it():
    pytest.importorskip("torch")
    rules = make_rules("asymmetric", max_steps=8, noise=0.1)
    result = learn("shaper", rules, updates=8, opponent_updates=5, opponent_lr=3)
    first, last = result.history[0], result.history[-1]
    assert last["red_trial_reward"] > first["red_trial_reward"] + 0.05

    # The same learner through `train`, in red's seat and so with the payoffs swapped.
    mirrored = make_rules(rules, payoffs=rules.payoffs[::-1])
    options = {"opponent": result.red, "memory": "none", "updates": 5, "lr": 3}
    curve = [row["blue_reward_per_step"] for row in learn("naive", mirrored, **options).history]
    assert last["red_trial_reward"] == pytest.approx(np.mean(curve[:-1]), abs=0.01)
    assert last["red_reward_per_step"] == pytest.approx(curve[-1], abs=0.01)
    with pytest.raises(ValueError, match="limit is 3 GiB"):
        learn("shaper", "mate", grid_size=4)


def test_the_finish_has_no_past_partner_and_four_times_the_step():
    options = {"rules": make_rules(max_steps=5), "updates": 8}
    plain = learn("naive", lr=4, exploring_starts=0.3, **options).history[-1]
    assert learn("adalign", beta=0, finish=1, **options).history[-1] == pytest.approx(plain)
    with_past = learn("adalign", beta=0, finish=0, lr=4, **options).history[-1]
    assert with_past != pytest.approx(plain, abs=1e-3)


@pytest.mark.slow
def test_adalign_does_not_rob_cooperate_between_walls():
    last = learn("adalign", "mate").history[-1]
    fair = evaluate("cooperate", "cooperate", rules="mate").reward_per_step[1]
    assert min(last["red_cooperate_gets"], last["red_reward_per_step"]) >= fair
    assert last["red_best_response_gets"] < 1.1 * fair


@pytest.mark.parametrize("rules", ["asymmetric", "pax", "lola", "mate", "mixed_motive"])
def test_the_history_holds_the_exact_figures_of_each_seat(rules):
    rules = make_rules(rules, max_steps=4, grid_size=2, noise=0.1)
    result = learn("adalign", rules, updates=3, memory="last")
    last, outcome = result.history[-1], evaluate(result.red, result.blue, rules=rules)
    assert [row["updates"] for row in result.history] == [0, 1, 2, 3]
    for player, name in enumerate(("red", "blue")):
        expected = [outcome.reward_per_step[player], *figures(getattr(result, name), rules, player)]
        keys = ("reward_per_step", "vs_defect", "cooperate_gets", "best_response_gets")
        assert [last[f"{name}_{key}"] for key in keys] == pytest.approx(expected)


def test_scaling_the_payoffs_changes_nothing_that_is_learned():
    scaled = make_rules(payoffs=100 * np.array(make_rules().payoffs))
    speeds = [
        learn("adalign", r, updates=3).history[-1]["red_pick_speed"] for r in (scaled, "default")
    ]
    assert speeds[0] == pytest.approx(speeds[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 100}, "setting updates"),
        ({"opponent": lambda obs: np.zeros(len(obs), int)}, "cannot be solved"),
        ({"reward": abs}, "payoffs"),
        ({"device": "cuda"}, "CPU"),
        ({"finish": 40}, "finish"),
        ({"exploring_starts": -0.1}, "exploring_starts"),
        ({"beta": 1}, "beta is a setting of"),
        ({"rules": make_rules(grid_size=6)}, "too large"),
        ({"rules": make_rules(max_steps=10**5)}, "50,000,000"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        learn("naive", **options)


def test_only_the_shaper_needs_torch():
    code = """
import sys; sys.modules["torch"] = None
from coin_envs.learn import train
for name in ("naive", "adalign", "lola", "shaper"):
    print(train(algorithm=f"exact_{name}", updates=1).algorithm)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["exact_naive", "exact_adalign", "exact_lola"]
    assert "coin-envs[torch]" in done.stderr
