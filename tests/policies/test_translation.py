"""Each of these mistakes would silently score a cooperator far below 0.35."""

import numpy as np
import pytest
import torch

from coin_envs import make_rules, rollout
from coin_envs.analysis import evaluate, league
from coin_envs.policies import TablePolicy, as_policy
from tests.agents import Custom, Network, cooperator

COOPERATION = 0.3486  # under pola and loqa


def with_itself(policy, rules, **options):
    return evaluate(policy, policy, rules=rules, **options).reward_per_step


def test_another_move_order():
    function, game = cooperator("loqa"), make_rules("loqa", moves=["right", "left", "down", "up"])
    assert with_itself(function, game)[0] < 0.15
    assert with_itself(as_policy(function, rules="loqa"), game) == pytest.approx([COOPERATION] * 2)


def test_reds_network_in_blues_seat():
    function = cooperator("pola")
    assert evaluate("cooperate", function, rules="pola").reward_per_step.sum() < 0.3
    table = TablePolicy.from_policy(function, rules="pola")
    for pair in (
        (function, function),
        (as_policy(function, rules="pola"), function),
        (table, table),
    ):
        for call in (evaluate, rollout):
            with pytest.raises(ValueError, match="player="):
                call(*pair, rules="pola")
    with pytest.raises(ValueError, match="player="):
        league([function], rules="pola")
    for policy in (function, table):
        seated = as_policy(policy, player="red")
        assert with_itself(seated, "pola") == pytest.approx([COOPERATION] * 2)


def test_a_module_that_ends_in_softmax():
    module = Network(cooperator("loqa"), torch.nn.Softmax(dim=1))
    with pytest.raises(ValueError, match="output="):
        with_itself(module, "loqa")
    assert with_itself(as_policy(module, output="probs"), "loqa")[0] == pytest.approx(COOPERATION)


def test_a_module_left_in_training_mode():
    module = Network(cooperator("loqa"), torch.nn.Dropout(0.9)).train()
    assert with_itself(module, "loqa", method="exact")[0] == pytest.approx(COOPERATION)
    assert module.training and module.last.training


@pytest.mark.parametrize("method", ["exact", "sample"])
def test_polas_and_loqas_agents_meet_in_one_league(method):
    entries = {
        "pola": as_policy(cooperator("pola"), rules="pola", player="red"),
        "loqa": as_policy(cooperator("loqa"), rules="loqa"),
    }
    game = make_rules("pola", obs_view="egocentric", moves=["stay", "up", "down", "left", "right"])
    table = league(entries, rules=game, method=method, episodes=100)
    rewards = [table[red, blue].reward_per_step for red in entries for blue in entries]
    np.testing.assert_allclose(rewards, COOPERATION, atol=1e-6 if method == "exact" else 0.01)


def test_the_last_action_is_matched_by_name():
    copycat = as_policy(
        Custom(lambda view, memory: (view.last_action[1], memory), None), rules="loqa"
    )
    actions = rollout(copycat, "random", episodes=200).actions
    assert (actions[:, 1:, 0] == actions[:, :-1, 1]).mean() == pytest.approx(0.85, abs=0.03)
    with pytest.raises(ValueError, match="without 'stay'"):
        rollout(copycat, "random", rules=make_rules(moves=["stay", "up", "down", "left", "right"]))


@pytest.mark.parametrize(
    ("made_for", "message"),
    [
        ({"grid_size": 4}, "grid_size=4, not 3"),
        ({"coins": 2}, "coins=2, not 1"),
        ({"edges": "walls"}, "edges='walls', not 'wrap'"),
        ({"pickup": "both"}, "pickup='both', not 'either'"),
        ({"moves": ["up", "stay"]}, "the move 'stay'"),
    ],
)
def test_what_cannot_be_matched_is_refused(made_for, message):
    with pytest.raises(ValueError, match=message):
        evaluate(as_policy("defect", rules=make_rules(**made_for)), "random", rules="default")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: as_policy("tit for tat"), "did you mean 'tit_for_tat'"),
        (lambda: as_policy("model.pkl"), r"\.npz"),
        (lambda: as_policy(3), "got int"),
        (lambda: as_policy(Custom), "make an instance"),
        (lambda: as_policy(len, output="logit"), "did you mean 'logits'"),
        (lambda: as_policy("defect", output="probs"), "output="),
        (lambda: as_policy(as_policy(len, rules="pola"), rules="loqa"), "made for pola"),
        (lambda: rollout(torch.nn.Linear(36, 4), "random"), "rules="),
    ],
)
def test_what_is_no_policy(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
