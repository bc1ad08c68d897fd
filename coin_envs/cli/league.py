"""`coin-envs league`."""

from pathlib import Path
from typing import Annotated

import typer

from coin_envs._support.files import replacing, user_path
from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs._support.tables import short_paths
from coin_envs.cli import options, outputs

_HELP = (
    f"{options.POLICY_HELP} A folder of seeds is a group. NAME=POLICY names an entry, and "
    "policies that are given one name form a group."
)


def league(
    policies: Annotated[list[str] | None, typer.Argument(help=_HELP)] = None,
    preset: options.RulesName = None,
    settings: options.Settings = None,
    episodes: options.Episodes = None,
    tolerance: options.Tolerance = None,
    method: options.Method = "auto",
    seed: options.Seed = 0,
    exploit: Annotated[
        bool, typer.Option("--exploit", help="Search for an exploiter of what cannot be solved.")
    ] = False,
    matrix: Annotated[
        bool,
        typer.Option("--matrix", help="Print, save and draw both rewards of each pair instead."),
    ] = False,
    plot: options.Plot = None,
    csv: Annotated[Path | None, options.path_option("Save all pairs.")] = None,
    latex: Annotated[Path | None, options.path_option("Save the standings as LaTeX.")] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Play every ordered pair of policies; by default, of the scripts."""
    from coin_envs import analysis, learn
    from coin_envs.analysis.leagues.result import league_json

    words = _read_entries(policies or [])
    rules = options.read_rules(preset, settings, (w for group in words.values() for w in group))
    outputs.check_new_file(plot, force, PLOT_SUFFIXES)
    outputs.check_new_file(csv, force)
    outputs.check_new_file(latex, force, (".tex", ".txt", ""))
    outputs.check_distinct(plot=plot, csv=csv, latex=latex)
    entries = {
        name: [options.read_policy(w, rules) for w in group] for name, group in words.items()
    }
    table = analysis.league(
        entries or None,
        rules=rules,
        exploiter=learn.exploit if exploit else None,
        method=method,
        episodes=episodes,
        tolerance=tolerance,
        seed=seed,
    )
    shown = table.matrix() if matrix else table
    print(league_json(table) if as_json else shown)
    if csv is not None:
        shown.to_csv(outputs.with_folder(csv))
    if latex is not None:
        seats = ["red"] if table.blue_standings is None else ["red", "blue"]
        parts = [shown.to_latex()] if matrix else [table.to_latex(player=p) for p in seats]
        with replacing(outputs.with_folder(latex)) as partial:
            partial.write_text("\n".join(parts), "utf-8")
    if plot is not None:
        outputs.save_plot(shown.plot(), plot)


def _read_entries(words: list[str]) -> dict[str, list[str]]:
    """Read POLICY and NAME=POLICY into each entry's members. Either may contain "=" itself."""
    entries: dict[str, list[str]] = {}
    for word in words:
        name = policy = word
        if "=" in word and not user_path(word).exists():
            splits = [(word[:i], word[i + 1 :]) for i, letter in enumerate(word) if letter == "="]
            name, policy = next((s for s in splits if user_path(s[1]).exists()), splits[-1])
            if not (name and policy):
                raise ValueError(f"an entry is POLICY or NAME=POLICY, got {word!r}")
        if policy in entries.setdefault(name, []):
            raise ValueError(f"two entries are named {name!r}; each needs a name of its own")
        entries[name].append(policy)
    return dict(zip(short_paths(list(entries)), entries.values(), strict=True))
