"""A field that a later release adds to `Rules` changes nothing stored, and is never ignored."""

import subprocess
import sys
from pathlib import Path

import pytest

# The plugin's own tests, and those of the files in tests/data.
TESTS = [
    "tests/promises/dummy_field.py",
    "tests/promises/test_stored_files.py",
    "tests/core/test_trajectories.py",
    "tests/datasets/test_read.py::test_format_1_opens_for_good",
    "tests/policies/test_tables.py::test_a_format_1_policy_still_opens_and_carries_its_rules",
]


@pytest.mark.slow
def test_with_a_dummy_field():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.promises.dummy_field", *TESTS]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
