"""The room in the batch, against the reference, the laws of chance and SocialJax's own steps."""

import dataclasses
import itertools
import math
import os
from pathlib import Path

import numba
import numpy as np
import pytest

from coin_envs import CoinGameBatch, make_rules
from coin_envs.core import streams
from coin_envs.core.room.variant import Room
from coin_envs.engine.cpu import windows
from tests.games import assert_same
from tests.room import reference

SEED = 2**40 + 7
SAMPLES = os.environ.get("COIN_ENVS_SAMPLES")
# Rooms of 17 to 32 cells share a kernel, and so do the presets.
CROWDED = {"grid_size": (4, 5), "growth": (0.1, 0.05), "max_steps": 9}
MIXED = ["forward", "turn_left", "up", "left", "step_right", "stay", "down", "backward"]
CASES = {
    "meltingpot": make_rules("meltingpot", **CROWDED),
    "socialjax": make_rules("socialjax", **CROWDED),
    "noisy": make_rules(
        "meltingpot", **CROWDED | {"grid_size": (6, 4)}, noise=0.4, moves=MIXED, obs_flat=True
    ),
    "unequal": make_rules(
        "socialjax", **CROWDED, payoffs=[(3, 1, -5), (0.5, 2, -1)], shared_reward=True
    ),
    "fast": make_rules("meltingpot", growth=0.06, max_steps=5),
    "slow": make_rules("socialjax", growth=(0, 0.0005), max_steps=5),
}


def board_of(games):
    state = games.get_state()
    return {name: getattr(state, name) for name in ("positions", "headings", "coins", "took")}


def batch_at(rules, count, **arrays):
    games = CoinGameBatch(count, rules=rules)
    games.reset(seed=0)
    games.set_state(dataclasses.replace(games.get_state(), **arrays))
    return games


def random_rooms(rules, count, rng):
    cells = list(np.ndindex(rules.grid_size))
    for _ in range(count):
        red, blue, *rest = (cells[i] for i in rng.permutation(len(cells)))
        coins = {cell: int(rng.integers(2)) for cell in rest[: rng.integers(len(rest) + 1)]}
        took = [(None, 0, 1)[i] for i in rng.integers(3, size=2)]
        yield reference.Room([red, blue], rng.integers(4, size=2).tolist(), coins, took)


@pytest.mark.parametrize("name", CASES)
def test_the_batch_plays_as_the_reference_does(name):
    rules, count, rng = CASES[name], 35, np.random.default_rng(0)  # a whole vector, and a rest
    games = CoinGameBatch(count, rules=rules)
    for episode in range(4):
        obs = games.reset(seed=None if episode else SEED)
        rooms = [
            reference.start(rules, reference.stream(SEED, game, episode, 0))
            for game in range(count)
        ]
        for t in range(rules.max_steps):
            assert_same(board_of(games), reference.arrays(rules, rooms))
            game = rng.integers(count)
            assert_same(
                list(obs[:, game]), [reference.observe(rules, rooms[game], p) for p in (0, 1)]
            )
            actions = rng.integers(rules.num_actions, size=(2, count))
            step = games.step(actions)
            rewards = [
                reference.step(rules, room, actions[:, i], reference.stream(SEED, i, episode, t))
                for i, room in enumerate(rooms)
            ]
            assert_same(step.rewards, np.array(rewards, np.float32).T)
            assert_same(step.took, reference.arrays(rules, rooms)["took"])
            obs = step.obs
        assert step.truncated.all()


@pytest.mark.parametrize("name", ["meltingpot", "socialjax"])
def test_every_meeting_ends_as_in_the_reference(name):
    rules, near = CASES[name], [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]
    pairs = itertools.permutations(near, 2)
    cases = list(itertools.product(pairs, range(7), range(7), range(3)))
    rooms = [reference.Room(list(cells), [0, 0]) for cells, *_ in cases]
    games = batch_at(rules, len(rooms), **reference.arrays(rules, rooms))
    games.step(np.array([case[1:3] for case in cases]).T)
    for game, (room, case) in enumerate(zip(rooms, cases, strict=True)):
        reference.step(rules, room, case[1:3], reference.stream(0, game, 0, 0))
    assert_same(board_of(games), reference.arrays(rules, rooms))


@pytest.mark.parametrize(
    ("name", "library"), [("socialjax", "numpy"), ("fast", "numpy"), ("meltingpot", "jax.numpy")]
)
def test_arrays_give_the_kernels_bits(name, library):
    xp, rules, count = pytest.importorskip(library), CASES[name], 64
    games, room = CoinGameBatch(count, rules=rules), Room(rules)
    key0, key1 = streams.stream_key(*streams.seed_words(SEED, count))

    def draw_at(t):
        return lambda purpose, block=0: streams.threefry(
            xp.asarray(key0), xp.asarray(key1) + block, xp.uint32(0), xp.uint32(16 * t + purpose)
        )

    def start():
        return room.start(xp, room.params, draw_at(0))

    def step(board, moves, t):
        board, _ = room.step(xp, room.params, board, moves, draw_at(t))
        return board, room.unpack(xp, board), room.observe(xp, board)

    if library != "numpy":
        start, step = map(pytest.importorskip("jax").jit, (start, step))
    games.reset(seed=SEED)
    board, rng = start(), np.random.default_rng(0)
    for t in range(rules.max_steps):
        moves = rng.integers(rules.num_actions, size=(2, count), dtype=np.uint32)
        board, arrays, obs = step(board, moves, np.uint32(t))
        assert_same(obs, games.step(moves).obs)
        assert_same(arrays, board_of(games))
    assert_same(room.pack(xp, arrays), board)


@pytest.mark.parametrize(
    ("view", "layout", "dtype"),
    [
        ("own", "hwc", "int8"),
        ("own", "hwc", "float32"),
        ("own", "chw", "uint8"),
        ("socialjax", "hwc", "uint8"),
        ("socialjax", "hwc", "float32"),
        ("socialjax", "chw", "float32"),
    ],
)
@pytest.mark.parametrize("cache", [math.inf, 0], ids=["direct", "floats are streamed"])
def test_windows_in_other_formats_and_sizes(monkeypatch, view, layout, dtype, cache):
    monkeypatch.setattr(windows, "cache_bytes", lambda: cache)
    for size in (4, (5, 32), (32, 7), 32):
        fields = {"obs_view": view, "obs_layout": layout, "obs_dtype": dtype}
        rules = make_rules("meltingpot", grid_size=size, **fields)
        room, rooms = Room(rules), list(random_rooms(rules, 70, np.random.default_rng(1)))
        words = np.array(room.pack(np, reference.arrays(rules, rooms)))
        expected = room.observe(np, words)
        for game in range(4):
            shown = [reference.observe(rules, rooms[game], player) for player in (0, 1)]
            assert_same(list(expected[:, game]), shown)
        for rows, order in ((2, (0, 1)), (1, (1, 0))):  # players first, and then games first
            obs = np.moveaxis(np.full_like(expected, 9), (0, 1), order).copy()
            write = windows.window_writer.__wrapped__(rules)
            write(1, 69, words, obs.reshape(rows, -1).view(np.uint8))
            obs = np.moveaxis(obs, order, (0, 1))
            assert_same(obs[:, 1:69], expected[:, 1:69])
            assert (obs[:, [0, 69]] == 9).all()


def test_windows_as_processors_of_the_other_width_write_them(monkeypatch):
    monkeypatch.setattr(windows, "WIDE", not windows.WIDE)
    monkeypatch.setattr(windows, "kernel", numba.njit)  # which stays out of the disk cache
    monkeypatch.setattr(windows, "_kernel_for", windows._kernel_for.__wrapped__)
    rules = make_rules("meltingpot")
    room, rooms = Room(rules), list(random_rooms(rules, 70, np.random.default_rng(1)))
    words = np.array(room.pack(np, reference.arrays(rules, rooms)))
    obs = np.empty((2, 70, *rules.obs_shape), np.uint8)
    windows.window_writer.__wrapped__(rules)(0, 70, words, obs.reshape(2, -1))
    assert_same(obs, room.observe(np, words))


@pytest.mark.parametrize("growth", [(0.00025, 0.00025), (0.02, 0.1)])
def test_coins_grow_independently_at_the_given_rates(growth):
    rules, count = make_rules("meltingpot", growth=growth), 40_000
    games = CoinGameBatch(count, rules=rules)
    games.reset(seed=3)
    coins = games.get_state().coins
    fertile = np.ones(rules.grid_size, bool)
    fertile[1, 11] = fertile[11, 1] = False
    assert not coins[:, :, ~fertile].any()
    coins, cells, rate = coins[:, :, fertile], fertile.sum(), sum(growth)
    for grown, chance in zip(coins, growth, strict=True):
        scores = (grown.sum(axis=0) - count * chance) / np.sqrt(count * chance * (1 - chance))
        assert abs(scores.sum()) < 4 * np.sqrt(cells) and 0.8 < scores.std() < 1.2
    # Only for independent cells does the number of coins have the binomial's variance.
    assert coins.sum(axis=(0, 2)).var() == pytest.approx(cells * rate * (1 - rate), rel=0.06)


@pytest.mark.skipif(not SAMPLES, reason="COIN_ENVS_SAMPLES is not set")
def test_the_real_socialjax_makes_the_same_steps():
    with np.load(Path(SAMPLES) / "socialjax_9df972d.npz") as file:
        real = dict(file)

    def fields(players, coins):  # its headings 0 to 3 face down, right, up and left
        players = players.swapaxes(0, 1)
        colors = np.array([coins == 1, coins == 2])
        return {
            "positions": players[..., :2],
            "headings": (2 - players[..., 2]) % 4,
            "coins": colors,
        }

    rules, count = make_rules("socialjax", growth=0), len(real["kind"])
    after, goes_on = fields(real["next_players"], real["next_coins"]), real["kind"] != "last"
    assert_same(batch_at(rules, count, **after).observe(), real["obs"].swapaxes(0, 1).astype("f4"))

    # Chance differs between the two, so supply the coins that grew there, and try several draws.
    before = fields(real["players"], real["coins"])
    grown = after["coins"] & ~before["coins"]
    for player, (rows, columns) in enumerate(after["positions"].transpose(0, 2, 1)):
        took_own = real["eat_own_coins"][:, player] > 0
        grown[player, np.arange(count), rows, columns] |= took_own
    before["coins"] |= grown & goes_on[:, None, None]
    games, matches = batch_at(rules, count, **before), []
    state = games.get_state()
    for seed in range(20):
        games.set_state(state, seed=seed)
        same = (games.step(real["actions"].T).rewards == real["rewards"].T).all(axis=0)
        for name, expected in after.items():
            same &= (board_of(games)[name] == expected).swapaxes(0, 1).reshape(count, -1).all(1)
        matches.append(same)
    contest = real["kind"] == "contest"
    assert np.all(matches, axis=0)[goes_on & ~contest].all()
    assert (
        np.any(matches, axis=0)[contest].all() and 0.4 < np.mean(matches, 0)[contest].mean() < 0.6
    )

    # Its resets are among ours.
    games.reset(seed=0)
    starts = [np.dstack([each["positions"], each["headings"]]) for each in (board_of(games), after)]
    ours, theirs = (
        {tuple(row.ravel()) for row in each.swapaxes(0, 1)[chosen]}
        for each, chosen in zip(starts, (slice(None), ~goes_on), strict=True)
    )
    assert theirs <= ours and len(ours) == 2 * 3 * 3 and not after["coins"][:, ~goes_on].any()
