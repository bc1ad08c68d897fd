import copy
import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as official
from pettingzoo.test.state_test import state_test

import coin_envs
from tests.games import assert_same

AGENTS = ["player_red", "player_blue"]


@pytest.mark.filterwarnings("ignore:We recommend agents to be named")
@pytest.mark.parametrize("name", coin_envs.PRESETS)
def test_pettingzoos_own_tests(name):
    aec, parallel = partial(coin_envs.env, rules=name), partial(coin_envs.parallel_env, rules=name)
    official.api_test(aec(), num_cycles=200)
    official.parallel_api_test(parallel(), num_cycles=200)
    official.seed_test(aec)
    official.parallel_seed_test(parallel)
    state_test(aec(), parallel())
    official.render_test(aec)
    official.max_cycles_test(SimpleNamespace(env=aec, parallel_env=parallel))


def test_both_forms_play_the_episode_that_rollout_plays():
    played = coin_envs.rollout("defect", "cooperate", episodes=1, rules="loqa", seed=2)
    parallel, aec = coin_envs.parallel_env(rules="loqa"), coin_envs.env(rules="loqa")
    assert parallel.reset(seed=2)[1] == {agent: {} for agent in AGENTS}
    aec.reset(seed=2)
    for t, actions in enumerate(played.actions[0]):
        obs, rewards, _, _, infos = parallel.step(dict(zip(AGENTS, actions, strict=True)))
        for action in actions:
            aec.step(action)
        for i, agent in enumerate(AGENTS):
            assert_same([obs[agent], aec.observe(agent)], [played.obs[0, t + 1, i]] * 2)
            assert rewards[agent] == aec.rewards[agent] == played.rewards[0, t, i]
        assert_same(parallel.state(), obs["player_red"])
    assert parallel.agents == []
    assert infos["player_blue"]["own_picks"] == played.took_own[0, :, 1].sum()


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_both_forms_are_in_the_registry():
    for form, kind in (("parallel", pettingzoo.ParallelEnv), ("aec", pettingzoo.AECEnv)):
        env = pettingzoo.make(form, "coin_envs/coin_game-v0", rules="loqa")
        assert isinstance(env, kind) and env.rules == coin_envs.PRESETS["loqa"]


def test_blue_cannot_see_reds_move():
    seen = []
    for action in range(4):
        env = coin_envs.env(render_mode="ansi")
        env.reset(seed=0)
        env.step(action)
        assert env.agent_selection == "player_blue"
        seen.append([*env.last(), env.state(), env.render()])
    assert_same(seen, seen[:1] * 4)


def test_max_cycles_is_max_steps():
    env = coin_envs.env(max_cycles=5)
    env.max_cycles = 2
    env.reset()
    for _ in range(4):
        env.step(0)
    assert env.last()[3]
    with pytest.raises(ValueError, match="must be None"):
        env.step(0)
    with pytest.raises(ValueError, match="contradicts"):
        coin_envs.parallel_env(max_cycles=5, max_steps=6)


def test_the_share_is_left_out_when_nothing_was_taken():
    env, infos = coin_envs.parallel_env(max_steps=1, grid_size=64), []
    env.reset(seed=0)
    infos = env.step(dict.fromkeys(AGENTS, 0))[4]["player_red"]
    assert infos["pick_speed"] == 0 and "pick_own_color" not in infos


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"player_red": 0}, "no action for player_blue"),
        ({"player_red": 0, "player_blu": 0}, "did you mean 'player_blue'"),
        ({"player_red": 1, "player_blue": 256}, "player_blue's action is 256"),
        ([0, 0], "dict"),
    ],
)
def test_bad_actions_move_nothing(actions, message):
    env = coin_envs.parallel_env()
    env.reset(seed=0)
    good = dict.fromkeys(AGENTS, np.array(2))
    env.step(good)
    twin = copy.deepcopy(pickle.loads(pickle.dumps(env)))
    with pytest.raises((ValueError, TypeError), match=message):
        env.step(actions)
    assert_same(env.step(good), twin.step(good))


def test_a_bad_first_move_is_refused_at_once():
    env = coin_envs.env()
    with pytest.raises(RuntimeError, match="reset"):
        env.step(0)
    env.reset()
    with pytest.raises(ValueError, match="player_red's action is -1"):
        env.step(-1)
    assert env.agent_selection == "player_red"
