"""What JaxMARL's training scripts and users ask of the adapter."""

import subprocess
import sys

import jax
import numpy as np
import pytest

from coin_envs.jax import MultiAgentCoinGame, spaces
from tests.games import assert_same


def test_actions_may_be_columns_as_jaxmarls_unbatchify_gives_them():
    env, key = MultiAgentCoinGame("default"), jax.random.key(0)
    _, state = env.reset(3)
    flat, columns = (
        env.step_env(key, state, dict(zip(env.agents, actions, strict=True)))
        for actions in (np.array([1, 2]), jax.numpy.array([[1], [2]]))
    )
    assert_same(jax.tree.leaves(columns), jax.tree.leaves(flat))
    with pytest.raises(ValueError, match="shape"):
        env.step(key, state, dict.fromkeys(env.agents, np.zeros(2, int)))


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
    pytest.importorskip("jaxmarl")
    code = """
import io, sys, coin_envs.jax
streams = sys.stdout, sys.stderr = io.StringIO(), io.StringIO()  # as a notebook sets them
space = coin_envs.jax.MultiAgentCoinGame().action_space()
print(type(space).__module__, (sys.stdout, sys.stderr) == streams, file=sys.__stdout__)"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.splitlines()[-1] == "jaxmarl.environments.spaces True"


def test_without_jaxmarl_the_spaces_are_ours(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxmarl.environments", None)
    assert MultiAgentCoinGame().action_space() == spaces.Discrete(5)
