import copy
import dataclasses
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from coin_envs import CoinGameBatch, GameState, make_rules
from coin_envs.engine.cpu.games import _OBS_BYTES, FIXED_FLAGS_FROM
from coin_envs.engine.tracked_batch import TrackedBatch
from tests.games import assert_same, fixed_actions, play


def started(count=5, seed=0, **options):
    games = CoinGameBatch(count, **options)
    games.reset(seed=seed)
    return games


@pytest.mark.parametrize("rules", ["default", "mfos"])
@pytest.mark.parametrize(("count", "threads"), [(1, 1), (37, 4), (1000, 3), (120_000, None)])
def test_a_game_is_the_same_in_any_batch(rules, count, threads):
    whole = play(started(max(count, 200), rules=rules, threads=1, max_steps=4), 9)
    part = play(started(count, rules=rules, threads=threads, max_steps=4), 9)
    assert_same(part, [array[:, :count] for array in whole])


@pytest.mark.parametrize(
    "rules",
    [
        make_rules("default"),
        make_rules("pax"),
        make_rules("loqa"),
        make_rules("marltoolbox", edges="walls", noise=0.3, tie="random", next_owner="random"),
    ],
)
def test_a_kernel_for_the_flags_of_the_rules_plays_as_the_general_one(rules):
    """Rules that differ only in their numbers share that kernel."""
    for each in (rules, make_rules(rules, max_steps=3, asymmetric=True, moves=("up", "left"))):
        large, small = (play(started(n, rules=each), 9) for n in (FIXED_FLAGS_FROM, 300))
        assert_same([array[:, :300] for array in large], small)


def test_a_list_of_seeds_makes_each_game_a_first_game():
    seeds = [7, 2**64 - 1, np.uint8(7), 2**32]
    games = CoinGameBatch(4, grid_size=20)
    for _ in range(2):
        alone = [CoinGameBatch(1, grid_size=20).reset(seed=seed) for seed in seeds]
        assert_same(games.reset(seed=seeds), np.concatenate(alone, axis=1))


def test_seeds_share_no_game_and_an_unseeded_batch_takes_entropy():
    states = [started(100, seed, grid_size=64).get_state() for seed in (0, 1, None, None)]
    rows = [np.hstack([*state.positions, *state.coins]) for state in states]
    assert len(np.unique(np.vstack(rows), axis=0)) == 400


def test_a_masked_reset_reseeds_only_its_games():
    games, mask = started(40, grid_size=9), np.arange(40) % 3 == 0
    before = games.get_state()
    obs = games.reset(seed=5, mask=mask)
    assert_same(games.get_state()[mask], started(40, 5, grid_size=9).get_state()[mask])
    assert_same(games.get_state()[~mask], before[~mask])
    assert_same(obs, games.observe())


def test_masked_games_stand_still_whatever_their_actions():
    games, free, live = started(40), started(40), np.arange(40) % 2 == 0
    before, actions = games.get_state(), fixed_actions(games.rules, 40, 0)
    step, expected = games.step(np.where(live, actions, -7), mask=live), free.step(actions)
    assert_same(games.get_state()[~live], before[~live])
    assert_same(games.get_state()[live], free.get_state()[live])
    assert expected.rewards[:, ~live].any()
    assert_same(step.rewards, np.where(live, expected.rewards, np.float32(0)))


def test_out_is_refilled_and_other_results_are_fresh():
    games, twin = started(), started()
    first = games.step(np.zeros((2, 5), int))
    kept = twin.step(np.zeros((2, 5), int))
    snapshot = copy.deepcopy(kept)
    assert games.step(np.ones((2, 5), int), out=first) is first
    assert_same(first, twin.step(np.ones((2, 5), int)))
    assert_same(kept, snapshot)
    assert games.reset(out=first.obs) is first.obs


@pytest.mark.parametrize("rules", ["default", "loqa"])
@pytest.mark.parametrize("count", [1, 16, 35])
def test_nothing_is_written_beside_out(rules, count):
    games = started(count, rules=rules)
    step, walls = games.step(np.zeros((2, count), int)), {}
    for name, array in vars(step).items():
        walls[name] = np.full(array.nbytes + 512, 77, np.uint8)
        inside = walls[name][256:-256].view(array.dtype).reshape(array.shape)
        step = dataclasses.replace(step, **{name: inside})
    games.step(np.zeros((2, count), int), out=step)
    games.reset(out=step.obs)
    assert all((wall[:256] == 77).all() and (wall[-256:] == 77).all() for wall in walls.values())


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        tuple,
        np.asfortranarray,
        read_only,
        torch.tensor,
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a.astype(">i4"),
        lambda a: a.astype(np.uint8),
        lambda a: (a[0].astype(np.uint64), torch.tensor(a[1])),
    ],
)
def test_actions_in_any_form(convert):
    actions = fixed_actions(started().rules, 5, 0)
    assert_same(started().step(convert(actions)), started().step(actions))


def last_is(value, dtype=np.int64):
    actions = np.zeros((2, 40), dtype)
    actions[1, -1] = value
    return actions


ZEROS = np.zeros((2, 40), int)


def step_into(games, **changes):
    out = copy.deepcopy(games).step(ZEROS)
    changed = {name: change(out) for name, change in changes.items()}
    games.step(ZEROS, out=dataclasses.replace(out, **changed))


def set_changed(games, **changes):
    state = started(40, 9).get_state()
    changed = {name: change(state) for name, change in changes.items()}
    games.set_state(dataclasses.replace(state, **changed))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        *[
            (lambda g, value=value: g.step(last_is(value)), f"blue's action in game 39 is {value}")
            for value in (4, 255, 256, -1, -256, 2**32)
        ],
        (lambda g: g.step(last_is(-128, np.int8)), "is -128"),
        (lambda g: g.step(last_is(2**63, np.uint64)), "expected 0 to 3"),
        (lambda g: g.step([[0] * 40, [2**64] * 40]), "64 bits"),
        (lambda g: g.step(ZEROS.astype(float)), "integers"),
        (lambda g: g.step(ZEROS.astype(bool)), "integers"),
        (lambda g: g.step(ZEROS.T), r"shape \(2, 40\)"),
        (lambda g: g.step([ZEROS[0], ZEROS[0, 1:]]), r"shape \(40,\)"),
        (lambda g: g.step(ZEROS, mask=np.ones(40, int)), "booleans"),
        (lambda g: g.step(ZEROS, mask=[True]), "shape"),
        (lambda g: g.step(ZEROS, out=g.observe()), "Step"),
        (lambda g: step_into(g, obs=lambda s: s.obs[:, 1:].copy()), "obs must be"),
        (lambda g: step_into(g, rewards=lambda s: s.rewards.astype(float)), "float32"),
        (lambda g: step_into(g, obs=lambda s: s.obs[::-1]), "contiguous"),
        (lambda g: step_into(g, truncated=lambda s: read_only(s.truncated)), "writable"),
        (lambda g: step_into(g, took_own=lambda s: s.took_other), "share memory"),
        (lambda g: g.reset(seed=1, out=np.zeros(3)), "out must be"),
        (lambda g: g.reset(seed=-1), "seed"),
        (lambda g: g.reset(seed=2**64), "seed"),
        (lambda g: g.reset(seed=1.0), "seed"),
        (lambda g: g.reset(seed="1"), "seed"),
        (lambda g: g.reset(seed=[1, 2]), "each of 40"),
        (lambda g: g.reset(seed=np.arange(-1, 39)), "seed"),
        (lambda g: g.set_state(started(40, 9).get_state(), seed=-1), "seed"),
        (lambda g: g.set_state(started(39).get_state()), "for 40 games"),
        (lambda g: g.set_state(started(40, grid_size=2).get_state()), "grid_size 2"),
        (lambda g: g.set_state(started(40, coins=2).get_state()), "1 coin"),
        (lambda g: g.set_state({}), "GameState"),
        (lambda g: set_changed(g, positions=lambda s: s.positions + 1), "off the board"),
        (lambda g: set_changed(g, coins=lambda s: s.coins - 1), "off the board"),
        (lambda g: set_changed(g, t=lambda s: s.t + 21), "0 to 20"),
        (lambda g: set_changed(g, positions=lambda s: np.maximum(s.coins, 0)), "same cell"),
    ],
)
def test_bad_input_raises_and_moves_nothing(call, message):
    games = started(40)
    with pytest.raises((ValueError, TypeError), match=message):
        call(games)
    assert_same(games.get_state(), started(40).get_state())


@pytest.mark.parametrize("dtype", np.typecodes["AllInteger"][:8])
@pytest.mark.parametrize("game", [3, 39])  # in a vector, and among the games left over
def test_every_bit_of_an_action_is_checked(dtype, game):
    games, bits = started(40), np.iinfo(dtype).bits
    for value in [*(1 << i for i in range(2, bits)), *(-1 << i for i in range(bits))]:
        actions = np.zeros((2, 40), dtype)
        actions[0, game] = np.uint64(value % 2**64).astype(dtype)
        with pytest.raises(ValueError, match=f"red's action in game {game} is {actions[0, game]};"):
            games.step(actions)
    assert not games.get_state().t.any()


def test_checks_on_several_threads_move_nothing():
    games, actions = started(2**18, threads=2), np.zeros((2, 2**18), np.uint8)
    actions[1, 5] = 4
    with pytest.raises(ValueError, match="blue's action in game 5 is 4"):
        games.step(actions)
    assert not games.get_state().t.any()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["obs", "rewards", "truncated", "took_own", "took_other"])
@pytest.mark.parametrize("change", ["writable", "shape", "dtype"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_out_that_is_changed_after_its_first_use_is_refused(threads, name, change):
    games, actions = started(200, threads=threads), np.zeros((2, 200), int)
    out = games.step(actions, out=games.step(actions))
    array = getattr(out, name)
    if change == "writable":
        array.flags.writeable = False
    elif change == "shape":
        array.shape = (*array.shape[::-1], 1)[: max(array.ndim, 2)]
    else:
        array.dtype = f"i{array.itemsize}"
    with pytest.raises(ValueError, match=f"{name} must be"):
        games.step(actions, out=out)
    assert (games.get_state().t == 2).all()


def test_an_out_that_is_dropped_is_forgotten():
    games = started(40)
    key = id(out := games.step(ZEROS, out=games.step(ZEROS)))
    assert key in _OBS_BYTES
    del out
    assert key not in _OBS_BYTES


def test_an_out_of_another_batch_is_refused():
    games = started(40)
    out = games.step(ZEROS, out=games.step(ZEROS))
    with pytest.raises(ValueError, match="obs must be"):
        started(40, grid_size=4).step(ZEROS, out=out)


@pytest.mark.parametrize("name", ["rules", "num_envs", "device", "threads", "max_steps", "seed"])
def test_a_setting_cannot_be_assigned(name):
    with pytest.raises(AttributeError, match=f"{name} of a batch cannot be set"):
        setattr(CoinGameBatch(1), name, 5)


def test_kernels_refuse_arrays_of_other_rules_or_other_games():
    games, other = TrackedBatch(make_rules(), 40), TrackedBatch(make_rules(grid_size=5), 40)
    games.restart(0)
    fewer = TrackedBatch(games.rules, 39)
    for name, value in [("kernels", other.kernels), ("state", fewer.state)]:
        broken = copy.deepcopy(games)
        setattr(broken, name, value)
        for call in (broken.restart, broken.play, partial(broken.observe, broken.as_obs())):
            with pytest.raises(ValueError, match="wrong shape"):
                call()


def test_a_board_with_cells_beyond_the_grid_writes_nothing_beside_out():
    games, wall = TrackedBatch(make_rules(grid_size=4), 40), np.full(2**20, 77, np.uint8)
    games.boards[:] = 0x0FFF0FFF
    games.observe(wall[: 2 * 40 * 64].reshape(2, -1))
    assert (wall[2 * 40 * 64 :] == 77).all()


def test_a_state_is_saved_under_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    started().get_state().save("~/state.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["state.npz"]
    assert_same(GameState.load("~/state.npz"), started().get_state())


def test_games_that_have_not_started_or_have_ended():
    games = CoinGameBatch(40, max_steps=1)
    for call in (games.observe, games.get_state, lambda: games.step(ZEROS)):
        with pytest.raises(RuntimeError, match="reset"):
            call()
    with pytest.raises(RuntimeError, match="full reset"):
        games.reset(mask=np.ones(40, bool))
    games.reset()
    assert games.step(ZEROS, mask=np.arange(40) == 33).truncated.nonzero()[0] == [33]
    with pytest.raises(RuntimeError, match="game 33 has ended"):
        games.step(ZEROS)
    assert games.get_state().t.sum() == 1


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (0, {}, "at least 1"),
        (10**30, {}, "32 GiB"),
        (2**20, {"grid_size": 64}, "32 GiB"),
        (1, {"threads": 0}, "threads"),
        (1, {"device": "cdua"}, "did you mean 'cuda'"),
    ],
)
def test_bad_batches(count, options, message):
    with pytest.raises(ValueError, match=message):
        CoinGameBatch(count, **options)


def by_state(games, tmp_path):
    games.get_state().save(tmp_path / "state")
    other = CoinGameBatch(games.num_envs, rules=games.rules)
    other.set_state(GameState.load(tmp_path / "state"))
    return other


def by_read_only_pickle(games, _):
    buffers = []
    data = pickle.dumps(games, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


@pytest.mark.parametrize(
    "clone",
    [
        lambda g, _: copy.deepcopy(g),
        lambda g, _: pickle.loads(pickle.dumps(g)),
        by_read_only_pickle,
        by_state,
    ],
)
def test_a_copy_plays_the_same_future(clone, tmp_path):
    games = started(50, tie="random")
    play(games, 25)
    assert_same(play(clone(games, tmp_path), 30), play(games, 30))


def test_threads_survive_fork():
    games = started(500, threads=2)
    play(games, 3)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(play(games, 25)), daemon=True)
    child.start()
    assert receiver.poll(120)
    assert_same(receiver.recv(), play(games, 25))
    child.join()


def test_batches_in_python_threads():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: play(started(500, threads=2), 25), range(4)))
    assert_same(results, [play(started(500, threads=1), 25)] * 4)


def test_look_ahead_gives_each_copy_its_own_future():
    games = started(200)
    state = games.get_state()[[0] * 200]
    futures = []
    for seed in (None, 1):
        games.set_state(state, seed=seed)
        assert_same(games.get_state().coins, state.coins)
        for t in range(20):
            games.step(fixed_actions(games.rules, 1, t).repeat(200, axis=1))
        futures.append(np.unique(games.get_state().coins, axis=1).shape[1])
    assert futures[0] == 1 < futures[1]


def test_state_takes_at_most_32_bytes_a_game():
    games = started(10_000)
    assert len(pickle.dumps(games)) < 32 * 10_000
    assert sum(np.asarray(part).nbytes for part in vars(games.get_state()).values()) <= 320_008


def test_a_format_1_state_still_opens():
    games = started(6, 11, rules="pola")
    play(games, 53)
    assert_same(GameState.load(Path(__file__).parents[1] / "data/state_v1.npz"), games.get_state())


def test_files_that_are_no_state(tmp_path):
    path = tmp_path / "state.npz"
    started().get_state().save(path)
    arrays, whole = dict(np.load(path)), path.read_bytes()
    newer = np.array(str(arrays["header"]).replace('"version": 1', '"version": 3'))
    for change, message in [
        ({"header": newer}, "upgrade"),
        ({"t": np.array([None] * 5)}, "not a saved state"),
        ({"t": np.zeros(4, int)}, "damaged"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match=message):
            GameState.load(path)
    for content in (b"", whole[:200], pickle.dumps(1)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"state\.npz is not a saved state"):
            GameState.load(path)


@pytest.mark.parametrize("count", [1, 5, 96, 256, 1000])
def test_the_first_step_starts_on_a_cache_line(count):
    step = started(count).step(np.zeros((2, count), int))
    assert step.obs.ctypes.data % 64 == step.rewards.ctypes.data % 64 == 0
