"""`coin-envs frontier`."""

from typing import Annotated

import typer

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs.cli import options, outputs


def frontier(
    preset: Annotated[str, typer.Option("--rules", metavar="NAME", help="A preset.")] = "default",
    settings: options.Settings = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Find the best pairs of rewards that two players can reach, and the bargaining solutions."""
    from coin_envs import analysis

    rules = options.read_rules(preset, settings)
    outputs.check_new_file(plot, force, PLOT_SUFFIXES)
    found = analysis.frontier(rules)
    if as_json:
        corners = {"points": found.points.tolist(), "weights": found.weights.tolist()}
        named = {
            kind: {name: point.tolist() for name, point in getattr(found, kind).items()}
            for kind in ("solutions", "references")
        }
        threats = found.threats.tolist()
        outputs.print_json({"rules": rules.to_dict(), **corners, "threats": threats, **named})
    else:
        print(found)
    if plot is not None:
        outputs.save_plot(found.plot(), plot)
