import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings

from coin_envs import make_rules, rollout
from coin_envs.analysis import best_response, evaluate
from coin_envs.analysis.sampling import Lineup, sample
from coin_envs.core.boards import board_count, boards_at, possible_indices
from coin_envs.core.transition import ABSENT
from coin_envs.policies import as_policy
from coin_envs.policies.loading import seat_policies
from coin_envs.solver.dynamics import dynamics
from tests import reference
from tests.agents import Custom, Recurrent, cooperator, counting
from tests.games import TWO_PLAYER_PRESETS, any_rules, assert_same

KNOWN = [  # by exact enumeration in a separate implementation
    ("default", "cooperate", "cooperate", 0.346500, 0.346500),
    ("default", "cooperate", "defect", -0.265136, 0.633683),
    ("default", "defect", "defect", 0, 0),
    ("default", "tit_for_tat", "defect", -0.030632, 0.078767),
    ("default", "grim", "defect", -0.028632, 0.073629),
    ("default", "defect", "random", 0.527679, -0.527679),
    ("asymmetric", "defect", "defect", 1.940477, 0),
    ("pola", "pola_cooperate", "pola_cooperate", 0.332242, 0.332242),
    ("pola", "pola_cooperate", "pola_defect", -0.259509, 0.621775),
    ("pola", "pola_tit_for_tat", "pola_defect", -0.012798, 0.032593),
    ("loqa", "cooperate", "cooperate", 0.348600, 0.348600),
    ("loqa", "cooperate", "defect", -0.265995, 0.636887),
    ("mfos", "cooperate", "defect", -0.150261, 0.676680),
]


@pytest.mark.parametrize(("rules", "red", "blue", "red_gets", "blue_gets"), KNOWN)
def test_known_values(rules, red, blue, red_gets, blue_gets):
    outcome = evaluate(red, blue, rules=rules)
    assert outcome.exact and not outcome.ci95.any()
    assert outcome.reward_per_step == pytest.approx([red_gets, blue_gets], abs=1e-5)


@settings(max_examples=12)
@given(any_rules)
def test_the_solvers_probabilities_are_the_references(rules):
    rules = make_rules(rules, grid_size=min(rules.grid_size, 4 if rules.coins == 1 else 3))
    game, cells = dynamics(rules), np.array(boards_at(rules, np.arange(board_count(rules)))).T
    boards = [
        tuple(None if c == ABSENT else divmod(c, rules.grid_size) for c in b)
        for b in cells.tolist()
    ]
    assert {boards[i] for i in possible_indices(rules)} == set(reference.all_boards(rules))
    draw = np.random.default_rng(0)
    for index in draw.choice(possible_indices(rules), 60):
        actions = draw.integers(rules.num_actions, size=2)
        moved, chances = game.moved[index, *actions], Counter()
        for k in range(game.first[moved], game.first[moved + 1]):
            bits = [bool(game.code[k] >> i & 1) for i in range(4)]
            chances[boards[game.target[k]], tuple(bits[0::2]), tuple(bits[1::2])] += game.chance[k]
        assert chances == pytest.approx(reference.outcomes(rules, boards[index], actions))


@pytest.mark.parametrize(
    ("red", "rules"),
    [
        *(("tit_for_tat", name) for name in TWO_PLAYER_PRESETS),
        ("grim", make_rules(grid_size=5, tie="random", shared_reward=True)),
        (Custom(counting, 3), make_rules("asymmetric", tie="blue")),
    ],
)
def test_exact_and_sampled_agree(red, rules):
    for pair in ((red, "defect"), ("random", red)):
        exact, sampled = (
            evaluate(*pair, rules=rules, method=method, episodes=20_000, discount=0.8)
            for method in ("exact", "sample")
        )
        assert (abs(exact.reward_per_step - sampled.reward_per_step) < 2.2 * sampled.ci95).all()
        assert exact.discounted_return == pytest.approx(sampled.discounted_return, abs=0.08)
        assert exact.by_step.took_other == pytest.approx(sampled.by_step.took_other, abs=0.02)
        assert exact.by_step.rewards.mean(axis=0) == pytest.approx(exact.reward_per_step)
        assert exact.pick_speed == pytest.approx(sampled.pick_speed, abs=0.004)
        assert exact.pick_own_color == pytest.approx(sampled.pick_own_color, abs=0.015)


@pytest.mark.parametrize("red", ["tit_for_tat", Custom(counting, 3)])
def test_sampling_averages_what_rollout_plays(red):
    options = {"episodes": 14_001, "rules": "asymmetric", "seed": 3}
    played = rollout(red, "defect", **options)
    outcome = evaluate(red, "defect", method="sample", discount=0.9, **options)
    rewards = played.rewards.astype(float)
    means, taken = rewards.mean(axis=1), played.took_own | played.took_other
    assert (outcome.exact, outcome.episodes) == (False, 14_001)
    assert outcome.reward_per_step == pytest.approx(means.mean(axis=0))
    assert outcome.ci95 == pytest.approx(1.959964 * means.std(axis=0, ddof=1) / 14_001**0.5)
    assert outcome.discounted_return == pytest.approx(0.9 ** np.arange(20) @ rewards.mean(axis=0))
    for name, steps in vars(outcome.by_step).items():
        assert steps == pytest.approx(getattr(played, name).astype(float).mean(axis=0))
    assert outcome.pick_speed == pytest.approx(taken.mean(axis=(0, 1)))
    assert outcome.pick_own_color == pytest.approx(played.took_own.sum((0, 1)) / taken.sum((0, 1)))


def test_intervals_cover_the_exact_value_95_times_in_100():
    exact = evaluate("tit_for_tat", "defect").reward_per_step
    outcomes = [
        evaluate("tit_for_tat", "defect", method="sample", episodes=300, seed=seed)
        for seed in range(1000)
    ]
    covered = np.mean([abs(each.reward_per_step - exact) <= each.ci95 for each in outcomes], axis=0)
    assert covered == pytest.approx([0.95, 0.95], abs=0.02)


@pytest.mark.parametrize(
    ("red", "blue", "noise", "tolerance"),
    [("tit_for_tat", "defect", 0, 0.005), ("grim", "grim", 0.01, 0.01)],  # feuds are rare
)
def test_intervals_that_stop_at_a_tolerance_still_cover(red, blue, noise, tolerance):
    exact = evaluate(red, blue, noise=noise).reward_per_step
    options = {"method": "sample", "noise": noise, "tolerance": tolerance}
    outcomes = [evaluate(red, blue, seed=seed, **options) for seed in range(600)]
    assert all((each.ci95 <= tolerance).all() for each in outcomes)
    covered = np.mean([abs(each.reward_per_step - exact) <= each.ci95 for each in outcomes], axis=0)
    assert covered == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_tolerance_samples_little_more_than_it_needs():
    options = {"red": "defect", "blue": "random", "method": "sample"}
    outcome = evaluate(**options, tolerance=0.004)
    assert 0.0035 < outcome.ci95.max() <= 0.004
    assert_same(outcome, evaluate(**options, episodes=outcome.episodes))
    assert evaluate(**options, tolerance=1e-300, episodes=700).episodes == 700


def test_a_tolerance_is_reached_or_refused():
    options = {"red": "defect", "blue": "random", "method": "sample"}
    outcome = evaluate(**options, tolerance=0.0005)
    assert outcome.ci95.max() <= 0.0005 and outcome.episodes > 100_000
    for tolerance in (1e-5, 1e-300):
        with pytest.raises(ValueError, match="past the limit"):
            evaluate(**options, tolerance=tolerance)


def test_a_very_long_episode_has_no_figures_by_step():
    options = {"method": "sample", "episodes": 2, "discount": 0.5}
    short = evaluate("grim", "defect", max_steps=100, **options)
    tracemalloc.start()
    long = evaluate("grim", "defect", max_steps=10**6, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert long.by_step is None and peak < 4 * 10**6
    assert long.discounted_return == pytest.approx(short.discounted_return)


def test_one_episode_and_no_picks():
    rules = make_rules(grid_size=64, max_steps=1)
    outcome = evaluate("random", "random", rules=rules, episodes=1)
    assert np.isnan([outcome.ci95, outcome.pick_own_color]).all()


@pytest.mark.parametrize("red", ["defect", lambda obs: np.full((len(obs), 4), 0.25)])
def test_memory_does_not_grow_with_the_episodes(red):
    peaks, rules = [], make_rules(max_steps=5)
    for episodes in (1, 200_000, 1_000_000):
        tracemalloc.start()
        evaluate(red, "random", rules=rules, method="sample", episodes=episodes)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def noisy(obs):
    return np.random.default_rng(len(obs)).dirichlet(np.ones(4), len(obs))


@pytest.mark.parametrize(
    ("policy", "rules", "reason"),
    [
        (Recurrent(), {}, "memory is not finite"),
        (lambda obs: np.zeros(len(obs), int), {}, "gives actions"),
        (noisy, {}, "not pure"),
        (Custom(lambda v, m: (v.last_action[1], m)), {}, r"reads view\.last_action"),
        (Custom(lambda v, m: (v.rewards[0].astype(int), m)), {}, r"reads view\.rewards"),
        (Custom(lambda v, m: (m, v.positions[0, :, 0] % 2)), {}, "depends on the board"),
        (Custom(lambda v, m: (m, v.t // 15)), {}, "depends on the time"),
        (Custom(lambda v, m: (m, m + 1)), {}, "not an integer below"),
        (Custom(lambda v, m: (m + v.took_own[1], m)), {}, "acts on the last picks"),
        (Custom(lambda v, m: (m, v.took_own[0] * 1)), {}, "old memory"),
        (Custom(counting, 10**6), {}, "too much to solve"),
        ("defect", {"grid_size": 6}, "too large"),
        ("defect", {"grid_size": 4, "coins": 2}, "too large"),
    ],
)
def test_what_cannot_be_solved_says_why_or_is_sampled(policy, rules, reason):
    rules = make_rules(**rules)
    with pytest.raises(ValueError, match=reason):
        evaluate("random", policy, rules=rules, method="exact")
    assert not evaluate("random", policy, rules=rules, episodes=5).exact


def test_auto_samples_past_its_budget():
    assert not evaluate("grim", "grim", rules=make_rules(max_steps=20_000), episodes=2).exact


@pytest.mark.parametrize(
    "options",
    [
        {"method": "exakt"},
        {"episodes": 0},
        {"seed": -1},
        {"discount": 1.5},
        {"discount": np.nan},
        {"tolerance": 0},
        {"max_stepz": 3},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        evaluate("random", "random", **options)


@pytest.mark.parametrize("player", ["red", "blue"])
@pytest.mark.parametrize(
    ("opponent", "earns"),
    [
        ("cooperate", 0.643308),
        ("tit_for_tat", 0.364357),
        ("random", 0.527679),
        (cooperator("default"), 0.643308),
    ],
)
def test_known_best_responses(opponent, earns, player):
    assert best_response(opponent, player=player).reward_per_step == pytest.approx(earns, abs=1e-5)


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(
    ("opponent", "rules"),
    [
        ("tit_for_tat", make_rules("asymmetric", tie="red")),
        ("grim", "pax"),
        (Custom(counting, 3), "marltoolbox"),
        (as_policy("pola_tit_for_tat", rules="pola"), "loqa"),
    ],
)
def test_a_best_response_earns_its_value_and_no_script_earns_more(opponent, rules, seat):
    best = best_response(opponent, rules=rules, player=seat)
    order = -1 if seat else 1

    def play(policy, **options):
        return evaluate(*(policy, opponent)[::order], rules=rules, **options)

    stated = np.array([best.reward_per_step, best.opponent_reward_per_step])[::order]
    assert play(best.policy).reward_per_step == pytest.approx(stated)
    sampled = play(best.policy, method="sample")
    assert (abs(sampled.reward_per_step - stated) < 2.2 * sampled.ci95).all()
    for script in ("defect", "cooperate", "tit_for_tat"):
        assert play(script).reward_per_step[seat] < best.reward_per_step


def test_a_best_response_needs_a_solvable_opponent_and_a_table_that_fits():
    with pytest.raises(ValueError, match="not finite"):
        best_response(Recurrent())
    with pytest.raises(ValueError, match="past the limit"):
        best_response("defect", rules=make_rules(max_steps=10**8))


@pytest.mark.parametrize(("red", "reports"), [("tft", 1), (lambda obs: obs[:, 0, 0, 0], 20)])
def test_the_progress_bar_hears_of_every_episode_while_a_batch_is_played(red, reports):
    rules, policies = seat_policies([red, "defect"], "default")
    told, options = [], {"episodes": 70, "discount": 1.0, "tolerance": None}
    sample([Lineup(policies, 0)], rules, None, told.append, **options)
    assert sum(told) == 70 and len(told) == reports
