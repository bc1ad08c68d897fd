"""Whole episodes between tables, and the threads that play them."""

import subprocess
import sys

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.engine import table_play
from coin_envs.policies import as_policy


def tables(rules):
    return [as_policy(name).table(rules, p) for p, name in enumerate(["tit_for_tat", "random"])]


@pytest.mark.parametrize(("steps_per_call", "max_steps"), [(2**11, 7), (2**6, 11)])
def test_the_picks_are_those_of_rollout(monkeypatch, steps_per_call, max_steps):
    monkeypatch.setattr(table_play, "_STEPS_PER_CALL", steps_per_call)
    rules = make_rules(max_steps=max_steps, noise=0.1)
    blocks = table_play.play_tables(*tables(rules), rules, range(5, 700), 3, 0.9, 6)
    counts, by_step, discounted = zip(*blocks, strict=True)
    played = rollout("tit_for_tat", "random", rules=rules, episodes=700, seed=3)
    picks = np.stack([played.took_own, played.took_other], -1)[5:].reshape(695, max_steps, 4)
    np.testing.assert_array_equal(np.hstack(counts).T, picks.sum(axis=1))
    np.testing.assert_array_equal(sum(by_step), picks.sum(axis=0)[:6])
    np.testing.assert_allclose(sum(discounted), 0.9 ** np.arange(max_steps) @ picks.sum(axis=0))


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=200)


@pytest.mark.slow
@pytest.mark.parametrize("warm", [True, False])
def test_a_thread_that_outlives_the_script_can_step_on_several_threads(warm):
    code = f"""import threading, coin_envs
def play():
    print(coin_envs.CoinGameBatch(200, threads=3).reset(seed=0).sum())
if {warm}: play()
threading.Thread(target=lambda: (threading.main_thread().join(), play())).start()"""
    done = python(code)
    assert done.stdout.split() == ["1200"] * (1 + warm), done.stderr


def test_an_interrupt_stops_the_threads_in_the_middle_of_an_episode(monkeypatch):
    calls, real = [], table_play.play_steps
    monkeypatch.setattr(table_play, "play_steps", lambda *a: (calls.append(1), real(*a)))
    rules, pool = make_rules(max_steps=2**26), table_play.threads.Pool(2)

    def interrupted(executor, play, blocks, ahead):
        executor.submit(play, next(blocks))
        while not calls:
            pass
        raise KeyboardInterrupt

    monkeypatch.setattr(table_play.threads, "pool", lambda: pool)
    monkeypatch.setattr(table_play.threads, "in_order", interrupted)
    with pytest.raises(KeyboardInterrupt):
        next(table_play.play_tables(*tables(rules), rules, range(16), 0, 1.0, 0))
    pool.shutdown()
    assert len(calls) < 2**26 // 2**14 // 4
