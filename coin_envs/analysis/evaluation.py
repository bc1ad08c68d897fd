"""`evaluate`: solve a pair of policies, or sample it."""

from typing import Any

import numpy as np

from coin_envs._support.checks import check_int, check_name, check_number
from coin_envs._support.progress import progress_bar
from coin_envs.analysis.outcome import Outcome, outcome_of
from coin_envs.analysis.sampling import sample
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
    blue: Any,
    *,
    rules: RulesLike | None = None,
    method: str = "auto",
    episodes: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    discount: float = 1.0,
    progress: bool = False,
    **fields: Any,
) -> Outcome:
    """Find out how two policies fare against each other.

    Args:
        red: Red's policy, or anything that `as_policy` takes.
        blue: Blue's.
        rules: As for `make_rules`. By default those that the policies were made for, or "default".
        method: "exact" solves the pair. "sample" averages the episodes that `rollout` gives for
            this `seed`. "auto" solves where that is possible and quick, and samples otherwise.
        episodes: How many episodes to sample, by default 100,000. With a `tolerance` it is the most
            to sample, by default as many as that needs.
        tolerance: Sampling stops once both players' `ci95` are at most this.
        seed: The seed of the sampled episodes.
        discount: From 0 to 1. It affects only `discounted_return`.
        progress: Whether to show a bar on standard error when sampling takes long.
        **fields: Changes to the rules, such as `max_steps=16`.

    Returns:
        Both players' figures. Its `exact` says whether they were solved for or sampled.

    Raises:
        ValueError: The policies were made for different rules and none are given, a policy does
            not fit the rules, `method="exact"` cannot solve the pair, or the tolerance needs more
            than 1e9 steps. The message says why.
    """
    options = check_options(method, episodes, seed, discount, tolerance)
    rules, (red, blue) = seat_policies((red, blue), rules, fields)
    return play_pair(red, blue, Solver(rules), progress=progress, **options)


class Solver:
    """Solves pairs under one `Rules`. It keeps each policy's table, unless that is large."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._known: dict[tuple[int, int], tuple[Policy, Table | str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.rules,)  # a policy has another id in another process

    def solve(self, red: Policy, blue: Policy, discount: float, budget: int) -> Outcome:
        """Return the exact outcome, or raise `UnsolvableError` if there is none in the budget."""
        rules = self.rules
        states = board_count(rules) * memory_states(red, rules) * memory_states(blue, rules)
        check_work(states, rules.max_steps, budget)
        picks = expected_picks(self._table(red, 0), self._table(blue, 1), rules)
        discounted = discount ** np.arange(len(picks)) @ picks
        return outcome_of(rules, picks.sum(axis=0), discounted, picks)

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


def play_pair(
    red: Policy,
    blue: Policy,
    solver: Solver,
    *,
    method: str,
    progress: bool = False,
    **options: Any,
) -> Outcome:
    """Do the work of `evaluate` under the solver's rules, with the options of `check_options`."""
    if outcome := try_solving(red, blue, solver, method, options["discount"]):
        return outcome
    total = options["episodes"] if options["tolerance"] is None else None
    with progress_bar("episodes" if progress else None, total) as advance:
        return sample(red, blue, solver.rules, advance=advance, **options)


def try_solving(
    red: Policy, blue: Policy, solver: Solver, method: str, discount: float
) -> Outcome | None:
    """Return the exact outcome, or `None` if under this `method` the pair is to be sampled."""
    if method == "sample":
        return None
    try:
        return solver.solve(red, blue, discount, EXACT_BUDGET if method == "exact" else AUTO_BUDGET)
    except UnsolvableError:
        if method == "exact":
            raise
    return None


def check_options(
    method: Any, episodes: Any, seed: Any, discount: Any, tolerance: Any
) -> dict[str, Any]:
    """Check those options of `evaluate`, and return them by name."""
    if tolerance is not None and check_number("tolerance", tolerance) == 0:
        raise ValueError("tolerance must be above 0; for no error at all, use method='exact'")
    if episodes is None and tolerance is None:
        episodes = 100_000
    return {
        "method": check_name("method", method, ("auto", "exact", "sample")),
        "episodes": episodes
        if episodes is None
        else check_int("episodes", episodes, 1, MAX_STREAMS),
        "seed": check_seed(seed),
        "discount": check_number("discount", discount, 1),
        "tolerance": None if tolerance is None else float(tolerance),
    }
