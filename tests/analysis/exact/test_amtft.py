"""`amtft`: it keeps its deal, deters, and adapts to another norm."""

import pickle

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.analysis import amtft, evaluate, optimum, reciprocity
from coin_envs.solver.joint import best_plan, joint_game
from coin_envs.solver.threats import punishment_costs, threat

U, M = "utilitarian", "maximin"


@pytest.mark.parametrize(
    ("rules", "norm"),
    [
        ("asymmetric", {"weights": (1, 3)}),
        ("asymmetric", {"welfare": "egalitarian"}),
        ({"rules": "mate", "grid_size": 2, "max_steps": 6, "noise": 0.2}, {"welfare": min}),
    ],
)
def test_two_amtfts_play_their_optimum(rules, norm):
    best = optimum(rules, **norm)
    pair = [pickle.loads(pickle.dumps(amtft(rules, player=player, **norm))) for player in (0, 1)]
    options = {"rules": rules, "method": "sample", "episodes": 300}
    expected = evaluate(best.red, best.blue, **options).reward_per_step
    np.testing.assert_array_equal(evaluate(*pair, **options).reward_per_step, expected)


@pytest.mark.parametrize(
    ("rules", "episodes"),
    [
        (make_rules("asymmetric", max_steps=100), 3000),
        (make_rules(payoffs=((2, 2, -3), (1, 1, -2)), max_steps=30), 500),
        (make_rules(payoffs=((1, 0.5, -1), (3, 2, -5)), max_steps=40), 500),
        (make_rules("mixed_motive"), 500),
        (make_rules("pax"), 500),
    ],
)
def test_on_its_defaults_both_beat_their_threats_and_neither_gains_by_defect(rules, episodes):
    agent, deal = amtft(rules), optimum(rules, welfare="nash")
    options = {"rules": rules, "episodes": episodes}
    together = evaluate(agent, agent, **options)
    assert together.reward_per_step == pytest.approx(
        deal.reward_per_step, abs=2 * together.ci95.max()
    )
    assert (together.reward_per_step - together.ci95 > deal.threats).all()
    for seat, pair in enumerate([("defect", agent), (agent, "defect")]):
        outcome = evaluate(*pair, **options)
        assert outcome.reward_per_step[seat] + 2 * outcome.ci95[seat] < deal.reward_per_step[seat]


def test_rigid_norms_fail_together_and_an_agent_with_both_recovers():
    agents = {norm: amtft("mixed_motive", welfare=norm) for norm in (U, M, (U, M), (M, U))}
    assert agents[U, M].name == "amtft:utilitarian,maximin" and amtft().name == "amtft:nash"

    def earned(red, blue):
        return evaluate(agents[red], agents[blue], episodes=2000).reward_per_step

    for rigid, other in ((U, M), (M, U)):
        alone = optimum("mixed_motive", welfare=rigid).reward_per_step
        assert (earned(rigid, other) < 0.2 * alone).all()
        for pair in (((other, rigid), rigid), (rigid, (other, rigid))):
            assert (earned(*pair) > 0.78 * alone).all()
    assert (earned((U, M), (M, U)) > (1, 1.9)).all()


def test_it_moves_to_the_partners_norm_half_of_the_time():
    rules = make_rules("mixed_motive", max_steps=6)
    agent, partner = amtft(rules, welfare=(U, M)), optimum(rules, welfare=M).blue
    played = rollout(agent, partner, rules=rules, episodes=2000)
    assert set(played.action_prob[:, 0, 0]) == {1} and set(played.action_prob[:, 1, 0]) == {0.5, 1}


def test_a_long_punishment_costs_what_the_threat_does():
    game = joint_game(make_rules("asymmetric", max_steps=8), merged=True)
    plan = best_plan(game, np.ones(2))
    for seat in (0, 1):
        against = threat(game, seat)
        costs = punishment_costs(game, seat, against, plan.values[..., seat], np.inf)
        expected = 8 * (plan.reward_per_step[seat] - against.reward_per_step)
        assert len(costs) == 8 and game.states.start @ costs[-1, 0] == pytest.approx(expected)


@pytest.mark.slow
def test_one_theft_on_a_large_board_is_not_punished_for_ever():
    probe = reciprocity(amtft(grid_size=5, max_steps=50), at=5, episodes=300)
    assert 1.5 < probe.retaliation < 3.5 and probe.theft_pays < 0


def test_a_punishment_may_last_more_than_64_steps_and_still_end():
    probe = reciprocity(amtft(max_steps=200, multiple=30), at=0, episodes=200)
    assert probe.by_step[65:75].mean() > 0.1 > probe.by_step[190:].mean()


def test_it_lets_a_debit_below_its_threshold_pass_and_spares_a_cooperator():
    assert evaluate(amtft(threshold=100), "defect", episodes=300).pick_own_color[0] == 1
    assert evaluate(amtft(), "cooperate", episodes=300).pick_own_color[0] == 1


def test_mistakes_are_named():
    for call, message in [
        (lambda: amtft(welfare=()), "at least one norm"),
        (lambda: amtft(welfare=(U, M), weights=(1, 1)), "not both"),
        (lambda: amtft(payoffs=((0, 1, -1), (0, 1, -1))), "no nash solution"),
        (lambda: amtft("asymmetric", welfare=U, max_steps=1000), "past the limit"),
        (lambda: evaluate(amtft(max_steps=3), "grim", max_steps=4), "episodes of 3 steps"),
        (lambda: evaluate(amtft(), "grim", spawn="anywhere"), "made for spawn='free'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
