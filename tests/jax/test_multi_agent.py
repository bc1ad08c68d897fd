"""What JaxMARL's training scripts and users ask of the adapter."""

import subprocess
import sys

import jax
import numpy as np
import pytest

from coin_envs.jax import MultiAgentCoinGame, spaces
from tests.games import assert_same


def test_actions_may_be_columns_as_jaxmarls_unbatchify_gives_them():
    env, keys = MultiAgentCoinGame(), jax.random.split(jax.random.key(0), 8)
    state, actions = jax.vmap(env.reset)(keys)[1], np.arange(16).reshape(2, 8) % 5
    flat, columns = (
        jax.vmap(env.step)(keys, state, dict(zip(env.agents, each, strict=True)))
        for each in (actions, actions[..., None])
    )
    assert_same(jax.tree.leaves(columns), jax.tree.leaves(flat))
    with pytest.raises(ValueError, match="shape"):
        env.step(keys[0], env.reset(keys[0])[1], dict.fromkeys(env.agents, np.zeros(2, int)))


def test_render_draws_what_the_other_environments_draw():
    from coin_envs import parallel_env

    env, other = MultiAgentCoinGame("default"), parallel_env(render_mode="rgb_array")
    other.reset(seed=3)
    _, state = env.reset(3)
    assert_same(np.asarray(env.render(state)), other.render())
    with pytest.raises(ValueError, match="one game"):
        env.render(jax.tree.map(lambda x: x[None], state))


@pytest.mark.slow
def test_the_spaces_are_jaxmarls_though_it_was_not_imported():
    code = "import coin_envs.jax as j; print(type(j.MultiAgentCoinGame().action_space()))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "<class 'jaxmarl.environments.spaces.Discrete'>\n"


def test_without_jaxmarl_the_spaces_are_ours(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxmarl.environments", None)
    assert MultiAgentCoinGame().action_space() == spaces.Discrete(5)
