"""Scoring a pair of policies, by sampling and exactly."""

from functools import partial

import pytest

from benchmarks.stepping import step_job
from benchmarks.turns import Job
from coin_envs.analysis import evaluate
from coin_envs.policies import TablePolicy


@pytest.mark.parametrize("kind", [pytest.param("scripts", marks=pytest.mark.tour), "tables"])
def test_sampled(compare, kind):
    pair, episodes = ["tit_for_tat", "defect"], 2**19
    if kind == "tables":
        pair = [TablePolicy.from_policy(name) for name in pair]
    job = Job(partial(evaluate, *pair, method="sample", episodes=episodes), episodes * 20)
    steps = {f"step, {count:,} games": step_job("default", count) for count in (4096, 65_536)}
    outcome, *_ = compare(f"sampled evaluate, {kind}", job, steps, least=3 / 4)
    assert outcome.reward_per_step[0] == pytest.approx(-0.030632, abs=0.001)


@pytest.mark.tour
def test_exact(compare):
    score = partial(evaluate, "tit_for_tat", "defect")
    sample = Job(partial(score, method="sample", tolerance=0.0005, episodes=10**7))
    exact, sampled = compare(
        "exact evaluate, warm",
        Job(partial(score, method="exact")),
        {"sampled to ±0.0005": sample},
        least=1,
    )
    assert exact.exact and sampled.ci95.max() <= 0.0005
    assert sampled.reward_per_step == pytest.approx(exact.reward_per_step, abs=0.001)
