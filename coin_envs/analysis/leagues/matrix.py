"""`Matrix`: each player's reward for every pair of a league's entries."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs._support.files import FilePath
from coin_envs._support.tables import Grid, Report, latex_table, latex_text, write_csv
from coin_envs.analysis.outcome import Outcome, reward_name, rounded
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules, check_two_players, seat_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Matrix(Report, np.ndarray):
    """A read-only array (entries, entries, P) of rewards per step, which prints as a table.

    `matrix[i, j]` is each player's reward when entry i plays red, and entry j every other seat. It
    is the mean over all pairs of their members, on the diagonal too.

    Attributes:
        names: The entries' names.
        rules: The game's rules.
        exact: bool (entries, entries), whether a cell was solved for, rather than sampled.
    """

    names: tuple[str, ...] = ()  # it stays empty in an array that NumPy derives from this one
    rules: Rules
    exact: np.ndarray

    def __new__(cls, names: Sequence[str], outcomes: Sequence[Sequence[Outcome]]) -> "Matrix":
        matrix = np.array([[each.reward_per_step for each in row] for row in outcomes]).view(cls)
        matrix.names, matrix.rules = tuple(names), outcomes[0][0].rules
        matrix.exact = np.array([[each.exact for each in row] for row in outcomes])
        matrix.flags.writeable = False
        return matrix

    def __repr__(self) -> str:
        return super().__repr__() if self.names else repr(np.asarray(self))

    __str__ = __repr__

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        plain = (np.asarray(each) if isinstance(each, Matrix) else each for each in inputs)
        return getattr(ufunc, method)(*plain, **options)

    def _repr_html_(self) -> Any:
        return super()._repr_html_() if self.names else None

    def to_latex(self, *, digits: int = 2) -> str:
        """Return a LaTeX `tabular`, which needs the `booktabs` package, under a comment.

        Args:
            digits: The number of decimal places.
        """
        names = [latex_text(name) for name in self.names]
        cells = self._cells(check_int("digits", digits, 0, 17), r"{\sim}", r",\ ")
        rows = [[name, *(f"${c}$" for c in row)] for name, row in zip(names, cells, strict=True)]
        return f"% {self._title()}.\n" + latex_table([r"red \textbackslash{} blue", *names], rows)

    def to_csv(self, path: FilePath) -> None:
        """Write a row for each ordered pair, with the rewards and the rules.

        Args:
            path: The file, which is written whole or not at all.
        """
        rewards = [f"{seat}_reward_per_step" for seat in seat_names(self.rules)]
        rules = json.dumps(self.rules.to_dict())
        rows = (
            [self.names[i], self.names[j], *self[i, j].tolist(), bool(exact), rules]
            for (i, j), exact in np.ndenumerate(self.exact)
        )
        write_csv(path, ["red", "blue", *rewards, "exact", "rules"], rows)

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw each pair as a point, under the game's frontier where that can be solved.

        Args:
            ax: The matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The figure that was drawn on.
        """
        from coin_envs.analysis.leagues.plots import pairs_figure

        check_two_players(self.rules, "a plot of the pairs", "it has an axis for each player")
        return pairs_figure(self.rules, self.names, np.asarray(self), ax)

    def _report(self) -> Iterable[str | Grid]:
        cells = zip(self.names, self._cells(3, "~", ", "), strict=True)
        yield self._title()
        yield Grid(["red \\ blue", *self.names], [[name, *row] for name, row in cells])

    def _title(self) -> str:
        reward = reward_name(self.rules.shared_reward)
        seats = ", ".join(seat_names(self.rules))
        sampled = "" if self.exact.all() else "; ~ is sampled"
        return f"The {reward} per step of {seats} under {describe(self.rules)}{sampled}"

    def _cells(self, digits: int, sampled: str, comma: str) -> list[list[str]]:
        def cell(i: int, j: int) -> str:
            mark = "" if self.exact[i, j] else sampled
            return mark + comma.join(rounded(reward, digits) for reward in self[i, j])

        return [[cell(i, j) for j in range(len(self))] for i in range(len(self))]
