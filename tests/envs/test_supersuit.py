"""SuperSuit's wrappers, and the ways around their traps that the manual gives."""

import numpy as np
import pytest

import coin_envs

supersuit = pytest.importorskip("supersuit")


def test_a_random_frame_skip_follows_the_seed():
    def lengths(seed):
        env, found = supersuit.frame_skip_v0(coin_envs.parallel_env(), (1, 4)), []
        env.reset(seed=seed)
        for _ in range(6):
            found.append(0)
            while env.agents:
                env.step(dict.fromkeys(env.agents, 0))
                found[-1] += 1
            env.reset()
        return found

    assert lengths(0) == lengths(0) != lengths(1)
    assert 5 <= min(lengths(0)) < max(lengths(0)) < 20


def concatenated(env):
    return supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 4)


def test_copies_play_different_games_if_wrapped_first_or_seeded():
    def boards(envs, **options):
        return len({obs.tobytes() for obs in envs.reset(**options)[0][::2]})

    env = coin_envs.parallel_env(grid_size=16)
    assert boards(concatenated(env)) == 4
    env.reset()
    assert (boards(concatenated(env)), boards(concatenated(env), seed=0)) == (1, 4)


def test_the_last_info_survives_only_without_full_info():
    for full_info in (False, True):
        envs = concatenated(coin_envs.parallel_env(max_steps=1, full_info=full_info))
        envs.reset(seed=0)
        infos = envs.step(np.zeros(8, int))[4]
        assert [np.isnan(info["pick_speed"]) for info in infos] == [full_info] * 8
