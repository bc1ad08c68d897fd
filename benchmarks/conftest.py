"""The `compare` fixture, which every benchmark uses, and the table of ratios that ends a run."""

import os
import pkgutil

import pytest

import tests.local_ray  # noqa: F401  (it must come before Ray)
from benchmarks.report import missed_targets, table
from benchmarks.turns import in_turns, summarize

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
ROWS = pytest.StashKey[list]()


@pytest.fixture
def compare(benchmark, request):
    """Time our `Job` in turns with those `beside` it, and return what each job returned.

    The target is that ours reaches `least` times the rate of the fastest of them. Under
    `--benchmark-disable` each job runs once, which only tests that the benchmark works.
    """
    if benchmark.disabled and request.node.get_closest_marker("large"):
        pytest.skip("a cheaper case runs the same code")
    clock = pkgutil.resolve_name(request.config.getoption("benchmark_timer"))

    def run(what, ours, beside=None, *, least=None, rounds=21):
        peers = beside or {}
        first = benchmark(ours.run) if benchmark.disabled else ours.run()
        results = [first, *(job.run() for job in peers.values())]
        if benchmark.enabled:
            summary = summarize(*in_turns(benchmark, clock, ours, peers, rounds))
            benchmark.extra_info.update(what=what, **summary, target=least)
            request.config.stash.setdefault(ROWS, []).append(benchmark.extra_info)
        return results

    return run


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(ROWS, None):
        terminalreporter.section("rates and ratios")
        terminalreporter.write_line("\n".join([table(rows), *missed_targets(rows)]))
