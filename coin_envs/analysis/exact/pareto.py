"""`frontier`: the rewards at which neither player can gain without the other losing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.tables import Grid, Report
from coin_envs.analysis.evaluation import evaluate
from coin_envs.analysis.exact.bargains import FROM_THREATS, Bargaining, no_deal
from coin_envs.core.presets import RulesLike, describe, make_rules
from coin_envs.core.rules import Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN = 15
_SCRIPTS = {"both cooperate": "cooperate", "both defect": "defect"}


@dataclass(frozen=True, eq=False, repr=False)
class Frontier(Report):
    """The Pareto frontier of a game. It prints as a table.

    Every figure is a reward per step, red's and then blue's.

    Attributes:
        rules: The game's rules.
        points: float64 (k, 2), the corners, in rising order of red's reward.
        weights: float64 (k, 2), weights for which `optimum` gives each corner. Each row sums to 1.
        threats: float64 (2,), what each player earns at best if, at every step, the other picks the
            move that leaves it least.
        solutions: The point (2,) that `optimum` gives for each named `welfare`. If no deal gives
            both players more than their threats, only "utilitarian" and "maximin" are there.
        references: The points (2,) "largest sum", "both cooperate" and "both defect". The last two
            are the scripts of those names.
    """

    rules: Rules
    points: np.ndarray
    weights: np.ndarray
    threats: np.ndarray
    solutions: Mapping[str, np.ndarray]
    references: Mapping[str, np.ndarray]

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the frontier, with the threats, the solutions and the two scripts.

        Args:
            ax: Matplotlib axes to draw on. By default there is a new figure, with a close-up of
                the deals that beat both threats if those lie close together.

        Returns:
            The figure.
        """
        from coin_envs.analysis.exact.plots import frontier_figure

        return frontier_figure(self, self.solutions, ax)

    def _report(self) -> Iterator[str | Grid]:
        yield f"Reward per step under {describe(self.rules)}"
        scripts = {f"{name} (scripts)": self.references[name] for name in _SCRIPTS}
        named = {"threats": self.threats, **self.solutions, **scripts}
        rows = [[name, *_cells([*point, sum(point)])] for name, point in named.items()]
        yield Grid(["point", "red", "blue", "sum"], rows)
        if "nash" not in self.solutions:
            yield f"Left out: {', '.join(FROM_THREATS)}, since {no_deal(self.threats)}."
        # Corners crowd together, so a long list is thinned to even distances along the frontier.
        count = len(self.points)
        along = np.cumsum([0, *np.linalg.norm(np.diff(self.points, axis=0), axis=1)])
        evenly = np.abs(along - np.linspace(0, along[-1], _ROWS_SHOWN)[:, None]).argmin(axis=1)
        shown = np.arange(count) if count <= _ROWS_SHOWN else np.unique(evenly)
        yield f"The frontier: {len(shown)} of {count} corners"
        rows = [[str(i), *_cells(self.points[i]), *_cells(self.weights[i], ".15g")] for i in shown]
        yield Grid(["corner", "red", "blue", "red's weight", "blue's weight"], rows)


def frontier(rules: RulesLike = "default", **fields: Any) -> Frontier:
    """Find the Pareto frontier, each player's threat, and the bargaining solutions.

    A corner is left out if it stands out from the line between its neighbors by less than 1e-5 of
    their rewards.

    Args:
        rules: A preset's name, a `Rules` or a dict.
        **fields: Changes to the rules, as for `make_rules`.

    Returns:
        The corners, the weights that give them, and the named points.

    Raises:
        ValueError: The game is too large to solve.
    """
    rules = make_rules(rules, **fields)
    bargaining = Bargaining(rules)
    bargaining.find_all_corners()
    ties = bargaining.ties()
    weights = np.array([_round_weights(*ties[i : i + 2]) for i in range(len(ties) - 1)])
    # A corner that was left out may win under these weights, so the points are solved again.
    points = np.array([bargaining.corner(each) for each in weights])
    new = np.append(True, np.diff(points[:, 0]) > 0)

    solutions = {name: plan.reward_per_step for name, plan in bargaining.solutions().items()}
    references = {"largest sum": solutions["utilitarian"]}
    for name, script in _SCRIPTS.items():
        references[name] = evaluate(script, script, rules=rules, method="exact").reward_per_step
    return Frontier(rules, points[new], weights[new], bargaining.threats, solutions, references)


def _round_weights(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return weights (2,) with few digits, from the middle half of the range between these two."""
    middle = (first + last) / 2
    smaller = middle.argmin()  # its digits decide, since 1 - 1e-20 is 1
    for digits in range(1, 16):
        weight = float(f"{middle[smaller]:.{digits}g}")
        if abs(weight - middle[smaller]) <= abs(last - first)[smaller] / 4:
            break
    return np.where(np.arange(2) == smaller, weight, 1 - weight)


def _cells(values: Any, style: str = "z.4f") -> list[str]:
    return [format(value, style) for value in values]
