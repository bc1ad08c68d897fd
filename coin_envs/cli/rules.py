"""`coin-envs rules`."""

import textwrap
from typing import Annotated

import typer

from coin_envs._support.tables import text_table
from coin_envs.cli.options import AsJson, Settings, read_rules, spell_value
from coin_envs.cli.outputs import print_json
from coin_envs.core.presets import PRESETS, differences


def rules(
    name: Annotated[str | None, typer.Argument(help="Show this preset in full.")] = None,
    option: Annotated[
        str | None, typer.Option("--rules", metavar="NAME", help="The same as the argument.")
    ] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """List the presets and how they differ."""
    if name and option:
        raise ValueError("name the preset once: as an argument or with --rules")
    if name or option or settings:
        chosen = read_rules(name or option or "default", settings)
        if as_json:
            return print_json(chosen.to_dict())
        rows = [(field, spell_value(value)) for field, value in vars(chosen).items()]
        return print(text_table(("field", "value"), rows, left=2))
    if as_json:
        return print_json({name: preset.to_dict() for name, preset in PRESETS.items()})
    rows = []
    for name, preset in PRESETS.items():
        base = next(each for each in PRESETS.values() if type(each) is type(preset))
        shown = differences(preset, base) or vars(preset)
        lines = textwrap.wrap(" ".join(f"{k}={spell_value(v)}" for k, v in shown.items()), 66)
        rows += [("" if i else name, line) for i, line in enumerate(lines)]
    print(
        text_table(
            ("preset", "fields that differ from default, or from the first room"), rows, left=2
        )
    )
