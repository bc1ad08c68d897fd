"""The `compare` fixture, which every benchmark uses.

With COIN_ENVS_TIMINGS set to a file, each comparison is timed and adds a line to that file.
Otherwise each job runs once, at its smallest size, which only tests that the benchmarks work.
"""

import json
import os

import pytest

import tests.local_ray  # noqa: F401  (it must come before Ray)
from benchmarks.turns import in_turns, row

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
TIMINGS = os.environ.get("COIN_ENVS_TIMINGS")


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and not TIMINGS:
        pytest.skip("a smaller size runs the same code")


@pytest.fixture
def compare():
    """Time our `Job` in turns with those `beside` it, and return what each job returned.

    The target is that ours reaches `least` times the rate of the fastest of them.
    """

    def run(what, ours, beside=None, *, least=None, rounds=21):
        jobs = {"ours": ours, **(beside or {})}
        results = [job.run() for job in jobs.values()]
        if TIMINGS:
            seconds = in_turns(jobs, rounds)
            with open(TIMINGS, "a", encoding="utf-8") as file:
                print(json.dumps(row(what, seconds.pop("ours"), seconds, least)), file=file)
        return results

    return run
