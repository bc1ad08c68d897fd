"""The options that commands share, and what they mean."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from coin_envs._support.files import user_path
from coin_envs.cli import values
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules


def _parser(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a reader so that its error is shown with the option's name."""

    def parse(text: Any) -> Any:
        try:
            return read(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return parse


def count_option(help_text: str) -> Any:
    """Declare an option that takes a whole number."""
    return typer.Option(parser=_parser(values.whole_number), metavar="N", help=help_text)


def number_option(help_text: str) -> Any:
    """Declare an option that takes any number."""
    return typer.Option(parser=_parser(values.number), metavar="X", help=help_text)


def path_option(help_text: str, metavar: str = "FILE") -> Any:
    """Declare an option that takes a path, in which `~` is expanded."""
    return typer.Option(parser=user_path, metavar=metavar, help=help_text)


RulesName = Annotated[
    str | None,
    typer.Option("--rules", metavar="NAME", help="A preset; by default the policies' own rules."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Change a field of the rules; repeatable."),
]
Seed = Annotated[int, count_option("The random seed.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Plot = Annotated[Path | None, path_option("Save a picture.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite existing files.")]
Method = Annotated[str, typer.Option(help="auto, exact or sample.")]
Episodes = Annotated[int | None, count_option("The most episodes to sample.")]
Tolerance = Annotated[
    float | None, number_option("Stop sampling once the 95% intervals are within this.")
]
POLICY_HELP = (
    "A script's name, amtft[:NORM], a saved policy (.npz, .onnx), a folder that train wrote, or an "
    "RLlib checkpoint."
)
_AMTFT = re.compile(r"amtft(?::(.*))?", re.IGNORECASE)


def read_pairs(
    option: str, kind: str, pairs: list[str] | None, read: Callable[[str, str], Any]
) -> dict[str, Any]:
    """Read a repeated NAME=VALUE option into a dict.

    Args:
        option: The option's flag, for messages.
        kind: What its names are called in the help, such as "FIELD".
        pairs: The texts that the user gave.
        read: Turns a name and the text of its value into the value.
    """
    given: dict[str, Any] = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        name = name.lower().replace("-", "_")
        if not text:
            raise ValueError(f"{option} takes {kind}=VALUE, got {pair!r}")
        try:
            value = read(name, text)
        except values.AmbiguousError as error:
            raise ValueError(f"{name} must be a number, and {error}") from None
        if given.setdefault(name, value) != value:
            raise ValueError(f"{option} gives {name} two values")
    return given


def read_rules(
    name: str | None, settings: list[str] | None, policies: Iterable[str | None] = ()
) -> Rules:
    """Return the rules that `--rules` and `--set` name, or else those of the policies.

    Args:
        name: The preset, or `None` if the user named none.
        settings: The texts of `--set`.
        policies: The policies that will play, as the user named them. `None` is skipped.
    """
    fields = read_pairs("--set", "FIELD", settings, _field_value)
    if "rules" in fields:
        raise ValueError("a preset is chosen with --rules NAME, not with --set")
    words = [word for word in policies if word is not None and not _AMTFT.fullmatch(word)]
    if name is not None or not words:
        return make_rules("default" if name is None else name, **fields)
    from coin_envs.policies.folders import seed_folders
    from coin_envs.policies.loading import as_policy, settle_rules

    members: list[Any] = []
    for word in dict.fromkeys(words):
        members += seed_folders(word) or [word]
    return settle_rules(map(as_policy, members), None, fields)


def read_policy(word: Any, rules: Rules) -> Any:
    """Make the policy that `amtft` or `amtft:NORM,NORM` names, and return any other word as it is.

    Unlike a script, amTFT has to be solved for the rules first.
    """
    named = isinstance(word, str) and _AMTFT.fullmatch(word)
    if not named:
        return word
    from coin_envs.analysis import amtft

    if named[1] is None:
        return amtft(rules)
    return amtft(rules, welfare=[norm.strip() for norm in named[1].split(",")])


def spell_value(value: Any) -> str:
    """Write a field's value as `--set` reads it."""
    if isinstance(value, str):
        return value
    if isinstance(value, tuple) and isinstance(value[0], str):
        return ",".join(value)
    return re.sub(r"\.0\b", "", json.dumps(value, separators=(",", ":")))


def _field_value(field: str, text: str) -> Any:
    return re.findall(r"[^\s,\[\]()'\"]+", text) if field == "moves" else values.read_value(text)
