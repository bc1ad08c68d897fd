"""How a batch is shared among threads. The tuner is given made-up times, so nothing is timed."""

import pickle
import threading

import pytest

from coin_envs import CoinGameBatch
from coin_envs.engine import threads
from coin_envs.engine.thread_tuner import LONGEST_REST, ThreadTuner, tuner_for
from tests.games import assert_same, fixed_actions, play


def threads_used(tuner, seconds, steps):
    """The number of threads at each step, where a step on n threads takes `seconds(n)`."""
    used = [tuner.best]
    for _ in range(steps):
        used.append(len(tuner.after_step(seconds(used[-1]))))
    return used


@pytest.mark.parametrize("first", [1, 3, 12])
@pytest.mark.parametrize(
    ("seconds", "best"),
    [
        (lambda n: n, {1}),
        (lambda n: 1 / n, {12}),
        (lambda n: 16 / n + n, {3, 4}),
        (lambda n: n**-0.05, {1}),  # too small a gain to occupy another core
    ],
)
def test_the_tuner_finds_the_fastest_number_and_seldom_leaves_it(first, seconds, best):
    used = threads_used(ThreadTuner(2**16, first, 12), seconds, 5000)
    assert max(used) <= 12 and sum(n in best for n in used[1000:]) > 0.98 * 4000


def test_the_tuner_follows_a_machine_that_becomes_busy():
    tuner = ThreadTuner(2**16, 1, 2)
    assert threads_used(tuner, lambda n: 1 / n, 10_000)[-1] == 2
    assert threads_used(pickle.loads(pickle.dumps(tuner)), lambda n: n, LONGEST_REST + 20)[-1] == 1


def test_only_large_batches_on_several_cores_are_tuned(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)
    assert tuner_for(4096, 72 * 4096) is None and tuner_for(8192, 72 * 8192).best == 1
    assert tuner_for(2**20, 72 * 2**20).best == 4
    monkeypatch.setattr(threads, "usable_cores", lambda: 1)
    assert tuner_for(2**20, 72 * 2**20) is None


@pytest.mark.parametrize(("given", "expected"), [(None, {1, 2}), (1, {1}), (3, {3})])
def test_a_batch_tries_other_numbers_of_threads_unless_it_is_given_one(
    monkeypatch, given, expected
):
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    games, twin = (CoinGameBatch(8192, threads=count) for count in (given, 1))
    assert_same(games.reset(seed=0), twin.reset(seed=0))
    used = set()
    for t in range(16):
        used.add(len(games._games.parts))
        assert_same(play(games, 1, t), play(twin, 1, t))
    assert used == expected
    with pytest.raises(ValueError, match="action in game 0"):
        games.step(fixed_actions(games.rules, 8192, 0) + 4)


def test_the_caller_runs_the_parts_that_a_busy_pool_has_not_started(monkeypatch):
    pool, release = threads.Pool(1), threading.Event()
    monkeypatch.setattr(threads, "pool", lambda: pool)
    pool.submit(release.wait, 10)
    done = threads.run(lambda *part: (part, threading.get_ident()), [(0, 1), (1, 2), (2, 3)])
    release.set()
    pool.shutdown()
    assert done == [((start, start + 1), threading.get_ident()) for start in range(3)]
