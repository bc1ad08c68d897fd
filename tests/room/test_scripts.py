"""The room's scripts, against a plain search and against the returns of the sources."""

import numpy as np
import pytest

from coin_envs import CoinGameBatch, make_rules
from coin_envs.policies.room_scripts import GRUDGE_UPDATES, room_costs
from tests.room import reference


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"grid_size": (4, 32), "moves": make_rules("socialjax").moves},
        {"grid_size": (6, 5), "moves": ["forward", "turn_left", "turn_right"]},
        {"grid_size": 4, "moves": ["up", "step_right", "turn_left", "stay"]},
    ],
)
def test_scripts_take_the_first_steps_of_all_shortest_paths(fields):
    rules, rng, rooms = make_rules("meltingpot", **fields), np.random.default_rng(0), []
    cells = list(np.ndindex(rules.grid_size))
    for _ in range(60):
        red, blue, *rest = (cells[i] for i in rng.permutation(len(cells)))
        coins = {cell: int(i > 1) for i, cell in enumerate(rest[: rng.integers(len(rest) // 2)])}
        rooms.append(reference.Room([red, blue], rng.integers(4, size=2).tolist(), coins))
    arrays, angry = reference.arrays(rules, rooms), np.arange(60) % 3 == 0
    costs = room_costs(rules, arrays["positions"], arrays["headings"], arrays["coins"], angry)
    for room, cost, wants_all in zip(rooms, costs.T, angry, strict=True):
        ends = [reference.moved(rules, room.cells[0], room.headings[0], m) for m in rules.moves]
        wanted = (0, 1) if wants_all else (0,)
        left = np.array([reference.actions_to_a_coin(rules, room, *e, wanted) for e in ends], float)
        if np.isnan(left).all():
            assert all(ends[a][0] == room.cells[0] for a in np.flatnonzero(cost == cost.min()))
        else:
            assert (cost == cost.min()).tolist() == (left == np.nanmin(left)).tolist()


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("meltingpot", [[80, 80], [117, -27], [0, 0]]),
        ("socialjax", [[166, 170], [234, -33], [2, 0]]),
    ],
)
def test_returns_are_those_of_the_sources(name, known):
    rules, episodes, rng = (
        make_rules(name, obs_view="own", obs_dtype="uint8"),
        60,
        np.random.default_rng(0),
    )
    angry = np.array([[False, True, True], [False, False, True]]).repeat(episodes, axis=1)
    games, returns = CoinGameBatch(3 * episodes, rules=rules), 0
    games.reset(seed=0)
    for _ in range(rules.max_steps):
        state = games.get_state()
        boards = [(state.positions[o], state.headings[o], state.coins[o]) for o in ([0, 1], [1, 0])]
        costs = np.array([room_costs(rules, *boards[p], angry[p]) for p in (0, 1)])
        returns += games.step((costs + rng.random(costs.shape)).argmin(axis=1)).rewards
    returns = returns.reshape(2, 3, episodes)
    # The known values are good to 4, and ours to three standard errors.
    assert (
        abs(returns.mean(axis=2) - np.transpose(known))
        < 4 + 3 * returns.std(axis=2) / episodes**0.5
    ).all()


def test_grudges():
    def grudges(name, events):
        grudge = np.zeros(1, np.int64)
        for event in events:
            grudge = GRUDGE_UPDATES[name](
                grudge, np.array([event in "rb"]), np.array([event in "sb"])
            )
            yield grudge.item()

    # The script is (r)obbed, (s)teals, or (b)oth.
    assert list(grudges("tit_for_tat", "rrrrb.sssssssr")) == [
        1,
        2,
        3,
        3,
        3,
        3,
        2,
        1,
        0,
        -1,
        -2,
        -3,
        -3,
        -2,
    ]
    assert list(grudges("grim", "s.rss.")) == [0, 0, 1, 1, 1, 1]
