"""The cost of `wait` and `get`, which should grow in line with the number of futures."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from benchmarks.turns import Job
from coin_envs.futures import get, wait
from tests.local_ray import local_ray

COLLECT = {"wait": partial(wait, return_output=True), "get": get}


@pytest.mark.parametrize("call", COLLECT)
def test_threads(compare, call):
    """A thread pool's own cost for each future grows with their number, so that is the measure."""
    count = 10_000
    with ThreadPoolExecutor(1) as pool:

        def job(collect):
            return Job(lambda: collect([pool.submit(abs, -i) for i in range(count)]), count)

        loop = {"plain loop": job(lambda futures: [future.result() for future in futures])}
        results = compare(f"{call}, 10,000 thread futures", job(COLLECT[call]), loop, least=1 / 2)
    assert results == [list(range(count))] * 2


@pytest.mark.ray
def test_ray_tasks(compare):
    """Submitting is timed too, so that tasks finish during the call."""
    pytest.importorskip("ray")
    with local_ray() as ray:
        task = ray.remote(lambda i: i)

        def job(count):
            return Job(lambda: COLLECT["wait"]([task.remote(i) for i in range(count)]), count)

        results = compare(
            "wait, 3,000 Ray tasks", job(3000), {"300 tasks": job(300)}, least=1 / 2, rounds=5
        )
    assert results == [list(range(3000)), list(range(300))]
