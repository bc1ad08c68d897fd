"""Turn the benchmarks' timings into a table of ratios, and a plot of rate against batch size.

    python -m benchmarks.report build/bench/timings.jsonl

Writes `ratios.md` and `speed.png` beside that file, and prints the table.
"""

import argparse
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

Row = Mapping[str, Any]  # as `turns.row` makes it

# Each curve's rows, which of their two times it shows, and how it looks.
CURVES = {
    "CoinGameBatch": ("step", "seconds", "#0072B2", "o"),
    "coin_envs.jax, scan": ("JAX scan", "seconds", "#009E73", "s"),
    "JaxMARL, best of vmap and scan": ("step", "its_seconds", "#D55E00", "^"),
}


def table(rows: Sequence[Row]) -> str:
    """Return the rows in Markdown."""
    header = ["what", "time", "beside", "its time", "ratio of rates", "quartiles", "target", "met"]
    lines = [header, ["---", "---:", "---", "---:", "---:", "---:", "---:", "---"]]
    for row in rows:
        cells = [row["what"], _time(row["seconds"])]
        if "ratio" in row:
            low, median, high = map(_digits, row["ratio"])
            cells += [row["beside"], _time(row["its_seconds"]), median, f"{low} to {high}"]
        if row["least"] is not None:
            cells += [_digits(row["least"]), "yes" if row["ratio"][1] >= row["least"] else "**no**"]
        lines.append(cells + [""] * (len(header) - len(cells)))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _time(seconds: float) -> str:
    return EngFormatter("s")(float(_digits(seconds)))


def plot(rows: Sequence[Row]) -> Figure:
    """Draw game steps a second against the number of games, from the rows beside JaxMARL."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes, counts = figure.subplots(), set()
    for label, (what, side, color, marker) in CURVES.items():
        rates = {
            int(match[1].replace(",", "")): 1 / row[side]
            for row in rows
            if (match := re.fullmatch(rf"{what}, jaxmarl, ([\d,]+) games", row["what"]))
            and row["beside"].startswith("JaxMARL")
        }
        x = sorted(rates)
        label += "" if rates else " (not run)"
        axes.plot(x, [rates[count] for count in x], color=color, marker=marker, label=label)
        counts.update(x)
    axes.set(xlabel="games in the batch", ylabel="game steps a second")
    if counts:
        axes.set(xscale="log", yscale="log")
    axes.set_xticks(sorted(counts), [f"{count:,}" for count in sorted(counts)])
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter(EngFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("timings", type=Path, help="the file that COIN_ENVS_TIMINGS named")
    path = parser.parse_args().timings
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    path.with_name("ratios.md").write_text(table(rows), "utf-8")
    plot(rows).savefig(path.with_name("speed.png"), dpi=130)
    print(f"{table(rows)}\nWrote ratios.md and speed.png in {path.parent}")


if __name__ == "__main__":
    main()
