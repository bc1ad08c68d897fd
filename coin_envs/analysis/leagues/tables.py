"""The cells of a league's tables, as plain text and as LaTeX."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from coin_envs._support.checks import check_name
from coin_envs._support.tables import Grid, latex_table, latex_text
from coin_envs.analysis.leagues.scoring import OPPONENTS
from coin_envs.analysis.leagues.standings import OPPONENTS_FIGURES, Standing
from coin_envs.analysis.outcome import Outcome, rounded

HEADINGS = {
    "self_play": "itself",
    "cross_play": "across seeds",
    "vs_defect": "vs defect",
    "vs_cooperate": "vs cooperate",
    "exploiter_leaves": "vs exploiter",
    "cooperate_gets": "cooperate gets",
    "exploiter_gets": "exploiter gets",
}
PAPER_COLUMNS = ("self_play", "cross_play", "vs_defect", "cooperate_gets", "exploiter_gets")
# Each mark in plain text and in LaTeX.
_TEXT = {"bound": ">=", "sampled": "~", "interval": " ± "}
_LATEX = {"bound": r"\geq ", "sampled": r"{\sim}", "interval": r" \pm "}

Row = Mapping[str, Any]


def row_of(name: str, own: Standing, faced: Standing) -> dict[str, Any]:
    """Collect an entry's figures that are all the rewards of one seat.

    Args:
        name: The entry's name.
        own: Its standing in that seat, which gives its own rewards.
        faced: Its standing in the other seat, which gives the rewards of its opponents.
    """
    row: dict[str, Any] = {"entry": name, "members": len(own.members)}
    for figure in HEADINGS:
        source = faced if figure in OPPONENTS_FIGURES else own
        row |= {figure: getattr(source, figure), f"{figure}_ci95": source.ci95[figure]}
    exact = own.exact and faced.exact
    bound = own.lower_bound or faced.lower_bound
    found = {"lower_bound": bound, "exploiter": faced.exploiter, "attack": faced.attack}
    return row | found | {"exact": exact}


def pairs_grid(
    names: Sequence[str], outcomes: Mapping[tuple[str, str], Outcome], player: int
) -> Grid:
    """Write one player's reward in each pair, with red's entries down and blue's across."""

    def cell(outcome: Outcome) -> str:
        return ("" if outcome.exact else "~") + rounded(outcome.reward_per_step[player])

    header = ["red \\ blue", *(str(i + 1) for i in range(len(names)))]
    rows = [
        [f"{i} {red}", *(cell(outcomes[red, blue]) for blue in names)]
        for i, red in enumerate(names, 1)
    ]
    return Grid(header, rows)


def standings_grid(rows: Sequence[Row]) -> Grid:
    """Write all the figures of `row_of`, with each entry's number as in the table of pairs."""
    columns = _filled(rows, HEADINGS)
    body = [
        [f"{i} {_label(row)}", *(_cell(row, name, 3, _TEXT) for name in columns), row["attack"]]
        for i, row in enumerate(rows, 1)
    ]
    return Grid(["entry", *(HEADINGS[name] for name in columns), "attack"], body)


def standings_latex(rows: Sequence[Row], columns: Iterable[str] | None, digits: int) -> str:
    """Write the chosen figures of `row_of` as a `tabular`."""
    if isinstance(columns, str):
        raise TypeError(f"columns must be a list of names, such as [{columns!r}]")
    headings = HEADINGS | {"attack": "attack"}
    if columns is None:
        columns = _filled(rows, PAPER_COLUMNS) + ["attack"] * any(r["lower_bound"] for r in rows)
    names = [check_name("column", name, headings) for name in columns]

    def cell(row: Row, name: str) -> str:
        if name == "attack":
            return row[name]
        return "--" if row[name] is None else f"${_cell(row, name, digits, _LATEX)}$"

    body = [[latex_text(_label(row)), *(cell(row, name) for name in names)] for row in rows]
    return latex_table(["entry", *(headings[name] for name in names)], body)


def footnotes(
    rows: Sequence[Row], sampled: Sequence[Outcome], tolerance: float | None
) -> list[str]:
    """Explain the marks in the tables of those rows, given the pairs that were sampled."""
    notes = []
    if sampled:
        counts = sorted({each.episodes or 0 for each in sampled})
        span = f"{counts[0]:,}" + (f" to {counts[-1]:,}" if len(counts) > 1 else "")
        widest = max(float(each.ci95.max()) for each in sampled)
        notes.append(
            f"~ sampled over {span} episodes a pair; the widest 95% interval is "
            f"± {rounded(widest, 4)}."
        )
        if tolerance is not None and not widest <= tolerance:
            notes.append(f"The tolerance of {tolerance:g} was not reached: allow more episodes.")
    else:
        notes.append("All figures are exact.")
    if any(row["members"] > 1 for row in rows):
        notes.append("(n=...) is a group: the mean ± the 95% interval over its members.")
    if any(row["lower_bound"] for row in rows):
        notes.append(">= is a lower bound: the most that the attack in that row got.")
    if any(OPPONENTS in row["attack"] for row in rows):
        notes.append(
            f'"{OPPONENTS}" is the weakest attack; exploiter=exploit or --exploit searches.'
        )
    return notes


def _filled(rows: Sequence[Row], columns: Iterable[str]) -> list[str]:
    """Leave out a column that no entry has, as cross-play without groups."""
    return [name for name in columns if any(row[name] is not None for row in rows)]


def _label(row: Row) -> str:
    return row["entry"] + (f" (n={row['members']})" if row["members"] > 1 else "")


def _cell(row: Row, name: str, digits: int, marks: Mapping[str, str]) -> str:
    if row[name] is None:
        return "-"
    width, alone = row[f"{name}_ci95"], row["members"] == 1
    solved = row["exact"] or (name.startswith("exploiter") and not row["lower_bound"])
    text = marks["bound"] if name == "exploiter_gets" and row["lower_bound"] else ""
    text += "" if solved else marks["sampled"]
    text += rounded(row[name], digits)
    return text if alone or math.isnan(width) else text + marks["interval"] + rounded(width, digits)
