"""The kernel against the plain reference, and its chance against fair dice."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from coin_envs import PRESETS, CoinGameBatch, make_rules
from coin_envs.core.streams import threefry
from tests import reference
from tests.games import (
    TWO_PLAYER_PRESETS,
    any_rules,
    batch_at,
    boards_of,
    coin_fields,
    fixed_actions,
    many_rules,
    rules_for,
)


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [  # Random123's known-answer vectors
        ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
        ((2**32 - 1,) * 2, (2**32 - 1,) * 2, (0x1CB996FC, 0xBB002BE7)),
        ((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_threefry_matches_its_published_vectors(key, counter, expected):
    words = np.array([*key, *counter], np.uint32)[:, None]
    assert tuple(word.item() for word in threefry(*words)) == expected
    assert reference.threefry(key, counter) == expected


BOARD_COUNTS = {"mfos": 6561, "pax": 6561, "jaxmarl": 6561, "mate": 1440, "mixed_motive": 5688}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[pytest.mark.slow] * (PRESETS[n].coins - 1))
        for n in TWO_PLAYER_PRESETS
    ],
)
def test_every_state_and_joint_action(name):
    assert len(list(reference.all_boards(PRESETS[name]))) == BOARD_COUNTS.get(name, 1152)
    check_every_state_and_joint_action(PRESETS[name])


@pytest.mark.parametrize("edges", ["wrap", "walls"])
@pytest.mark.parametrize("noise", [0, 0.4])
def test_every_state_and_joint_action_under_mixed_fields(edges, noise):
    for fields in coin_fields():
        check_every_state_and_joint_action(
            make_rules(grid_size=2, moves=("left", "down"), edges=edges, noise=noise, **fields)
        )


def check_every_state_and_joint_action(rules):
    boards = list(reference.all_boards(rules))
    seen = {board: [reference.observe(rules, board, p) for p in (0, 1)] for board in boards}
    games = batch_at(rules, boards)
    before, index = games.get_state(), np.arange(len(boards), dtype=np.uint64)
    for seed, actions in enumerate(itertools.product(range(rules.num_actions), repeat=2)):
        games.set_state(before, seed=seed)
        step = games.step(np.repeat(np.array(actions)[:, None], len(boards), axis=1))
        words = np.array(reference.words(seed, index, 0, 0, 2)).T.tolist()
        noise = np.array(reference.words(seed, index, 0, 0, 4)).T.tolist()
        each = zip(boards, words, noise, strict=True)
        expected = [reference.step(rules, b, actions, w, n) for b, w, n in each]
        after, rewards, own, other, _ = zip(*expected, strict=True)
        assert boards_of(games.get_state()) == list(after)
        np.testing.assert_array_equal(step.rewards.T, rewards)
        np.testing.assert_array_equal(step.took_own.T, own)
        np.testing.assert_array_equal(step.took_other.T, other)
        obs = np.array([seen[board] for board in after])
        np.testing.assert_array_equal(step.obs.swapaxes(0, 1), obs, strict=True)


@pytest.mark.slow
@settings(max_examples=120)
@given(any_rules, st.integers(0, 2**64 - 1))
def test_whole_episodes_under_any_rules(rules, seed):
    check_whole_episodes(rules, seed)


@settings(max_examples=25)
@given(many_rules, st.integers(0, 2**64 - 1))
def test_whole_episodes_of_more_players(rules, seed):
    check_whole_episodes(rules, seed)


@pytest.mark.slow
@settings(max_examples=6)
@given(rules_for(players=st.just(8), grid_size=st.integers(3, 5)), st.integers(0, 2**64 - 1))
def test_whole_episodes_of_eight_players(rules, seed):
    check_whole_episodes(rules, seed)


def check_whole_episodes(rules, seed):
    count, seats = 35, range(rules.players)  # a whole vector of games, and some left over
    games = CoinGameBatch(count, rules=rules)
    for episode in range(2):
        obs = games.reset(seed=None if episode else seed)
        boards = [reference.start(rules, seed, game, episode) for game in range(count)]
        for t in range(rules.max_steps + 1):
            assert boards_of(games.get_state()) == boards
            shown = np.array([[reference.observe(rules, b, p) for b in boards] for p in seats])
            assert obs.dtype == shown.dtype
            assert np.array_equal(obs, shown)
            if t == rules.max_steps:
                break
            actions = fixed_actions(rules, count, t)
            step = games.step(actions)
            took = step.took
            for i in range(count):
                drawn = (reference.words(seed, i, episode, t, why, len(seats)) for why in (2, 4))
                boards[i], *expected = reference.step(rules, boards[i], actions[:, i], *drawn)
                got = step.rewards, step.took_own, step.took_other, took
                assert all(np.array_equal(a[..., i], b) for a, b in zip(got, expected, strict=True))
            assert (step.truncated == (t + 1 == rules.max_steps)).all()
            obs = step.obs


def test_both_take_reds_coin():
    step = batch_at(PRESETS["default"], [((0, 0), (0, 2), (0, 1), None)]).step([[0], [1]])
    assert step.rewards[:, 0].tolist() == [-1, 1]


@pytest.mark.parametrize(("penalty_per", "red"), [("thief", -4), ("coin", -2)])
def test_two_thieves_take_reds_coin(penalty_per, red):
    board = ((2, 2), (0, 0), (0, 2), (0, 1), None, None)
    step = batch_at(make_rules(players=3, penalty_per=penalty_per), [board]).step([[0], [0], [1]])
    assert step.rewards[:, 0].tolist() == [red, 1, 1]
    assert np.argwhere(step.took[..., 0]).tolist() == [[1, 0], [2, 0]]


def assert_fair(observed, chances):
    counts = Counter(observed)
    assert counts.keys() == chances.keys()
    expected = np.array(list(chances.values())) * len(observed) / sum(chances.values())
    assert chisquare([counts[key] for key in chances], expected).pvalue > 1e-4


@pytest.mark.parametrize(
    "fields",
    [
        *({}, {"start": "independent"}, {"coins": 2, "grid_size": 2}),
        *({"rules": "mfos"}, {"rules": "mate"}),
        *({"players": 3, "grid_size": 2}, {"rules": "loqa3", "grid_size": 2}),
    ],
)
def test_starts_are_fair(fields):
    games = CoinGameBatch(150_000, **fields)
    rules = games.rules
    games.reset(seed=1)
    boards = list(reference.all_boards(rules, at_start=True))
    same_players = Counter(board[: rules.players] for board in boards)
    assert_fair(
        boards_of(games.get_state()), {b: 1 / same_players[b[: rules.players]] for b in boards}
    )


@pytest.mark.parametrize("spawn", ["free", "anywhere"])
@pytest.mark.parametrize(
    "board",
    [
        ((0, 0), (0, 2), (0, 1), None),  # a tie
        ((0, 0), (2, 2), None, (0, 1)),
        ((0, 0), (0, 2), (0, 1), (1, 1)),  # a tie, and a coin that stays
        ((0, 0), (2, 2), (0, 1), (2, 1)),  # both coins go
    ],
)
def test_spawns_and_ties_are_fair_and_independent(board, spawn):
    rules = make_rules(tie="random", spawn=spawn, coins=1 if None in board else 2)
    check_fair_step(rules, board)


@pytest.mark.parametrize(
    ("fields", "board"),
    [
        ({"rules": "mate", "tie": "random"}, ((0, 0), (0, 2), (0, 1), None)),
        ({"rules": "mate", "noise": 0.5}, ((0, 2), (0, 1), None, (0, 2))),  # red walks into a wall
        ({"next_owner": "random", "tie": "random", "noise": 1}, ((0, 0), (0, 2), (0, 1), None)),
        ({"rules": "mixed_motive", "noise": 0.3}, ((0, 0), (0, 2), (0, 1), (0, 0))),
        (
            {"rules": "mate4", "grid_size": 3},
            ((0, 0), (0, 2), (1, 1), (2, 2), None, None, (0, 1), None),
        ),
        ({"players": 3, "coins": 3}, ((0, 0), (2, 2), (1, 0), (2, 1), (1, 1), (0, 1))),
        ({"players": 3, "noise": 0.6, "grid_size": 2}, ((0, 0),) * 3 + (None, None, (0, 1))),
    ],
)
def test_owners_and_noise_are_fair_and_independent(fields, board):
    check_fair_step(make_rules(**fields), board)


def check_fair_step(rules, board):
    games = batch_at(rules, [board] * 20_000, seed=2)
    actions = np.arange(rules.players)
    step = games.step(np.repeat(actions[:, None], 20_000, axis=1))
    picks = (map(tuple, each.T.tolist()) for each in (step.took_own, step.took_other))
    observed = list(zip(boards_of(games.get_state()), *picks, strict=True))
    assert_fair(observed, reference.noisy_outcomes(rules, board, actions))
