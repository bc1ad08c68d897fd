"""The Gymnasium and PettingZoo environments, and the time from a new process to its first step."""

import itertools
import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import coin_envs
from benchmarks.stepping import random_actions, step_job
from benchmarks.turns import Job


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        pytest.param("CoinGame-v0", "default", marks=pytest.mark.tour),
        ("AsymCoinGame-v0", "asymmetric"),
    ],
)
def test_make_vec(compare, name, rules):
    envs = gymnasium.make_vec(name, 4096)
    envs.reset(seed=0)
    actions = list(random_actions(coin_envs.PRESETS[rules], 4096)[:, 0].copy())

    def run():
        for action in actions:
            truncated = envs.step(action)[3]
        envs.step(actions[0])  # the autoreset, which is timed but not counted
        return truncated

    job, step = Job(run, 4096 * len(actions)), {"step": step_job(rules, 4096)}
    assert compare(f"make_vec, {name}, 4,096 games", job, step, least=1 / 3)[0].all()


def one_game(name):
    actions = np.random.default_rng(0).integers(2, size=1000).tolist()
    if name == "parallel_env":
        env = coin_envs.parallel_env()
        actions = [{"player_red": action, "player_blue": 1 - action} for action in actions]
    else:
        env = gymnasium.make(name)

    def run():
        env.reset()
        episodes = 0
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if truncated["player_red"] if name == "parallel_env" else terminated or truncated:
                episodes += 1
                env.reset()
        return episodes

    env.reset(seed=0)
    return Job(run, len(actions))


@pytest.mark.tour
@pytest.mark.parametrize("name", ["CoinGame-v0", "parallel_env"])
def test_one_game_beside_cartpole(compare, name):
    least = 1 if name == "CoinGame-v0" else 1 / 1.5
    episodes = compare(name, one_game(name), {"CartPole": one_game("CartPole-v1")}, least=least)
    assert min(episodes) > 10


FIRST_STEP = {
    "batch": "import coin_envs; g = coin_envs.CoinGameBatch(1); g.reset(); g.step([[0], [0]])",
    "gymnasium": "import gymnasium as g; e = g.make('coin_envs:CoinGame-v0'); e.reset(); e.step(0)",
}


@pytest.mark.parametrize(
    ("way", "cache"),
    [
        ("batch", "warm"),
        pytest.param("batch", "cold", marks=pytest.mark.large),
        pytest.param("gymnasium", "warm", marks=pytest.mark.tour),
        pytest.param("gymnasium", "cold", marks=pytest.mark.large),
    ],
)
def test_new_process(compare, tmp_path, way, cache):
    least = {"warm": 1 / 3, "cold": 1 / 20}[cache]
    folders = (tmp_path / str(i) for i in itertools.count())

    def run(code):
        cold = {"NUMBA_CACHE_DIR": str(next(folders))} if cache == "cold" else {}
        return subprocess.run([sys.executable, "-c", code], env=os.environ | cold).returncode

    job, imports = Job(lambda: run(FIRST_STEP[way])), Job(lambda: run("import numba, gymnasium"))
    what = f"process to first step, {way}, {cache}"
    assert compare(what, job, {"imports": imports}, least=least, rounds=3) == [0, 0]
