"""The `coin-envs` command: parse, call, print."""

import sys
from collections.abc import Sequence

import typer

from coin_envs._support.extras import MissingExtraError
from coin_envs._support.tables import printable
from coin_envs._version import __version__
from coin_envs.cli import league, play, record, rules, train, tune

__all__ = ["main"]

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _command in (rules.rules, play.play, league.league, record.record, train.train, tune.tune):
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
    """Run the command. A user's mistake is one line on standard error, and status 2."""
    try:
        return app(arguments, prog_name="coin-envs", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except (typer.TyperException, ValueError, TypeError, OSError, MissingExtraError) as error:
        message = error.format_message() if hasattr(error, "format_message") else str(error)
        print(f"coin-envs: {printable(' '.join(message.split()))}", file=sys.stderr)
        return 2
