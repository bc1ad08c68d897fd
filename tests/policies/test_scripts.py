import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.policies import Policy, as_policy
from coin_envs.policies.scripts import SCRIPTS, scripts_for
from tests import reference
from tests.games import assert_same

VERSIONS = [
    make_rules("loqa", max_steps=12),
    make_rules("pax"),
    make_rules(grid_size=4, tie="random"),
    make_rules(grid_size=9, max_steps=40),
    make_rules(grid_size=6, coins=2, moves=["up", "left", "stay"]),
    make_rules(grid_size=2, coins=2, moves=["right", "left"]),
    make_rules(grid_size=30, coins=2, max_steps=5),
    make_rules("mate", max_steps=15, noise=0.2),
    make_rules("mate", grid_size=6, max_steps=15),  # a table of all boards, too large to solve
    make_rules("mixed_motive", grid_size=9, edges="walls"),  # no table at all
]


class Plain(Policy):
    """A script written game by game, from the manual."""

    def __init__(self, name):
        self.name = name

    def initial_memory(self, n):
        return np.zeros(n, bool)

    def act(self, view, memory):
        probs = np.zeros((len(memory), view.rules.num_actions))
        for i in range(len(memory)):
            memory[i] = self.is_angry(memory[i], view.took_own[:, i], view.took_other[:, i])
            name = self.name
            if name.endswith(("tit_for_tat", "grim")):
                name = "pola_" * name.startswith("pola") + ("defect" if memory[i] else "cooperate")
            things = (*view.positions[:, i], *view.coins[:, i])
            board = [tuple(cell) if cell[0] >= 0 else None for cell in things]
            best = (
                range(len(probs[i]))
                if name == "random"
                else reference.best_actions(view.rules, name, board)
            )
            probs[i, best] = 1 / len(best)
        return probs, memory

    def is_angry(self, angry, own, other):
        if self.name == "pola_tit_for_tat":
            return True if other[1] else False if own[0] or other[0] else angry
        if other[1] and not own[1]:
            return True
        return False if own[1] and self.name != "grim" else angry


class ThroughAct(Policy):
    """Hides a script's table."""

    def __init__(self, name):
        script = as_policy(name)
        self.initial_memory, self.script = script.initial_memory, script

    def act(self, view, memory):
        return self.script.act(view, memory)


@pytest.mark.parametrize("rules", VERSIONS)
def test_scripts_equal_their_plain_description(rules):
    for name in scripts_for(rules):
        expected = rollout(Plain(name), Plain("defect"), episodes=20, rules=rules)
        for form in (str, ThroughAct):
            assert_same(rollout(form(name), form("defect"), episodes=20, rules=rules), expected)
        as_blue = (rollout("random", form(name), episodes=20, rules=rules) for form in (str, Plain))
        assert_same(*as_blue)


def test_there_are_eight_and_polas_need_polas_game():
    assert len(SCRIPTS) == 8
    for rules in ("mfos", make_rules(moves=["up", "left"]), "mate"):
        with pytest.raises(ValueError, match="one coin and all four directions"):
            rollout("pola_defect", "random", rules=rules)
