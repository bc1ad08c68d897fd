"""The step beside that of the first release, which is taken from the repository's history."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.turns import Job
from coin_envs import PRESETS

RELEASE = "e720bff"
ROOT = Path(__file__).parents[1]
STEPS = 2**22  # in a call, so that the exchange with the other process costs next to nothing


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "coin_envs"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@contextmanager
def stepping(folder, rules, count):
    """A job in a process that imports the package from `folder`. It returns an episode's hash."""
    command = [sys.executable, ROOT / "benchmarks/stepping.py", rules, str(count)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    steps = count * PRESETS[rules].max_steps
    episodes = max(1, STEPS // steps)
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(folder)}, **pipes) as child:
        checksum = int(child.stdout.readline())

        def run():
            print(episodes, file=child.stdin, flush=True)
            assert child.stdout.readline() == "done\n"
            return checksum

        yield Job(run, episodes * steps)


@pytest.mark.parametrize(
    ("rules", "count", "least"),
    [
        ("default", 256, 2),
        ("default", 4096, 1.5),
        ("jaxmarl", 4096, 1.5),
        ("loqa", 4096, 1.3),
        ("default", 65_536, 1.3),
    ],
)
def test_step(compare, first_release, rules, count, least):
    with stepping(ROOT, rules, count) as new, stepping(first_release, rules, count) as old:
        what = f"step, {rules}, {count:,} games"
        ours, theirs = compare(what, new, {"the first release": old}, least=least)
    assert ours == theirs
