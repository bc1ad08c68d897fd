"""What several test files need: rules to draw, boards to set, and episodes to compare."""

import dataclasses
import math
from functools import partial

import numpy as np
from hypothesis import strategies as st

from coin_envs import PRESETS, CoinGameBatch, RoomRules, Rules, make_rules
from coin_envs.core.rules import is_two_player_grid
from tests import reference

TWO_PLAYER_PRESETS = {name: rules for name, rules in PRESETS.items() if is_two_player_grid(rules)}


def busy(name):
    """A preset with at most 50 steps. A room gets more coins, so that some are taken in them."""
    rules = PRESETS[name]
    more = {"growth": 0.02} if isinstance(rules, RoomRules) else {}
    return make_rules(rules, max_steps=min(rules.max_steps, 50), **more)


def _nearest_rules(**fields):
    """`Rules`, with the fields that contradict others put back to their defaults."""
    players = fields["players"]
    fields["payoffs"] = fields["payoffs"][:players]
    if players > 2:
        fields |= {"tie": "both", "pickup": "either", "coins": (1, players)[fields["coins"] - 1]}
        fields["grid_size"] = max(
            fields["grid_size"], math.ceil((players + fields["coins"]) ** 0.5)
        )
        fields["obs_others"] = "apart" if fields["obs_view"] == "shared" else fields["obs_others"]
    if fields["coins"] > 1:
        fields["next_owner"] = "other"
        fields["spawn"] = fields["spawn"].replace("elsewhere", "free")
    if fields["pickup"] == "both":
        fields["tie"] = "both"
    if fields["obs_view"] == "egocentric":
        fields["edges"] = "wrap"
    return Rules(**fields)


_payoff = st.integers(-20, 20).map(lambda quarters: quarters / 4)
rules_for = partial(
    st.builds,
    _nearest_rules,
    grid_size=st.one_of(st.integers(2, 5), st.integers(2, 64)),
    max_steps=st.integers(1, 6),
    coins=st.sampled_from([1, 2]),
    moves=st.lists(st.sampled_from(sorted(reference.STEPS)), min_size=2, unique=True),
    start=st.sampled_from(["distinct", "independent"]),
    edges=st.sampled_from(["wrap", "walls"]),
    noise=st.one_of(st.just(0), st.sampled_from([0.1, 0.5, 1])),
    spawn=st.sampled_from(["free", "anywhere", "elsewhere"]),
    next_owner=st.sampled_from(["other", "random"]),
    pickup=st.sampled_from(["either", "either", "both"]),
    tie=st.sampled_from(["both", "random", "red", "blue"]),
    payoffs=st.tuples(*[st.tuples(_payoff, _payoff, _payoff)] * 8),
    penalty_per=st.sampled_from(["thief", "coin"]),
    obs_others=st.sampled_from(["apart", "pooled"]),
    shared_reward=st.booleans(),
    obs_view=st.sampled_from(["own", "shared", "egocentric"]),
    obs_layout=st.sampled_from(["hwc", "chw"]),
    obs_flat=st.booleans(),
    obs_dtype=st.sampled_from(["uint8", "int8", "float32"]),
)
any_rules = rules_for(players=st.just(2))
many_rules = rules_for(players=st.sampled_from([3, 4]), grid_size=st.integers(2, 6))


def coin_fields():
    """Every allowed mixture of the fields that say how coins are taken and come back."""
    takes = [{"pickup": "both"}, {"tie": "both"}, {"tie": "random"}]
    returns = [{"coins": 2, "spawn": spawn} for spawn in ("free", "anywhere")] + [
        {"spawn": spawn, "next_owner": owner}
        for spawn in ("free", "anywhere", "elsewhere")
        for owner in ("other", "random")
    ]
    return [take | back for take in takes for back in returns]


def batch_at(rules, boards, seed=0):
    """A batch whose games stand at the reference's boards."""
    games = CoinGameBatch(len(boards), rules=rules)
    games.reset(seed=seed)
    things = np.array([[cell or (-1, -1) for cell in board] for board in boards]).swapaxes(0, 1)
    positions, coins = np.split(things, 2)
    games.set_state(dataclasses.replace(games.get_state(), positions=positions, coins=coins))
    return games


def boards_of(state):
    """A state as the reference's boards."""
    rows, columns = np.concatenate([state.positions, state.coins]).transpose(2, 0, 1)
    cells = np.fromiter([*reference.cells(64), None], object)
    return list(zip(*cells[np.where(rows < 0, -1, rows * 64 + columns)], strict=True))


def fixed_actions(rules, count, t):
    """Actions (P, count) that depend on no library's generator, and not on `count`."""
    words = reference.words(12345, np.arange(count, dtype=np.uint64), 0, t, 0, rules.players)
    return (np.array(words) % rules.num_actions).astype(np.int64)


def play(games, steps, start=0):
    """Every array of some steps, with a reset whenever the games end."""
    arrays = []
    for t in range(start, start + steps):
        step = games.step(fixed_actions(games.rules, games.num_envs, t))
        arrays += [step.obs, step.rewards, step.truncated[None], step.took_own, step.took_other]
        if step.truncated.all():
            arrays.append(games.reset())
    return [np.asarray(array) for array in arrays]


def assert_same(actual, expected):
    """Equal in structure, dtype and value."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_same(actual[key], expected[key])
    elif isinstance(expected, list | tuple) or getattr(expected, "dtype", None) == np.dtype("O"):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            if field.compare:
                assert_same(getattr(actual, field.name), getattr(expected, field.name))
    else:
        np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)
