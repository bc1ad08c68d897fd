"""`League`: the results of a league, as text, HTML, CSV, JSON and a picture."""

import html
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coin_envs._support.checks import unknown_name
from coin_envs._support.files import FilePath
from coin_envs._support.tables import html_table, text_table, write_csv
from coin_envs._version import __version__
from coin_envs.analysis.outcome import FIGURES, Outcome, outcome_json, rounded
from coin_envs.core.presets import describe
from coin_envs.core.rules import PLAYERS, Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMAT = 1
_STANDING = {
    "self_play": "itself",
    "vs_defect": "vs defect",
    "vs_cooperate": "vs cooperate",
    "best_response_gets": "exploiter gets",
    "best_response_leaves": "and leaves it",
}


@dataclass(frozen=True)
class Standing:
    """An entry's reward per step as red.

    Attributes:
        self_play: Against itself.
        vs_defect: Against `defect`.
        vs_cooperate: Against `cooperate`.
        best_response_gets: What a best responder earns against it; `None` if it cannot be solved.
        best_response_leaves: What the entry then earns.
        exact: Whether the first three were all solved for.
    """

    self_play: float
    vs_defect: float
    vs_cooperate: float
    best_response_gets: float | None
    best_response_leaves: float | None
    exact: bool


@dataclass(frozen=True, eq=False, repr=False)
class League:
    """`league[red, blue]` is the `Outcome` of those entries. It prints as tables.

    Attributes:
        rules: The game's rules.
        standings: Each entry's `Standing`, by name, in the order given.
    """

    rules: Rules
    standings: Mapping[str, Standing]
    _outcomes: Mapping[tuple[str, str], Outcome] = field(repr=False)
    _options: Mapping[str, Any] = field(repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The entries' names."""
        return tuple(self.standings)

    def __getitem__(self, pair: tuple[str, str]) -> Outcome:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise TypeError(f"a league is indexed by two names, [red, blue]; got {pair!r}")
        for name in pair:
            if name not in self.standings:
                raise KeyError(str(unknown_name("entry", name, self.names)))
        return self._outcomes[pair]

    def __repr__(self) -> str:
        parts = [f"{title}\n{text_table(*table)}" for title, table in self._tables().items()]
        return "\n\n".join([*parts, self._footnote()])

    def _repr_html_(self) -> str:
        tables = self._tables().items()
        parts = [f"<p>{html.escape(title)}</p>{html_table(*table)}" for title, table in tables]
        return "".join([*parts, f"<p>{html.escape(self._footnote())}</p>"])

    def to_csv(self, path: FilePath) -> None:
        """Write a row for each ordered pair, with red's standing, the rules and the version."""
        shared = {
            **self._options,
            "rules": json.dumps(self.rules.to_dict()),
            "version": __version__,
        }
        rows = []
        for (red, blue), outcome in self._outcomes.items():
            values, standing = outcome_json(outcome), self.standings[red]
            row = {"red": red, "blue": blue, "exact": outcome.exact}
            row |= {
                f"{p}_{name}": values[name][i] for name in FIGURES for i, p in enumerate(PLAYERS)
            }
            row |= {f"red_{name}": getattr(standing, name) for name in _STANDING}
            rows.append(row | shared | {"episodes": outcome.episodes})
        write_csv(path, list(rows[0]), [list(row.values()) for row in rows])

    def to_json(self, path: FilePath) -> None:
        """Write everything, with the rules and the package version. NaN becomes null."""
        Path(path).write_text(league_json(self) + "\n", encoding="utf-8")

    def plot(self) -> "Figure":
        """A heat map of red's reward, beside each entry's self-play reward against `defect`'s."""
        from coin_envs.analysis.plots import league_figure

        return league_figure(self)

    def _tables(self) -> dict[str, tuple[list[str], list[list[str]]]]:
        def cell(value: float | None, exact: bool) -> str:
            return ("" if exact else "~") + rounded(value)

        numbered = [f"{i} {name}" for i, name in enumerate(self.names, 1)]
        pairs, standings = [], []
        for label, (name, standing) in zip(numbered, self.standings.items(), strict=True):
            outcomes = (self[name, blue] for blue in self.names)
            pairs.append([label, *(cell(each.reward_per_step[0], each.exact) for each in outcomes)])
            figures = (cell(getattr(standing, k), standing.exact or "best" in k) for k in _STANDING)
            standings.append([label, *figures])
        columns = [str(i) for i in range(1, len(numbered) + 1)]
        return {
            f"Red's reward per step under {describe(self.rules)}": (
                ["red \\ blue", *columns],
                pairs,
            ),
            "Each entry as red": (["entry", *_STANDING.values()], standings),
        }

    def _footnote(self) -> str:
        sampled = [outcome for outcome in self._outcomes.values() if not outcome.exact]
        if not sampled and all(standing.exact for standing in self.standings.values()):
            return "All figures are exact."
        widest = rounded(max((outcome.ci95[0] for outcome in sampled), default=None), 4)
        episodes = self._options["episodes"]
        return f"~ sampled over {episodes:,} episodes; the widest 95% interval is ± {widest}."


def league_json(table: League) -> str:
    """What `League.to_json` writes."""
    pairs = table._outcomes.items()
    everything = {
        "format": _FORMAT,
        "version": __version__,
        "rules": table.rules.to_dict(),
        **table._options,
        "standings": {name: asdict(standing) for name, standing in table.standings.items()},
        "pairs": [{"red": red, "blue": blue, **outcome_json(each)} for (red, blue), each in pairs],
    }
    return json.dumps(everything, indent=2, allow_nan=False)
