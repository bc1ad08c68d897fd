"""Assigning an attribute of a live environment takes effect or raises, and its seeds are true."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import coin_envs
from coin_envs import make_rules
from tests.envs.test_gymnasium import Echo
from tests.games import assert_same

SINGLE = partial(gymnasium.make, "CoinGame-v0")
VECTOR = partial(gymnasium.make_vec, "CoinGame-v0", 3)
EVERY_FORM = pytest.mark.parametrize(
    "make", [SINGLE, VECTOR, coin_envs.parallel_env, coin_envs.env]
)
GYMNASIUM = pytest.mark.parametrize("make", [SINGLE, VECTOR])


def step(env, action):
    """Play one step of any form. Return what can be seen, and whether the episode has ended."""
    if hasattr(env, "last"):
        env.step(action), env.step(action)
        return env.last()[:2], env.last()[3]
    if hasattr(env, "agents"):
        return env.step(dict.fromkeys(env.agents, action))[:2], not env.agents
    result = env.step(np.full(env.action_space.shape, action))
    return result[:2], np.all(result[3])


def finish(env):
    seen, ended = [], False
    while not ended:
        result, ended = step(env, len(seen) ** 2 % 7 % 4)
        seen.append(result)
    return seen


def episode(env, seed=None):
    env.reset(seed=seed)
    return finish(env)


@EVERY_FORM
def test_new_rules_hold_from_the_next_reset(make):
    new = make_rules("asymmetric", max_steps=30, edges="walls", coins=2, obs_view="shared")
    env, old, fresh = make(), make(), make(rules=new, noise=0.5, render_mode="ansi")
    for each in (env, old, fresh):
        each.reset(seed=0)
    env.rules, env.noise, env.render_mode = new.to_dict(), 0.5, "ansi"
    assert env.rules == old.rules and "#" not in str(env.render())
    assert_same(finish(env), finish(old))
    assert env.rules == fresh.rules
    assert_same(episode(env), episode(fresh))
    assert env.render() == fresh.render()


@EVERY_FORM
def test_what_cannot_take_effect_raises_and_changes_nothing(make):
    env = make()
    for name, value in [
        *[("rules", rules) for rules in ("pax", "loqa", make_rules(grid_size=5))],
        *[("grid_size", 2), ("obs_dtype", "int8"), ("moves", ["up", "down"])],
    ]:
        with pytest.raises(ValueError, match=r"rules would change the \w+_space"):
            setattr(env, name, value)
    for name in ("player", "full_info", "num_envs", "threads", "np_random_seed", "action_space"):
        with pytest.raises(AttributeError, match=name):
            setattr(env, name, 1)
    for name in ("opponent", "render_mode", "np_random", "max_steps"):
        with pytest.raises((AttributeError, TypeError, ValueError)):
            setattr(env, name, "nothing")
    assert_same(episode(env, 0), episode(make(), 0))


@GYMNASIUM
def test_a_new_opponent_plays_from_the_next_reset(make):
    env, old, fresh = (make(opponent=each) for each in ("cooperate", "cooperate", "defect"))
    for each in (env, old, fresh):
        each.reset(seed=0)
    env.opponent = "defect"
    assert_same(finish(env), finish(old))
    assert_same(episode(env), episode(fresh))
    env.opponent = "pola_defect"
    with pytest.raises(ValueError, match="one coin"):
        env.coins = 2
    assert env.coins == 1


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_automatic_resets_take_up_changes_as_sync_does(mode):
    native = VECTOR(max_steps=6, autoreset_mode=mode)
    sync = VECTOR(max_steps=6, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    changes = {2: ("max_steps", 9), 20: ("opponent", Echo()), 23: ("opponent", "tit_for_tat")}
    assert_same(native.reset(seed=0), sync.reset(seed=0))
    for t, actions in enumerate(np.random.default_rng(0).integers(4, size=(50, 3))):
        if t in changes:
            setattr(native, *changes[t])
            sync.set_attr(*changes[t])
        if t in (18, 22):  # the games are out of step from here on
            for env in (native, sync):
                env.reset(options={"reset_mask": np.arange(3) == t % 3})
        assert_same(native.step(actions), sync.step(actions))
    native.noise = 0.5
    for call in (
        partial(native.step, actions),
        partial(native.reset, options={"reset_mask": actions == actions[0] + 9}),
    ):
        with pytest.raises(RuntimeError, match="one set of rules"):
            call()


@GYMNASIUM
def test_the_spec_makes_the_environment_as_it_is_now(make):
    env = make(rules="pola", max_steps=30)
    assert env.spec.max_episode_steps == 30
    env.max_steps, env.opponent = 40, "defect"
    assert env.spec.max_episode_steps == env.max_episode_steps == 40
    assert_same(episode(make.func(env.spec), 1), episode(env, 1))


def test_max_episode_steps_is_the_length_of_a_vectors_episodes():
    for steps in (7, 20, 100):
        envs = VECTOR(max_episode_steps=steps)
        assert len(episode(envs)) == envs.spec.max_episode_steps == steps
    with pytest.raises(ValueError, match="contradicts max_steps=10"):
        VECTOR(max_episode_steps=30, max_steps=10)
    with pytest.raises(ValueError, match="max_episode_steps=7"):
        VECTOR(max_episode_steps=7).max_steps = 30


@EVERY_FORM
def test_the_reported_seed_and_an_assigned_generator_replay_the_games(make):
    env, other = make(), make()
    played = [episode(env), episode(env)]
    assert_same([episode(other, env.np_random_seed), episode(other)], played)

    def with_generator(each, seed):
        each.np_random = np.random.default_rng(seed)
        return repr([episode(each), episode(each)])

    assert with_generator(env, 3) == with_generator(make(), 3) != with_generator(other, 4)
    assert env.np_random_seed == -1
    assert_same([episode(env, 5), episode(env)], [episode(other := make(), 5), episode(other)])


def test_a_vector_reports_no_seed_that_would_not_replay_it():
    envs = VECTOR()
    for options in ({"seed": [4, 9, 2]}, {"seed": 1, "options": {"reset_mask": np.arange(3) < 1}}):
        envs.reset(**options)
        assert envs.np_random_seed == -1


def test_a_step_before_the_first_reset_raises_gymnasiums_error():
    with pytest.raises(gymnasium.error.ResetNeeded):
        SINGLE().step(0)
