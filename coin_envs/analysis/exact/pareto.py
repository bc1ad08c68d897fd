"""`frontier`: the rewards at which neither player can gain without the other losing."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.tables import html_table, text_table
from coin_envs.analysis.evaluation import evaluate
from coin_envs.core.presets import describe, make_rules
from coin_envs.core.rules import Rules
from coin_envs.solver.joint import best_plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A corner is kept if it stands out from its neighbors by this share of the largest payoff.
_RESOLUTION = 1e-5
_ROWS_SHOWN = 15


@dataclass(frozen=True, eq=False, repr=False)
class Frontier:
    """The Pareto frontier of a game. It prints as a table.

    A point between two corners is reached by drawing one of their pairs before the episode.

    Attributes:
        rules: The game's rules.
        points: float64 (k, 2), red's and blue's reward per step at each corner, in rising order
            of red's.
        weights: float64 (k, 2), the weights for which `optimum` gives each corner. Each row sums
            to 1.
        references: The rewards per step, (2,), of "largest sum", "both cooperate" and
            "both defect". The last two are the scripts of those names.
    """

    rules: Rules
    points: np.ndarray
    weights: np.ndarray
    references: Mapping[str, np.ndarray]

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the frontier, with the reference points.

        Args:
            ax: Matplotlib axes to draw on. By default they are those of a new figure.

        Returns:
            The figure.
        """
        from coin_envs.analysis.exact.plots import frontier_figure

        return frontier_figure(self.points, self.references, describe(self.rules), ax)

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{text_table(*table)}" for title, *table in self._tables())

    def _repr_html_(self) -> str:
        tables = self._tables()
        return "".join(f"<p>{html.escape(title)}</p>{html_table(*rest)}" for title, *rest in tables)

    def _tables(self) -> list[tuple[Any, ...]]:
        count = len(self.points)
        # Corners crowd together, so a long list is thinned to even distances along the frontier.
        along = np.cumsum([0, *np.linalg.norm(np.diff(self.points, axis=0), axis=1)])
        evenly = np.abs(along - np.linspace(0, along[-1], _ROWS_SHOWN)[:, None]).argmin(axis=1)
        shown = np.arange(count) if count <= _ROWS_SHOWN else np.unique(evenly)
        corners = [[str(i), *_cells([*self.points[i], self.weights[i, 0]])] for i in shown]
        references = [[name, *_cells([*xy, sum(xy)])] for name, xy in self.references.items()]
        title = f"Reward per step on the frontier of {describe(self.rules)}"
        return [
            (
                f"{title}: {len(shown)} of {count} corners",
                ["corner", "red", "blue", "red's weight"],
                corners,
            ),
            ("For reference", ["pair", "red", "blue", "sum"], references),
        ]


def frontier(rules: str | Rules = "default", **fields: Any) -> Frontier:
    """Find the corners of the Pareto frontier, by solving `optimum` for one weight after another.

    Between two known corners, the weights under which they tie find any corner that lies beyond
    the line through them. Corners within 1e-5 of the largest payoff of that line are left out.

    Args:
        rules: A preset's name or a `Rules`.
        **fields: Changes to the rules, as for `make_rules`.

    Returns:
        The corners, the weights that give them, and three points for reference.

    Raises:
        ValueError: The game is too large to solve.
    """
    rules = make_rules(rules, **fields)
    resolution = _RESOLUTION * np.abs(rules.payoffs).max()

    def solve(red_weight: float) -> np.ndarray:
        """A corner, as its two rewards and its two weights."""
        weights = np.array([red_weight, 1 - red_weight])
        return np.concatenate([best_plan(rules, weights).totals / rules.max_steps, weights])

    def between(left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
        gain, loss = right[0] - left[0], left[1] - right[1]
        if min(gain, loss) <= resolution:
            return []
        corner = solve(loss / (gain + loss))
        if corner[2:] @ (corner - left)[:2] <= resolution:
            return []
        return [*between(left, corner), corner, *between(corner, right)]

    first, last = solve(0), solve(1)
    agree = np.abs(last - first)[:2].max() <= resolution  # then there is nothing to bargain over
    corners = np.array([solve(0.5)] if agree else [first, *between(first, last), last])
    references = {"largest sum": solve(0.5)[:2]}
    for script in ("cooperate", "defect"):
        outcome = evaluate(script, script, rules=rules, method="exact")
        references[f"both {script}"] = outcome.reward_per_step
    return Frontier(rules, corners[:, :2], corners[:, 2:], references)


def _cells(values: Any) -> list[str]:
    return [f"{value:z.3f}" for value in values]
