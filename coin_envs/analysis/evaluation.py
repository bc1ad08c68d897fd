"""`evaluate`: solve how policies fare together, or sample it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int, check_name, check_number
from coin_envs._support.progress import progress_bar
from coin_envs.analysis.outcome import Outcome, figures_of_picks, outcome_of
from coin_envs.analysis.sampling import Lineup, sample, sample_size
from coin_envs.core.boards import board_count
from coin_envs.core.presets import RulesLike
from coin_envs.core.rules import Rules
from coin_envs.core.streams import MAX_STREAMS, check_seed
from coin_envs.core.table import Table
from coin_envs.policies.loading import seat_policies
from coin_envs.policies.protocol import Policy
from coin_envs.policies.tables.tabulation import memory_states, tabulate
from coin_envs.solver.forward import expected_picks
from coin_envs.solver.limits import AUTO_BUDGET, EXACT_BUDGET, UnsolvableError, check_work

_LARGEST_KEPT_BYTES = 2**23


def evaluate(
    red: Any,
    blue: Any = ...,
    *others: Any,
    rules: RulesLike | None = None,
    method: str = "auto",
    episodes: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    discount: float = 1.0,
    progress: bool = False,
    **fields: Any,
) -> Outcome:
    """Find out how policies fare against each other.

    Args:
        red: Red's policy, or anything that `as_policy` takes.
        blue: Blue's.
        *others: Those of further seats. The last policy given fills the remaining seats.
        rules: As for `make_rules`. By default those that the policies were made for, or "default".
        method: "exact" solves the pair. "sample" averages the episodes that `rollout` gives for
            this `seed`. "auto" solves where that is possible and quick, and samples otherwise.
        episodes: How many episodes to sample, by default 100,000, and fewer in the larger games.
            With a `tolerance` it is the most to sample, by default as many as that needs.
        tolerance: Sampling stops once every player's `ci95` is at most this.
        seed: The seed of the sampled episodes.
        discount: From 0 to 1. It affects only `discounted_return`.
        progress: Whether to show a bar on standard error when sampling takes long.
        **fields: Changes to the rules, such as `max_steps=16`.

    Returns:
        Each player's figures. Its `exact` says whether they were solved for or sampled.

    Raises:
        ValueError: The policies were made for different rules and none are given, a policy does
            not fit the rules, `method="exact"` cannot solve the pair, or the tolerance needs more
            than 1e9 steps. The message says why.
    """
    options = check_options(method, episodes, seed, discount, tolerance)
    rules, policies = seat_policies((red, blue, *others), rules, fields)
    return score([Lineup(policies, options.pop("seed"))], rules, progress=progress, **options)[0]


def score(
    lineups: Sequence[Lineup],
    rules: Rules,
    *,
    method: str,
    executor: Executor | None = None,
    progress: bool = False,
    **options: Any,
) -> list[Outcome]:
    """Solve each lineup that `method` allows, and sample the rest with the other `options`."""
    # A solution does not depend on the seed, so equal policies are solved only once.
    keys = [tuple(map(id, lineup.policies)) for lineup in lineups]
    solve, run = (
        partial(Solver(rules).try_solving, method, options["discount"]),
        partial(run_jobs, executor),
    )
    jobs = {key: partial(solve, each.policies) for key, each in zip(keys, lineups, strict=True)}
    solved: dict[Any, Outcome | None] = dict.fromkeys(jobs)
    if method != "sample":
        solved.update(
            zip(jobs, run(list(jobs.values()), "pairs" if progress else None), strict=True)
        )
    rest = [lineup for key, lineup in zip(keys, lineups, strict=True) if not solved[key]]
    total = None if options["tolerance"] else len(rest) * sample_size(rules, options["episodes"])
    counted = "episodes" if len(rest) == 1 else f"episodes of {len(rest)} pairs"
    with progress_bar(counted if progress else None, total) as advance:
        elsewhere = None if executor is None else run
        sampled = iter(sample(rest, rules, elsewhere, advance, **options) if rest else ())
    return [solved[key] or next(sampled) for key in keys]


def run_jobs(
    executor: Executor | None, jobs: Sequence[Callable[[], Any]], description: str | None = None
) -> Iterator[Any]:
    """Call each job, on the executor if there is one, and yield the results in order."""
    futures = [] if executor is None else [executor.submit(job) for job in jobs]
    try:
        with progress_bar(description, len(jobs)) as advance:
            for call in [future.result for future in futures] or jobs:
                yield call()
                advance()
    finally:
        for future in futures:
            future.cancel()


class Solver:
    """Solves pairs under one `Rules`. It keeps each policy's table, unless that is large."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._known: dict[tuple[int, int], tuple[Policy, Table | str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.rules,)  # a policy has another id in another process

    def try_solving(
        self, method: str, discount: float, policies: Sequence[Policy]
    ) -> Outcome | None:
        """Return the exact outcome, or `None` if under this `method` it is to be sampled."""
        if method == "sample":
            return None
        budget = EXACT_BUDGET if method == "exact" else AUTO_BUDGET
        try:
            return self._solve(policies[0], policies[1], discount, budget)
        except UnsolvableError:
            if method == "exact":
                raise
        return None

    def _solve(self, red: Policy, blue: Policy, discount: float, budget: int) -> Outcome:
        """Return the exact outcome, or raise `UnsolvableError` if there is none in the budget."""
        rules = self.rules
        states = memory_states(red, rules) * memory_states(blue, rules) * board_count(rules)
        check_work(states, rules.max_steps, budget)
        picks = expected_picks(self._table(red, 0), self._table(blue, 1), rules)
        steps = np.einsum("kpi,ti->tkp", figures_of_picks(rules), picks)
        discounted = discount ** np.arange(len(steps)) @ steps[:, 0]
        return outcome_of(rules, steps.sum(axis=0), discounted, steps)

    def _table(self, policy: Policy, player: int) -> Table:
        key = id(policy), player
        found = self._known[key][1] if key in self._known else self._tabulate(policy, player)
        if isinstance(found, str) or found.probs.nbytes <= _LARGEST_KEPT_BYTES:
            self._known[key] = policy, found  # holding the policy keeps its id from being reused
        if isinstance(found, str):
            raise UnsolvableError(found)
        return found

    def _tabulate(self, policy: Policy, player: int) -> Table | str:
        """Return the policy's table, or the reason why it has none."""
        try:
            return tabulate(policy, self.rules, player)
        except UnsolvableError as error:
            return str(error)


def check_options(
    method: Any, episodes: Any, seed: Any, discount: Any = 1.0, tolerance: Any = None
) -> dict[str, Any]:
    """Check those options of `evaluate`, and return them by name."""
    if tolerance is not None and check_number("tolerance", tolerance) == 0:
        raise ValueError("tolerance must be above 0; for no error at all, use method='exact'")
    return {
        "method": check_name("method", method, ("auto", "exact", "sample")),
        "episodes": episodes
        if episodes is None
        else check_int("episodes", episodes, 1, MAX_STREAMS),
        "seed": check_seed(seed),
        "discount": check_number("discount", discount, 1),
        "tolerance": None if tolerance is None else float(tolerance),
    }
