"""Steps of three to eight players, beside filling memory and beside two players."""

import numpy as np
import pytest

from benchmarks.stepping import episode, random_actions
from benchmarks.turns import Job
from coin_envs import CoinGameBatch

COUNT, TOUR = 4096, pytest.mark.tour


def on_one_thread(rules, **fields):
    """An episode as a job in game steps, and the bytes that one step of all games returns."""
    games = CoinGameBatch(COUNT, rules=rules, threads=1, **fields)
    actions = random_actions(games.rules, COUNT)
    job = Job(episode(games, actions), COUNT * len(actions))
    return job, sum(array.nbytes for array in vars(job.run()).values())


@pytest.mark.parametrize(
    "rules", [*(pytest.param(name, marks=TOUR) for name in ("mate4", "reciprocators")), "loqa3"]
)
def test_players_beside_fill(compare, rules):
    job, size = on_one_thread(rules)
    memory = np.zeros(size, np.uint8)
    fill, least = {"fill": Job(lambda: memory.fill(1), COUNT)}, None if rules == "loqa3" else 0.2
    step, _ = compare(f"step, {rules}, {COUNT:,} games", job, fill, least=least, rounds=11)
    assert step.truncated.all() and memory.all()


@pytest.mark.parametrize("rules", ["reciprocators", "mate4"])
@pytest.mark.parametrize(
    "players", [3, *(pytest.param(p, marks=pytest.mark.large) for p in (4, 6, 8))]
)
def test_cost_grows_no_faster_than_the_output(compare, rules, players):
    """Both sides count the bytes that they return, on 5x5, so the target is an equal rate."""
    jobs = []
    for count in (players, 2):
        job, size = on_one_thread(rules, players=count, grid_size=5, max_steps=16)
        jobs.append(Job(job.run, 16 * size))
    what = f"bytes of steps, {rules} on 5x5, {players} players"
    many, two = compare(what, jobs[0], {"2 players": jobs[1]}, least=1, rounds=11)
    assert (len(many.obs), len(two.obs)) == (players, 2)
