"""Scripts, networks, leagues and probes with more players, and in the coin room."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from coin_envs import make_rules, rollout
from coin_envs.analysis import best_response, evaluate, league, reciprocity, schelling
from coin_envs.learn import exploit
from coin_envs.policies import Policy, TablePolicy, as_policy
from tests.agents import Recurrent

KNOWN = {  # all cooperate, all defect, one defector, and one defector among tit_for_tats
    "loqa3": (0.2315, 0.2076, 0.6435, 0.132),
    "mate4": (0.067, -0.108, 0.281, 0.121),
    "reciprocators": (0.594, 0.000, 0.797, 0.359),
}
SMALL_ROOM = make_rules("meltingpot", max_steps=60, growth=0.005)


@pytest.mark.parametrize("rules", KNOWN)
def test_known_values_of_more_players(rules):
    pairs = ("cooperate",), ("defect",), ("defect", "cooperate"), ("defect", "tit_for_tat")
    for pair, known in zip(pairs, KNOWN[rules], strict=True):
        outcome = evaluate(*pair, rules=rules, tolerance=0.004)
        assert outcome.reward_per_step[0] == pytest.approx(known, abs=0.003 + outcome.ci95[0])


def test_one_opponent_meets_copies_of_an_entry():
    table = league(["cooperate", "defect"], rules="loqa3", episodes=50)
    rewards = table.matrix()
    assert rewards.shape == (2, 2, 3) and "Blue fills all further seats" in str(table)
    assert table.standings["cooperate"].exploiter_gets == rewards[1, 0, 0]
    assert table.standings["defect"].cooperate_gets == rewards[0, 1, 0]


def test_a_run_plays_each_of_three_seats_with_its_own_policy(tmp_path):
    seats = "cooperate", "defect", "random"
    run = SimpleNamespace(red=seats[0], blue=seats[1], seats=seats)
    options = {"rules": "loqa3", "episodes": 20}
    expected = evaluate(*seats, **options).reward_per_step
    assert evaluate(run, **options).reward_per_step == pytest.approx(expected)
    assert league({"run": run}, **options).matrix()[0, 0] == pytest.approx(expected)
    for seat in ("red", "green"):
        (tmp_path / f"{seat}.onnx").touch()
    with pytest.raises(ValueError, match=r"no blue\.npz"):
        as_policy(tmp_path)


@pytest.mark.parametrize("rules", [make_rules("loqa3"), SMALL_ROOM])
def test_sampling_averages_what_rollout_plays(rules):
    policies = ["tit_for_tat", "defect", "random"][: rules.players]
    played = rollout(*policies, rules=rules, episodes=50)
    outcome, means = evaluate(*policies, rules=rules, episodes=50), played.rewards.mean(axis=1)
    assert outcome.reward_per_step == pytest.approx(means.mean(axis=0), abs=1e-6)
    assert outcome.ci95 == pytest.approx(1.959964 * means.std(axis=0, ddof=1) / 50**0.5, rel=1e-4)
    assert outcome.by_step.took_own == pytest.approx(played.took_own.mean(axis=0))


@pytest.mark.parametrize("rules", ["loqa", "loqa3"])
def test_a_league_plays_each_pair_as_evaluate_does(rules):
    """It plays them side by side, and asks a policy once for all its games."""
    entries = {"a": "tit_for_tat", "b": "random", "c": "defect"}
    entries |= {"gru": Recurrent()} if rules == "loqa" else {}
    options = {"rules": rules, "max_steps": 8, "method": "sample", "tolerance": 0.025}
    table = league(entries, **options)
    for red in entries:
        for blue in entries:
            alone = evaluate(entries[red], entries[blue], **options)
            assert table[red, blue].reward_per_step == pytest.approx(alone.reward_per_step)


@pytest.mark.parametrize("rules", [make_rules("loqa3", obs_view="shared"), make_rules("socialjax")])
def test_a_policy_sees_every_seat_as_its_own(rules):
    class Compares(Policy):
        def act(self, view, memory):
            planes = view.obs.reshape(len(view.obs), -1)
            seen.append((view.player, planes, view.positions[0]))
            return as_policy("defect").act(view, None)

    seen, rules = [], make_rules(rules, max_steps=3)
    rollout("defect", as_policy(Compares(), player="red"), rules=rules, episodes=5)
    for player, planes, (rows, columns) in ((a, b, c.T) for a, b, c in seen if len(b) == 5):
        if rules.players == 3:  # red's plane shows the viewer
            assert player == 0 and planes[np.arange(5), rows * 3 + columns].all()
        else:  # plane 5 is red, and the viewer stands in the window's middle column
            assert player == 0 and planes.reshape(5, 11, 11, 14)[:, [1, 9], 5, 5].any(axis=1).all()
    assert len(seen) >= 3


def test_the_schelling_diagram():
    diagram = schelling("reciprocators", episodes=1500)
    known, got = KNOWN["reciprocators"][:3], (diagram.cooperator[2], *diagram.defector[[0, 2]])
    assert got == pytest.approx(known, abs=0.01) and "under reciprocators" in str(diagram)
    two = schelling("asymmetric")
    alone = evaluate("cooperate", "defect", rules="asymmetric").reward_per_step[0]
    alone += evaluate("defect", "cooperate", rules="asymmetric").reward_per_step[1]
    assert two.exact and two.cooperator[0] == pytest.approx(alone / 2)
    assert np.array_equal(two.plot().axes[0].lines[0].get_ydata(), two.cooperator)


def test_a_room_is_probed_and_exploited():
    probe = reciprocity("tit_for_tat", rules=SMALL_ROOM, episodes=100)
    assert 0.5 < probe.retaliation < 1.2 and probe.theft_pays < 0
    found = exploit("cooperate", rules=SMALL_ROOM, max_steps=12, steps=0, episodes=400)
    assert not found.exact and found.gain > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate("grim", rules="mate4", method="exact"), "needs two players"),
        (lambda: evaluate("grim", rules="socialjax", method="exact"), "coin room"),
        (lambda: best_response("grim", rules="loqa3"), "needs two players"),
        (lambda: TablePolicy.from_policy("grim", rules="meltingpot"), "coin room"),
        (lambda: reciprocity("grim", rules="loqa3"), "reciprocity needs two players"),
        (lambda: exploit("grim", rules="loqa3"), "exploit needs two players"),
        (lambda: rollout("grim", "grim", "grim"), "2 seats, got 3 policies"),
        (lambda: rollout(as_policy("grim", rules="loqa"), rules="loqa3"), "players=2, not 3"),
        (
            lambda: rollout(as_policy("grim", rules="loqa"), rules="meltingpot"),
            "loqa, another game",
        ),
        (lambda: rollout(torch.nn.Linear(36, 4), rules="meltingpot"), "failed on observations"),
        (lambda: rollout("grim", rules="lola", grid_size=64), "default of 1,000 episodes"),
    ],
)
def test_what_cannot_work_says_why(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_command_line_fills_the_seats(cli):
    printed = json.loads(cli("play defect tft cooperate --rules mate4 --episodes 20 --json"))
    expected = evaluate("defect", "tft", "cooperate", rules="mate4", episodes=20)
    assert printed["yellow"] == "cooperate"
    assert printed["reward_per_step"] == expected.reward_per_step.tolist()
    assert "B blue: defect" in cli("play tft defect --rules socialjax --set max_steps=2 --watch")
