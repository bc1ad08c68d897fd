"""`League`: the results of a league, as text, HTML, rows, LaTeX, CSV, JSON and a picture."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from coin_envs._support.checks import check_int, unknown_name
from coin_envs._support.files import FilePath, replacing
from coin_envs._support.tables import Grid, Report, write_csv
from coin_envs._version import __version__
from coin_envs.analysis.leagues import tables
from coin_envs.analysis.leagues.matrix import Matrix
from coin_envs.analysis.leagues.scoring import Results
from coin_envs.analysis.leagues.standings import STANDING_FIGURES, Standing
from coin_envs.analysis.outcome import FIGURES, Outcome, outcome_json, without_nan
from coin_envs.core.presets import describe
from coin_envs.core.rules import PLAYERS, Rules, check_player, seat_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class League(Report):
    """The results of `league`. It prints as tables.

    `table[red, blue]` is the `Outcome` of those two entries. Between groups it is the mean over
    all pairs of their members, and within a group the mean of each member against itself.

    Attributes:
        rules: The game's rules.
        standings: Each entry's `Standing` as red, by name, in the order given.
        blue_standings: The same for each entry as blue, if the rules treat the two players
            differently, by their payoffs or in a tie. Otherwise `None`.
    """

    rules: Rules
    standings: Mapping[str, Standing]
    blue_standings: Mapping[str, Standing] | None
    _outcomes: Mapping[tuple[str, str], Outcome]
    _all_pairs: Sequence[Sequence[Outcome]]
    _sampled: Sequence[Outcome]
    _options: Mapping[str, Any]

    @classmethod
    def _of(cls, results: Results, seats: Sequence[int], options: Mapping[str, Any]) -> "League":
        rules, names = results.rules, list(results.groups)
        standings = [{name: results.standing(name, player) for name in names} for player in seats]
        outcomes = {(red, blue): results.outcome(red, blue) for red in names for blue in names}
        all_pairs = [
            [results.mean_of_all_pairs(a, a) if a == b else outcomes[a, b] for b in names]
            for a in names
        ]
        sampled = [outcome for outcome in results.outcomes.values() if not outcome.exact]
        blue_standings = standings[1] if len(seats) == 2 else None
        return cls(rules, standings[0], blue_standings, outcomes, all_pairs, sampled, options)

    @property
    def names(self) -> tuple[str, ...]:
        """The entries' names."""
        return tuple(self.standings)

    def __getitem__(self, pair: tuple[str, str]) -> Outcome:
        """Return the outcome of two entries.

        Args:
            pair: The names of the entry that plays red and of the one that plays blue.

        Raises:
            KeyError: There is no entry of that name.
        """
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise TypeError(f"a league is indexed by two names, [red, blue]; got {pair!r}")
        for name in pair:
            if name not in self.standings:
                raise KeyError(str(unknown_name("entry", name, self.names)))
        return self._outcomes[pair]

    def matrix(self) -> Matrix:
        """Return each player's reward per step for every pair: float64 (entries, entries, P)."""
        return Matrix(self.names, self._all_pairs)

    def to_rows(self, *, player: str | int = "red") -> list[dict[str, Any]]:
        """Return a dict for each entry, as `pandas.DataFrame` takes them.

        Args:
            player: Whose rewards to give, where the rules treat the players differently. All the
                figures in a row are then earned in that seat: by the entry, or for
                `cooperate_gets` and `exploiter_gets` by its opponent.

        Returns:
            The keys are `entry`; `members`, their number; `self_play`, `cross_play`, `vs_defect`,
            `vs_cooperate`, `cooperate_gets`, `exploiter_gets` and `exploiter_leaves`, each with
            its `_ci95`; `lower_bound`, `exploiter`, `attack` and `exact`. `Standing` explains them.

        Raises:
            ValueError: Blue's figures are asked for under symmetric rules, which have only red's.
        """
        seat = self._check_seat(player)
        seats = (self.standings, self.blue_standings or self.standings)
        return [tables.row_of(n, seats[seat][n], seats[1 - seat][n]) for n in self.names]

    def to_latex(
        self, *, columns: Iterable[str] | None = None, digits: int = 3, player: str | int = "red"
    ) -> str:
        """Return the standings as a LaTeX `tabular`, which needs the `booktabs` package.

        Args:
            columns: The figures to show, named as in `to_rows`. By default `self_play`,
                `cross_play` if there is a group, `vs_defect`, `cooperate_gets`, `exploiter_gets`,
                and `attack` if that is not always a best response.
            digits: The number of decimal places.
            player: Whose rewards to give, as in `to_rows`.

        Returns:
            The table, in which names stay text. Comments above it say what a caption should.
        """
        seat, digits = self._check_seat(player), check_int("digits", digits, 0, 17)
        table = tables.standings_latex(self.to_rows(player=seat), columns, digits)
        notes = [f"{self._reward(seat)} under {describe(self.rules)}.", *self._footnotes([seat])]
        return "".join(f"% {note}\n".replace("±", "+/-") for note in notes) + table

    def to_csv(self, path: FilePath) -> None:
        """Write a row for each ordered pair, with red's standing, the rules and the version.

        Args:
            path: The file, which is written whole or not at all.
        """
        shared = {
            **self._options,
            "rules": json.dumps(self.rules.to_dict()),
            "version": __version__,
        }
        of_red = (*STANDING_FIGURES, "lower_bound", "attack")
        rows = []
        for (red, blue), outcome in self._outcomes.items():
            values, standing = outcome_json(outcome), self.standings[red]
            row = {"red": red, "blue": blue, "exact": outcome.exact}
            row |= {
                f"{p}_{k}": values[k][i]
                for k in FIGURES
                for i, p in enumerate(seat_names(self.rules))
            }
            row |= {f"red_{name}": getattr(standing, name) for name in of_red}
            row |= {"red_members": len(standing.members)}
            rows.append(row | shared | {"episodes": outcome.episodes})
        write_csv(path, list(rows[0]), [list(row.values()) for row in rows])

    def to_json(self, path: FilePath) -> None:
        """Write the standings and the pairs, with the rules and the version. NaN becomes null.

        Args:
            path: The file, which is written whole or not at all.
        """
        with replacing(path) as partial:
            partial.write_text(league_json(self) + "\n", encoding="utf-8")

    def plot(
        self, *, kind: str | None = None, ax: "Axes | None" = None, player: str | int | None = None
    ) -> "Figure":
        """Draw the league.

        Args:
            kind: "matrix" is a heat map of the pairs. "scatter" sets each entry's reward against
                itself over its reward against `defect`, with error bars, among the scripts. By
                default both are drawn, or on a given `ax` the scatter plot.
            ax: The matplotlib axes to draw on. By default a new figure is made.
            player: Whose rewards to draw, where the rules treat the players differently. By
                default both players', or on a given `ax` red's.

        Returns:
            The figure that was drawn on.
        """
        from coin_envs.analysis.leagues.plots import Panel, league_figure

        seats = self._seats if player is None else [self._check_seat(player)]
        panels = [Panel(p, self._reward(p), self.to_rows(player=p), self._outcomes) for p in seats]
        return league_figure(self.rules, panels, kind, ax)

    @property
    def _seats(self) -> list[int]:
        return [0] if self.blue_standings is None else [0, 1]

    def _check_seat(self, player: str | int) -> int:
        if check_player(player, self.rules.players) not in self._seats:
            why = "are symmetric" if self.rules.players == 2 else "have more than two players"
            raise ValueError(f"these rules {why}, so entries were scored as red only")
        return check_player(player)

    def _reward(self, seat: int) -> str:
        if self.rules.shared_reward:
            return "Shared reward per step (sum of all)"
        return f"{PLAYERS[seat].capitalize()}'s reward per step"

    def _report(self) -> Iterable[str | Grid]:
        for seat in self._seats:
            yield f"{self._reward(seat)} under {describe(self.rules)}"
            yield tables.pairs_grid(self.names, self._outcomes, seat)
            title = f"Each entry as {PLAYERS[seat]}"
            if self.blue_standings is not None:
                title += f', and in the "gets" columns its opponent as {PLAYERS[seat]}'
            yield title
            yield tables.standings_grid(self.to_rows(player=seat))
        yield from self._footnotes(self._seats)

    def _footnotes(self, seats: Sequence[int]) -> list[str]:
        rows = [row for seat in seats for row in self.to_rows(player=seat)]
        notes = tables.footnotes(rows, self._sampled, self._options["tolerance"])
        copies = 'Blue fills all further seats. In "gets", one opponent meets copies of the entry.'
        return notes + [copies] * (self.rules.players > 2)


def league_json(table: League) -> str:
    """Return the text that `League.to_json` writes."""

    def standings(given: Mapping[str, Standing] | None) -> Any:
        return given and {name: without_nan(asdict(each)) for name, each in given.items()}

    pairs = table._outcomes.items()
    everything = {
        "format": _FORMAT,
        "version": __version__,
        "rules": table.rules.to_dict(),
        **table._options,
        "standings": standings(table.standings),
        "blue_standings": standings(table.blue_standings),
        "pairs": [{"red": red, "blue": blue, **outcome_json(each)} for (red, blue), each in pairs],
    }
    return json.dumps(everything, indent=2, allow_nan=False)
