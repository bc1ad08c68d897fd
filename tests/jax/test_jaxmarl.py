"""The `jaxmarl` preset, and the manual's table of its arguments, against JaxMARL itself."""

import dataclasses

import jax
import numpy as np
import pytest
from jaxmarl import make

from coin_envs import CoinGameBatch

pytestmark = pytest.mark.slow
COUNT = 4096


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {}),
        ({"cnn": True, "egocentric": True}, {"obs_flat": False, "obs_view": "egocentric"}),
        ({"shared_rewards": True}, {"shared_reward": True}),
        ({"payoff_matrix": [[1, 2, -3], [4, 5, -6]]}, {"payoffs": [[1, 2, -3], [5, 4, -6]]}),
    ],
)
def test_a_step_is_jaxmarls(theirs, ours):
    env, games = make("coin_game", **theirs), CoinGameBatch(COUNT, rules="jaxmarl", **ours)
    keys = jax.random.split(jax.random.key(0), (2, COUNT))
    actions = np.random.default_rng(0).integers(5, size=(2, COUNT))
    obs, state = jax.jit(jax.vmap(env.reset))(keys[0])
    games.reset(seed=0)
    positions = np.array([state.red_pos, state.blue_pos])
    coins = np.array([state.red_coin_pos, state.blue_coin_pos])
    games.set_state(dataclasses.replace(games.get_state(), positions=positions, coins=coins))
    np.testing.assert_array_equal(games.observe(), np.array([obs["0"], obs["1"]]), strict=True)

    moves = {"0": actions[0], "1": actions[1]}
    obs, state, rewards, _, _ = jax.jit(jax.vmap(env.step))(keys[1], state, moves)
    step = games.step(actions)
    np.testing.assert_array_equal(step.rewards, [rewards["0"], rewards["1"]])
    np.testing.assert_array_equal(games.get_state().positions, [state.red_pos, state.blue_pos])
    # A taken coin comes back by each side's own chance.
    quiet = ~(step.took_own | step.took_other).any(axis=0)
    assert 0.5 < quiet.mean() < 0.8
    np.testing.assert_array_equal(step.obs[:, quiet], np.array([obs["0"], obs["1"]])[:, quiet])
