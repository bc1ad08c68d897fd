"""Train every learner over seeds under `loqa`, and set the results beside the published scores.

    python -m benchmarks.paper [--seeds 0 1 2 3 4] [--out build/paper]

Writes `table.md`, `table.tex`, `scores.png` and `scores.pdf`, and the league as `league.json`.
"""

import argparse
import multiprocessing
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from coin_envs._support.figures import new_figure, save_figure
from coin_envs._support.tables import latex_table, latex_text
from coin_envs.analysis import League, league
from coin_envs.learn import exploit, train_seeds

RULES = "loqa"
LEARNERS = ("adalign", "loqa", "ppo", "exact_adalign", "exact_lola", "exact_naive")
COLUMNS = {
    "self_play": "with itself",
    "cross_play": "across seeds",
    "vs_defect": "against defect",
    "cooperate_gets": "cooperate gets",
    "exploiter_gets": "an exploiter gets",
}
# In the order of COLUMNS. `docs/results.md` says where each row comes from.
PUBLISHED = {
    "LOQA": (0.316, 0.285, -0.052, 0.318, None),
    "Advantage Alignment": (0.307, 0.287, -0.064, 0.329, None),
    "POLA": (0.189, 0.191, -0.031, 0.288, None),
    "Best Response Shaping": (0.34, None, -0.11, 0.34, 0.35),
}
COLORS = {"from samples": "#0072B2", "exact": "#009E73", "published": "#D55E00", "script": "0.3"}


@dataclass(frozen=True)
class Score:
    """A reward per step, its 95% interval over the seeds, and each seed's own value."""

    mean: float
    ci95: float = np.nan
    seeds: Sequence[float] = ()
    lower_bound: bool = False
    digits: int = 3

    def text(self, bound: str = "≥ ", interval: str = " ± ") -> str:
        text = f"{bound * self.lower_bound}{self.mean:z.{self.digits}f}"
        return text if np.isnan(self.ci95) else f"{text}{interval}{self.ci95:.3f}"


Scores = dict[tuple[str, str], dict[str, Score]]  # by an agent's name and kind, and then by column


def play(
    pool: Executor, seeds: Sequence[int], training: Mapping[str, Any], search: Mapping[str, Any]
) -> League:
    """Return the league of all runs. `exploit` attacks those that have no best response."""
    runs = {
        name: train_seeds(RULES, algorithm=name, seeds=seeds, executor=pool, **options)
        for name, options in training.items()
    }
    entries, exploiter = {**runs, "tit_for_tat": "tit_for_tat"}, partial(exploit, **search)
    return league(entries, rules=RULES, tolerance=0.003, exploiter=exploiter, executor=pool)


def collect(table: League) -> Scores:
    """Gather the league's figures and the published ones."""
    scores: Scores = {}
    for name, standing in table.standings.items():
        kind = "script" if name not in LEARNERS else "exact" if "exact" in name else "from samples"
        row = scores[name, kind] = {}
        for column in COLUMNS:
            seeds = [getattr(member, column) for member in standing.members]
            if (mean := getattr(standing, column)) is not None:
                ci95 = standing.ci95[column] if len(seeds) > 1 else np.nan
                bound = column == "exploiter_gets" and standing.lower_bound
                row[column] = Score(mean, ci95, [each for each in seeds if each is not None], bound)
    for name, values in PUBLISHED.items():
        given = {column: value for column, value in zip(COLUMNS, values, strict=True) if value}
        digits = 2 if all(round(value, 2) == value for value in given.values()) else 3
        row = scores[name, "published"] = {c: Score(v, digits=digits) for c, v in given.items()}
        if "exploiter_gets" in row:  # a tree search found it
            row["exploiter_gets"] = replace(row["exploiter_gets"], lower_bound=True)
    return scores


def markdown(scores: Scores) -> str:
    lines = [["agent", "kind", *COLUMNS.values()], ["---"] * 2 + ["---:"] * len(COLUMNS)]
    for (name, kind), row in scores.items():
        cells = [row[column].text() if column in row else "" for column in COLUMNS]
        lines.append([name if kind == "published" else f"`{name}`", kind, *cells])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def latex(scores: Scores) -> str:
    def cell(score: Score | None) -> str:
        return "--" if score is None else "$" + score.text(r"\geq ", r" \pm ") + "$"

    rows = [
        [latex_text(f"{name} ({kind})"), *(cell(row.get(column)) for column in COLUMNS)]
        for (name, kind), row in scores.items()
    ]
    return latex_table(["agent", *COLUMNS.values()], rows)


def draw(scores: Scores) -> Figure:
    """Draw a panel for each column, with a line for each agent: its mean, and its seeds."""
    figure = new_figure(12, 4.2)
    panels = figure.subplots(1, len(COLUMNS), sharey=True)
    for axes, (column, title) in zip(panels, COLUMNS.items(), strict=True):
        for y, ((_, kind), row) in enumerate(scores.items()):
            if score := row.get(column):
                color, marker = COLORS[kind], ">" if score.lower_bound else "o"
                axes.plot(score.seeds, [y] * len(score.seeds), "|", color=color, ms=11, alpha=0.6)
                axes.errorbar(score.mean, y, xerr=score.ci95, marker=marker, color=color, ms=5)
                text = replace(score, ci95=np.nan).text()
                axes.text(
                    1,
                    y,
                    text,
                    transform=axes.get_yaxis_transform(),
                    color=color,
                    size=9,
                    va="center",
                )
        axes.set_title(title, size=11)
        axes.margins(x=0.1)
        axes.locator_params("x", nbins=3)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(scores)), [f"{name} ({kind})" for name, kind in scores])
    panels[0].invert_yaxis()
    figure.supxlabel(
        f"Reward per step under {RULES}. A dot is the mean, with its 95% interval; "
        "a tick is a seed; an arrow is a lower bound.",
        size=10,
    )
    return figure


def write(out: Path, table: League, scores: Scores) -> None:
    out.mkdir(parents=True, exist_ok=True)
    table.to_json(out / "league.json")
    (out / "table.md").write_text(markdown(scores), "utf-8")
    (out / "table.tex").write_text(latex(scores), "utf-8")
    for suffix in ("png", "pdf"):
        save_figure(draw(scores), out / f"scores.{suffix}", dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--out", type=Path, default=Path("build/paper"))
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, of which there is one for each core
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        table = play(pool, arguments.seeds, {name: {} for name in LEARNERS}, {})
    scores = collect(table)
    write(arguments.out, table, scores)
    print(f"\n{markdown(scores)}\nWrote the table and the figure to {arguments.out}")


if __name__ == "__main__":
    main()
