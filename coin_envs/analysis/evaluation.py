"""`evaluate`: solve a pair of policies, or sample it."""

from typing import Any

from coin_envs._support.checks import check_int, check_name, check_number
from coin_envs._support.progress import progress_bar
from coin_envs.analysis.exact import solve
from coin_envs.analysis.outcome import Outcome
from coin_envs.analysis.sampling import sample
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.streams import MAX_STREAMS, check_seed
from coin_envs.policies.loading import as_pair
from coin_envs.solver.limits import AUTO_BUDGET, EXACT_BUDGET, UnsolvableError


def evaluate(
    red: Any,
    blue: Any,
    *,
    rules: str | Rules = "default",
    method: str = "auto",
    episodes: int = 100_000,
    seed: int = 0,
    discount: float = 1.0,
    progress: bool = False,
) -> Outcome:
    """How two policies, or whatever `as_policy` takes, fare against each other.

    Args:
        method: "exact" solves, or raises `ValueError` with the reason why it cannot. "sample"
            averages the episodes that `rollout` gives for this `seed`. "auto" solves where that
            is possible and quick, and samples otherwise; `Outcome.exact` says which.
        episodes: How many to sample.
        discount: From 0 to 1, for `discounted_return` alone.
        progress: Whether to show a bar on standard error when sampling takes long.
    """
    game = make_rules(rules)
    method, episodes, seed, discount = check_options(method, episodes, seed, discount).values()
    pair = as_pair(red, blue, game)
    if method != "sample":
        try:
            return solve(*pair, game, discount, EXACT_BUDGET if method == "exact" else AUTO_BUDGET)
        except UnsolvableError:
            if method == "exact":
                raise
    with progress_bar("episodes" if progress else None, episodes) as advance:
        return sample(*pair, game, episodes, seed, discount, advance)


def check_options(method: Any, episodes: Any, seed: Any, discount: Any) -> dict[str, Any]:
    """Those options of `evaluate`, checked."""
    return {
        "method": check_name("method", method, ("auto", "exact", "sample")),
        "episodes": check_int("episodes", episodes, 1, MAX_STREAMS),
        "seed": check_seed(seed),
        "discount": check_number("discount", discount, 1),
    }
