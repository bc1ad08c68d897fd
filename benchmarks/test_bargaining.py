"""Solving for a bargaining solution. The target for each is under two seconds, once warm."""

from functools import partial

import pytest

from benchmarks.turns import Job
from coin_envs.analysis import optimum

SOLUTIONS = ("utilitarian", "nash", "kalai_smorodinsky", "egalitarian", "maximin")
RED_EARNS = {
    "asymmetric": (2.6129, 1.9552, 1.9547, 1.9096, 0.6362),
    "mixed_motive": (1.0345, 1.2087, 1.2087, 1.3969, 1.3969),
}


@pytest.mark.parametrize("welfare", SOLUTIONS)
@pytest.mark.parametrize("rules", RED_EARNS)
def test_solution(compare, benchmark, rules, welfare):
    """Only the list of the game's states is kept between calls, and nothing that was solved."""
    job = Job(partial(optimum, rules, welfare=welfare))
    (deal,) = compare(f"optimum, {rules}, {welfare}", job, rounds=5)
    known = RED_EARNS[rules][SOLUTIONS.index(welfare)]
    assert deal.reward_per_step[0] == pytest.approx(known, abs=0.002)
    assert benchmark.disabled or benchmark.stats["median"] < 2
