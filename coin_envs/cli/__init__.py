"""The `coin-envs` command: parse, call, print."""

import io
import sys
from collections.abc import Sequence
from typing import Any

import typer

from coin_envs._support.checks import unknown_name
from coin_envs._support.extras import MissingExtraError
from coin_envs._version import __version__
from coin_envs.cli import exploit, frontier, league, play, probe, record, rules, train, tune
from coin_envs.cli.outputs import note

__all__ = ["main"]

# Click's UsageError. Old versions of typer import it from click, and new ones have their own.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (
    rules.rules,
    play.play,
    league.league,
    probe.probe,
    exploit.exploit,
    frontier.frontier,
    record.record,
    train.train,
    tune.tune,
)
for _command in _COMMANDS:
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Print it.")
) -> None:
    """The Coin Game: play policies against each other, solve leagues, record and train."""
    if version or context.invoked_subcommand is None:
        print(__version__ if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the `coin-envs` command.

    Args:
        arguments: The words after the command's name. By default, those of `sys.argv`.

    Returns:
        The exit status: 0 on success, 130 after Ctrl-C, and 2 for a user's mistake, which is
        reported in one line on standard error.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of some name
        sys.stdout.reconfigure(errors="backslashreplace")
    words, names = sys.argv[1:] if arguments is None else arguments, [c.__name__ for c in _COMMANDS]
    try:
        if words and not words[0].startswith("-") and words[0] not in names:
            raise unknown_name("command", words[0], names)  # older typers suggest nothing
        return app(arguments, prog_name="coin-envs", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except (_UsageError, ValueError, TypeError, OSError, MissingExtraError) as error:
        note(error.format_message() if hasattr(error, "format_message") else str(error))
        return 2
