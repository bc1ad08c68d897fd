"""One script of calls that every device must answer with the CPU's bits."""

import numpy as np

from coin_envs import CoinGameBatch
from tests.games import assert_same, fixed_actions

SEED = 2**40 + 5


def host(value):
    return np.asarray(value.cpu() if hasattr(value, "cpu") else value)


def check_against_cpu(games, steps):
    """`games` has `CoinGameBatch`'s calls."""
    rules, count = games.rules, games.num_envs
    cpu = CoinGameBatch(count, rules=rules)
    assert_same(host(games.reset(seed=SEED)), cpu.reset(seed=SEED))
    for t in range(steps):
        actions = fixed_actions(rules, count, t)
        step, expected = games.step(actions), cpu.step(actions)
        for name in (*vars(expected), "took"):
            assert_same(host(getattr(step, name)), getattr(expected, name))
        restart = expected.truncated | (np.arange(count) % 5 == t)
        if restart.any():
            assert_same(host(games.reset(mask=restart)), cpu.reset(mask=restart))
    assert_same(host(games.observe()), cpu.observe())
    assert_same(games.get_state(), cpu.get_state())


def check_refused_games(games):
    """Bad actions and ended games stand still with NaN rewards. Episodes have one step."""
    games.reset(seed=0)
    before = games.get_state()
    step = games.step(np.array([[0, 4, -1, 256, 0], [0, 0, 0, 0, 2**32]]))
    assert np.isnan(host(step.rewards)).tolist() == [[False, True, True, True, True]] * 2
    assert_same(host(games.get_state().positions)[:, 1:], host(before.positions)[:, 1:])
    step = games.step(np.zeros((2, 5), np.int8))
    assert np.isnan(host(step.rewards[0])).tolist() == [True, False, False, False, False]
    assert host(games.get_state().t).tolist() == [1] * 5
