"""`optimum`: the most that both players can earn together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.checks import check_number
from coin_envs.core.picks import PICK_CODES
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.table import Table
from coin_envs.policies.tables.policy import TablePolicy, table_policy
from coin_envs.solver.dynamics import dynamics
from coin_envs.solver.joint import Plan, best_plan


@dataclass(frozen=True, eq=False)
class Optimum:
    """The pair of policies with the largest weighted sum of rewards.

    Attributes:
        red: Red's part. It knows the clock, and counts on blue playing its own part.
        blue: Blue's part.
        reward_per_step: float64 (2,), what red and blue earn together.
    """

    red: TablePolicy
    blue: TablePolicy
    reward_per_step: np.ndarray


def optimum(
    rules: str | Rules = "default", *, weights: Sequence[float] = (1, 1), **fields: Any
) -> Optimum:
    """Solve for both players together, by backward induction.

    Among equally good pairs it takes one with the largest plain sum, so that neither player could
    earn more without the other earning less, even where a weight is 0.

    Args:
        rules: A preset's name or a `Rules`.
        weights: How much red's and blue's reward count. They are at least 0, and not both 0.
        **fields: Changes to the rules, as for `make_rules`.

    Returns:
        Both policies, and their exact reward per step.

    Raises:
        ValueError: The weights are not as above, or the game is too large to solve.
    """
    rules = make_rules(rules, **fields)
    plan = best_plan(rules, check_weights(weights))
    red, blue = (_part(plan, rules, player) for player in (0, 1))
    return Optimum(red, blue, plan.totals / rules.max_steps)


def check_weights(weights: Any) -> np.ndarray:
    """Return red's and blue's weight as float64 (2,), or raise."""
    if np.shape(weights) != (2,):
        raise ValueError(f"weights must be two numbers, red's and blue's; got {weights!r}")
    checked = np.array([check_number("a weight", weight) for weight in weights])
    if not checked.any():
        raise ValueError("at least one of the weights must be above 0")
    return checked


def _part(plan: Plan, rules: Rules, player: int) -> TablePolicy:
    actions = plan.actions[:, dynamics(rules).swapped if player else slice(None), player]
    probs, no_memory = np.eye(rules.num_actions)[actions], np.zeros((1, PICK_CODES), np.int64)
    table = Table(probs[:, None], no_memory, start=0, horizon=rules.max_steps)
    policy = table_policy(f"optimum_{PLAYERS[player]}", rules, (table,))
    policy.player = player
    return policy
