"""A pytest plugin for an install without extras: skip the tests that need one.

A test is skipped if its own code imports a library that is missing, or if the package names a
missing extra. Any other failed import is a fault of the package, and still fails.
"""

import traceback
from pathlib import Path

import pytest

from coin_envs._support.extras import MissingExtraError

TESTS = Path(__file__).parent


def needs_an_extra(error):
    if isinstance(error, pytest.Collector.CollectError):
        error = error.__cause__
    if not isinstance(error, ModuleNotFoundError):
        return isinstance(error, MissingExtraError)
    importer = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    return importer.is_relative_to(TESTS) and not error.name.startswith(("coin_envs", "tests"))


def skip_if_needed(report, call, path):
    if report.failed and call.excinfo and needs_an_extra(call.excinfo.value):
        report.outcome, report.longrepr = "skipped", (str(path), 0, "needs an extra")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return skip_if_needed(report, report.call, collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return skip_if_needed((yield), call, item.path)
