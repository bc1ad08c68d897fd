"""The batch, its states and its tally work alike for every kind of game."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest

from coin_envs import CoinGameBatch, GameState, make_rules
from coin_envs.core.boards import board_count
from coin_envs.core.picks import pack_steps, rewards_of, unpack_steps
from coin_envs.core.variant import obs_high, variant_of
from coin_envs.engine.cpu import kernels
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.solver.dynamics import dynamics
from tests import reference
from tests.games import assert_same, fixed_actions, play

GAMES = {
    "default": make_rules(max_steps=8),
    "mate4": make_rules("mate4", max_steps=8, grid_size=3),
    "reciprocators": make_rules("reciprocators", max_steps=8, noise=0.2),
    "meltingpot": make_rules("meltingpot", max_steps=8, growth=0.05, noise=0.2),
}
EVERY_KIND = pytest.mark.parametrize("rules", GAMES.values(), ids=GAMES)


def started(rules, count=70, **options):
    games = CoinGameBatch(count, rules=rules, **options)
    games.reset(seed=3)
    return games


@EVERY_KIND
def test_threads_copies_and_saved_states_play_the_same_future(rules, tmp_path):
    games = started(rules, threads=1)
    play(games, 11)
    games.get_state().save(tmp_path / "state.npz")
    state, threaded = GameState.load(tmp_path / "state.npz"), started(rules, threads=2)
    threaded.set_state(state)
    one = started(rules, 1)
    one.set_state(state[0])
    clones = [threaded, pickle.loads(pickle.dumps(games))]
    future = play(games, 11)
    assert_same([play(each, 11) for each in clones], [future] * 2)
    assert_same(play(one, 11), [array[:, :1] for array in future])


@EVERY_KIND
def test_masks_errors_and_out(rules):
    games, live = started(rules), np.arange(70) % 3 > 0
    out = games.step(fixed_actions(rules, 70, 0))
    free, before, actions = copy.deepcopy(games), games.get_state(), fixed_actions(rules, 70, 1)
    with pytest.raises(ValueError, match=f"each of {rules.players} players"):
        games.step([*actions, actions[0]])
    with pytest.raises(ValueError, match="action in game 0 is 9"):
        games.step(np.where(live, actions, 9), out=out)
    assert games.step(np.where(live, actions, 9).astype(np.int8), mask=live, out=out) is out
    assert_same(out.took, free.step(actions).took & live)
    assert_same(games.get_state()[~live], before[~live])
    assert_same(games.get_state()[live], free.get_state()[live])
    assert_same(out.obs, games.observe())


@EVERY_KIND
def test_the_tally_and_the_stored_boards_agree_with_the_steps(rules):
    games, seats, variant = TrackedBatch(rules, 70), np.arange(rules.players), variant_of(rules)
    games.restart(3)
    assert (games.last_actions == -1).all()
    total = np.zeros(games.took.shape, int)
    for t in range(rules.max_steps):
        words = reference.words(3, np.arange(70, dtype=np.uint64), 0, t, 3, rules.players)
        assert np.array_equal(games.action_words(), words)
        actions = fixed_actions(rules, 70, t)
        games.load(actions[:1], games.everyone)
        games.load(actions[1:], games.everyone, 1)
        step = games.play()
        total += step.took
        assert_same((games.took, games.last_actions), (step.took, actions))
        assert_same(rewards_of(rules, step.took), step.rewards)
    own = total[seats, seats]
    assert own.any() and np.array_equal(games.pick_counts[0::2], own)
    assert np.array_equal(games.pick_counts[1::2], total.sum(axis=1) - own)
    assert_same(variant.observe(np, games.boards), step.obs)
    assert_same(observe_boards(rules, games.boards, players_first=False), step.obs.swapaxes(0, 1))
    assert step.obs.max() <= obs_high(rules)


@pytest.mark.parametrize("name", ["mate4", "reciprocators"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_observations_that_exceed_the_caches_are_the_same(monkeypatch, name, dtype):
    rules = make_rules(GAMES[name], obs_dtype=dtype)
    games = TrackedBatch(rules, 70)
    expected = games.restart(3)
    monkeypatch.setattr(kernels, "cache_bytes", lambda: 0)
    wall = np.full(expected.size + 200, 77, dtype)
    games.observe(wall[101:-99].reshape(expected.shape))
    assert_same(wall, np.pad(expected.ravel(), (101, 99), constant_values=77))
    assert_same(observe_boards(rules, games.boards, players_first=False), expected.swapaxes(0, 1))


@pytest.mark.parametrize("players", range(2, 9))
def test_packed_steps_keep_every_pick_and_action(players):
    draw = np.random.default_rng(0)
    took, actions = draw.random((players, players, 50)) < 0.5, draw.integers(8, size=(players, 50))
    words = np.array(pack_steps(np, took, actions.astype(np.uint32)))
    assert words.dtype == np.uint32
    assert_same(unpack_steps(players, words), (took, actions))


def test_a_state_of_another_game_is_refused():
    for target, source, message in [
        ("default", "mate4", "has 4 players, not 2"),
        ("default", "meltingpot", "of a room"),
        ("meltingpot", "default", "of a board"),
    ]:
        with pytest.raises(ValueError, match=message):
            started(GAMES[target]).set_state(started(GAMES[source]).get_state())


def test_boards_are_set_up_by_replace():
    room, crowd = started(GAMES["meltingpot"]), started(make_rules(players=3, coins=3))
    state = room.get_state()
    turned = dataclasses.replace(state, headings=(state.headings + 1) % 4)
    room.set_state(turned)
    assert_same(room.get_state(), turned)
    with pytest.raises(TypeError, match="coins must hold booleans"):
        room.set_state(dataclasses.replace(state, coins=state.coins * 2))
    state = crowd.get_state()
    with pytest.raises(ValueError, match="same cell"):
        crowd.set_state(dataclasses.replace(state, coins=state.coins[[0, 1, 1]]))


@pytest.mark.parametrize(("name", "cause"), [("mate4", "two players"), ("meltingpot", "coin room")])
def test_cuda_and_the_solver_refuse_with_the_reason(name, cause):
    with pytest.raises(ValueError, match=f"cuda.*{cause}.*use the CPU"):
        CoinGameBatch(1, rules=name, device="cuda")
    for solve in (board_count, dynamics):
        with pytest.raises(ValueError, match=f"{cause}.*too many boards"):
            solve(GAMES[name])
