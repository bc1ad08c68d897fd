"""Turn pytest-benchmark's JSON into a table of ratios, and a plot of rate against batch size.

    python -m benchmarks.report build/bench/results.json

Writes `ratios.md` and `speed.png` beside that file.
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

Row = Mapping[str, Any]  # a benchmark's `extra_info`

# Each curve's rows, which of their two rates it shows, and how it looks.
CURVES = {
    "CoinGameBatch": ("step", "rate", "#0072B2", "o"),
    "coin_envs.jax, scan": ("JAX scan", "rate", "#009E73", "s"),
    "JaxMARL, best of vmap and scan": ("step", "peer_rate", "#D55E00", "^"),
}


def table(rows: Sequence[Row]) -> str:
    """Return the rows in Markdown, padded so that they can also be read in a terminal."""
    header = ["what", "time", "per second", "beside", "its time", "ratio", "quartiles"]
    lines = [header, ["---", "---:", "---:", "---", "---:", "---:", "---:"]]
    for row in rows:
        cells = [row["what"], _short(1 / row["rate"], "s"), _short(row["rate"])]
        if "peer" in row:
            cells += [row["peer"], _short(1 / row["peer_rate"], "s"), _digits(row["ratio"])]
            cells.append(" to ".join(map(_digits, row["ratio_quartiles"])))
        lines.append(cells + [""] * (len(header) - len(cells)))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join(f"| {' | '.join(map(str.ljust, cells, widths))} |\n" for cells in lines)


def missed_targets(rows: Sequence[Row]) -> list[str]:
    """Return a sentence for each ratio that is below its target."""
    return [
        f"Below its target of {_digits(row['target'])}: {row['what']}, beside {row['peer']}."
        for row in rows
        if row["target"] is not None and row["ratio"] < row["target"]
    ]


def _digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _short(value: float, unit: str = "") -> str:
    """Three digits and an SI prefix, such as "3.76 ns" or "266 M"."""
    return EngFormatter(unit)(float(_digits(value))) if unit or value >= 1 else _digits(value)


def plot(rows: Sequence[Row]) -> Figure:
    """Draw game steps a second against the number of games, from the rows beside JaxMARL."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes, counts = figure.subplots(), set()
    for label, (what, side, color, marker) in CURVES.items():
        rates = {
            int(match[1].replace(",", "")): row[side]
            for row in rows
            if (match := re.fullmatch(rf"{what}, jaxmarl, ([\d,]+) games", row["what"]))
            and row["peer"].startswith("JaxMARL")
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
    parser.add_argument("results", type=Path, help="a file from --benchmark-json or -autosave")
    path = parser.parse_args().results
    rows = [each["extra_info"] for each in json.loads(path.read_bytes())["benchmarks"]]
    path.with_name("ratios.md").write_text(table(rows), "utf-8")
    plot(rows).savefig(path.with_name("speed.png"), dpi=130)
    print(f"Wrote ratios.md and speed.png in {path.parent}")


if __name__ == "__main__":
    main()
