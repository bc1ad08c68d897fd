"""`evaluate`: solve a pair of policies, or sample it."""

from typing import Any

from coin_envs._support.checks import check_int, check_name, check_number
from coin_envs._support.progress import progress_bar
from coin_envs.analysis.outcome import Outcome
from coin_envs.analysis.sampling import sample
from coin_envs.analysis.solving import Solver
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.streams import MAX_STREAMS, check_seed
from coin_envs.policies.loading import as_pair
from coin_envs.policies.protocol import Policy
from coin_envs.solver.limits import AUTO_BUDGET, EXACT_BUDGET, UnsolvableError


def evaluate(
    red: Any,
    blue: Any,
    *,
    rules: str | Rules = "default",
    method: str = "auto",
    episodes: int = 100_000,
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
        rules: A preset's name or a `Rules`.
        method: "exact" solves the pair. "sample" averages the episodes that `rollout` gives for
            this `seed`. "auto" solves where that is possible and quick, and samples otherwise.
        episodes: How many episodes to sample. With a `tolerance`, the most to sample.
        tolerance: Sampling stops once both players' `ci95` are at most this.
        seed: The seed of the sampled episodes.
        discount: From 0 to 1. It affects only `discounted_return`.
        progress: Whether to show a bar on standard error when sampling takes long.
        **fields: Changes to the rules, such as `max_steps=16`.

    Returns:
        Both players' figures. Its `exact` says whether they were solved for or sampled.

    Raises:
        ValueError: A policy does not fit the rules, or `method="exact"` cannot solve the pair.
            The message says why.
    """
    rules = make_rules(rules, **fields)
    options = check_options(method, episodes, seed, discount, tolerance)
    return play_pair(*as_pair(red, blue, rules), Solver(rules), progress=progress, **options)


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
    return {
        "method": check_name("method", method, ("auto", "exact", "sample")),
        "episodes": check_int("episodes", episodes, 1, MAX_STREAMS),
        "seed": check_seed(seed),
        "discount": check_number("discount", discount, 1),
        "tolerance": None if tolerance is None else float(tolerance),
    }
