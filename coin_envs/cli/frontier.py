"""`coin-envs frontier`."""

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs.cli import options, outputs


def frontier(
    preset: options.RulesName = "default",
    settings: options.Settings = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Find the best pairs of rewards that two players can reach."""
    from coin_envs import analysis

    rules = options.read_rules(preset, settings)
    outputs.check_new_file(plot, force, PLOT_SUFFIXES)
    found = analysis.frontier(rules)
    if as_json:
        corners = {"points": found.points.tolist(), "weights": found.weights.tolist()}
        references = {name: list(map(float, each)) for name, each in found.references.items()}
        outputs.print_json({"rules": rules.to_dict(), **corners, "references": references})
    else:
        print(found)
    if plot is not None:
        outputs.save_plot(found.plot(), plot)
