from pathlib import Path

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.policies import TablePolicy, as_policy, save_policy
from tests.agents import Custom, cooperator, counting
from tests.games import assert_same


@pytest.mark.parametrize("policy", ["random", "grim", cooperator("default"), Custom(counting, 3)])
def test_a_table_plays_as_its_policy_in_both_seats(policy, tmp_path):
    expected = rollout(policy, policy, episodes=40)
    save_policy(policy, tmp_path / "policy.npz", rules="default")
    table = TablePolicy.from_policy(policy, rules="default")

    class ThroughAct:
        act, initial_memory, memory_states = table.act, table.initial_memory, table.memory_states

    for each in (
        table,
        tmp_path / "policy.npz",
        ThroughAct(),
        TablePolicy.from_policy(ThroughAct(), rules="default"),
    ):
        assert_same(rollout(each, each, episodes=40), expected)


def test_a_format_1_policy_still_opens_and_carries_its_rules():
    saved = Path(__file__).parents[1] / "data/policy_v1.npz"
    assert as_policy(saved).rules == make_rules("loqa")
    assert_same(
        *(rollout(p, "defect", episodes=40, rules="default") for p in (saved, "tit_for_tat"))
    )


def test_a_table_is_not_played_where_it_has_no_rows():
    table = TablePolicy.from_policy(Custom(counting, 3), rules="default")
    with pytest.raises(ValueError, match="20 steps, not 50"):
        rollout(table, "random", rules="loqa")
    with pytest.raises(ValueError, match="spawn"):
        rollout(table, "random", rules=make_rules(spawn="anywhere"))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("probs", lambda a: a[:, :, :, :-1], "shape"),
        ("probs", lambda a: a * 2, "no probabilities"),
        ("update", lambda a: a + 1, "outside its memory"),
        ("header", lambda a: str(a).replace('"start": [0]', '"start": [2]'), "start"),
        ("header", lambda a: str(a).replace('"version": 1', '"version": 2'), "upgrade"),
        ("header", lambda a: str(a).replace(".policy", ".state"), "holds a coin_envs.state"),
        ("update", lambda a: a.astype(object), "not a saved policy"),
    ],
)
def test_a_damaged_file_is_refused(name, change, message, tmp_path):
    path = tmp_path / "policy.npz"
    save_policy("grim", path, rules="default")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {name: change(arrays[name])})
    with pytest.raises(ValueError, match=rf"policy\.npz.*{message}"):
        as_policy(path)


@pytest.mark.parametrize("timed", [0, 1])
def test_a_policy_that_reads_the_time_in_one_seat_only_loads(timed, tmp_path):
    policy = Custom(lambda view, memory: (view.t if view.player == timed else memory, memory), 1)
    save_policy(policy, tmp_path / "policy.npz", rules=make_rules(max_steps=5))
    pairs = ((each, each) for each in (tmp_path / "policy.npz", policy))
    assert_same(*(rollout(*pair, episodes=40, max_steps=5) for pair in pairs))


def test_a_table_that_would_not_load_is_not_written(tmp_path):
    table = TablePolicy.from_policy(cooperator("default"), rules="default")
    table.table(table.rules, 0).probs[0, 0, 0] = 1
    with pytest.raises(ValueError, match=r"cannot save.*no probabilities"):
        save_policy(table, tmp_path / "policy.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("made_for", "played_in"),
    [
        ({}, {"noise": 0.3, "next_owner": "random"}),
        ({"spawn": "elsewhere"}, {}),
        ({"spawn": "anywhere"}, {"spawn": "elsewhere"}),
        ({"rules": "mate", "noise": 0.1}, {"rules": "mate"}),
        ({"rules": "mixed_motive"}, {"rules": "mixed_motive", "noise": 0.5}),
    ],
)
def test_a_table_plays_as_its_policy_under_other_chances(made_for, played_in, tmp_path):
    def choose(view, memory):
        memory = memory ^ view.took_other[1]
        return memory + view.coins[:, :, 0].sum(axis=0) + view.positions[0, :, 1], memory

    save_policy(Custom(choose), tmp_path / "policy.npz", rules=make_rules(**made_for))
    options = {"episodes": 200, "max_steps": 20, "rules": "default", **played_in}
    assert_same(*(rollout(p, p, **options) for p in (tmp_path / "policy.npz", Custom(choose))))


@pytest.mark.parametrize(
    ("made_for", "played_in"), [("free", "elsewhere"), ("elsewhere", "anywhere")]
)
def test_a_table_lacks_the_boards_with_more_players_on_a_coin(made_for, played_in):
    table = TablePolicy.from_policy("grim", rules=make_rules(spawn=made_for))
    with pytest.raises(ValueError, match=f"lacks boards of spawn='{played_in}'"):
        rollout(table, "random", spawn=played_in)
