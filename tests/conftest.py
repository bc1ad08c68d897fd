"""Settings and fixtures for the whole suite."""

import os
import shlex
from collections import Counter

import pytest
from hypothesis import settings

from coin_envs.cli import main
from tests.local_ray import local_ray

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

LONGEST = ("tests/test_docs.py", "benchmarks/*")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark what starts Ray as slow. With several workers, hand out the slowest files first."""
    for item in items:
        if item.get_closest_marker("ray") or "ray_cluster" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    if hasattr(config, "workerinput"):
        # Short files at the end keep one worker from waiting long for the other.
        slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
        items.sort(key=lambda item: (not any(map(item.path.match, LONGEST)), -slow[item.path]))


@pytest.fixture(scope="module")
def ray_cluster():
    with local_ray() as ray:
        yield ray


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder. Gives its output, or its error if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(shlex.split(line)) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run
