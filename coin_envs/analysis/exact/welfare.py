"""`optimum`: the deal that a welfare function prefers, as a pair of policies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.tables import Grid, Report
from coin_envs.analysis.exact.bargains import Bargaining, Welfare, check_norm, norm_name
from coin_envs.analysis.exact.pareto import frontier
from coin_envs.core.presets import RulesLike, describe, make_rules
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.table import Table
from coin_envs.policies.loading import TablePolicy
from coin_envs.solver.dynamics import dynamics
from coin_envs.solver.joint import NO_MEMORY, Plan, joint_game

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Optimum(Report):
    """A pair of policies on the Pareto frontier. It prints as a table.

    Attributes:
        red: Red's part. It knows the clock, and counts on blue playing its own part.
        blue: Blue's part.
        reward_per_step: float64 (2,), what red and blue earn together.
        threats: float64 (2,), as in `Frontier`.
        name: The welfare function or the weights that chose it.
        rules: The game's rules.
    """

    red: TablePolicy
    blue: TablePolicy
    reward_per_step: np.ndarray
    threats: np.ndarray
    name: str
    rules: Rules

    def plot(self) -> "Figure":
        """Draw the deal on the game's frontier, and return the figure."""
        from coin_envs.analysis.exact.plots import frontier_figure

        return frontier_figure(frontier(self.rules), {self.name: self.reward_per_step}, None)

    def _report(self) -> Iterator[str | Grid]:
        yield f"The optimum for {self.name} under {describe(self.rules)}"
        pairs = zip(PLAYERS, self.reward_per_step, self.threats, strict=True)
        rows = [[name, *(f"{x:z.4f}" for x in (u, d, u - d))] for name, u, d in pairs]
        yield Grid(["player", "reward per step", "threat", "gain over the threat"], rows)


def optimum(
    rules: RulesLike = "default",
    *,
    welfare: Welfare | None = None,
    weights: Sequence[float] | None = None,
    **fields: Any,
) -> Optimum:
    """Solve for the point of the Pareto frontier that a welfare function prefers.

    Args:
        rules: A preset's name, a `Rules` or a dict.
        welfare: What to maximize. "utilitarian", the default, is the sum of the rewards, and
            "maximin" the lesser of them. "nash" is the product of the gains over the threats, and
            "egalitarian" the lesser gain. "kalai_smorodinsky" is the lesser gain as a share of the
            most that the player could gain. A function `(red, blue)` gets the rewards per step.
        weights: In place of `welfare`, how much red's and blue's reward count in a sum. They are
            at least 0, and not both 0. Of equally good pairs it takes one with the largest sum.
        **fields: Changes to the rules, as for `make_rules`.

    Returns:
        Both policies, and their exact reward per step. They use no chance, so a point between two
        corners is met only as nearly as a choice of whole actions allows.

    Raises:
        ValueError: Both `welfare` and `weights` are given, or the game is too large to solve, or
            the welfare counts gains over the threats and no deal gives both players one.
    """
    rules, norm = make_rules(rules, **fields), check_norm(welfare, weights, "utilitarian")
    bargaining = Bargaining(rules)
    plan = bargaining.plan(norm)
    red, blue = (part_of(plan, rules, player, f"optimum_{PLAYERS[player]}") for player in (0, 1))
    return Optimum(red, blue, plan.reward_per_step, bargaining.threats, norm_name(norm), rules)


def part_of(plan: Plan, rules: Rules, player: int, name: str) -> TablePolicy:
    """Return one player's part of a plan, as a policy for that seat."""
    states = joint_game(rules, merged=False).state_of
    actions = plan.actions[:, states[dynamics(rules).swapped] if player else states, player]
    probs = np.eye(rules.num_actions)[actions]
    table = Table(probs[:, None], NO_MEMORY, start=0, horizon=rules.max_steps)
    policy = TablePolicy(name, rules, (table,))
    policy.player = player
    return policy
