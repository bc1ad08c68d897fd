"""Check the files that a command will write before it starts, and print what it found."""

import json
import sys
import tempfile
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from coin_envs._support.files import user_path
from coin_envs._support.suffixes import check_suffix
from coin_envs._support.tables import printable


def check_folder(folder: Path) -> Path:
    """Refuse a folder that could not be made or written in. Nothing is created.

    Returns:
        The folder, with `~` expanded.
    """
    folder = user_path(folder)
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file; expected a folder")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ValueError(f"cannot write in {nearest}: {error.strerror}") from None
    return folder


def check_new_file(path: Path | None, force: bool, suffixes: Sequence[str] = ()) -> None:
    """Refuse a file that cannot or may not be written. Its folder need not exist yet.

    Args:
        path: The file, or `None` if the user asked for none.
        force: Whether an existing file may be replaced.
        suffixes: The endings that its name may have. By default, any.
    """
    if path is None:
        return
    path = user_path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder; expected a file name")
    if suffixes:
        check_suffix(path, suffixes)
    if path.exists() and not force:
        raise ValueError(f"{path} exists; use --force to overwrite it")
    if path.is_file() or not path.exists():  # a device, such as /dev/stdout, needs no folder
        check_folder(path.resolve().parent)


def check_distinct(**paths: Path | None) -> None:
    """Refuse two options, given by their names, that would write the same file."""
    given = {name: user_path(path).resolve() for name, path in paths.items() if path is not None}
    for first, second in combinations(given, 2):
        if given[first] == given[second]:
            raise ValueError(f"--{first} and --{second} both name {paths[first]}")


def with_folder(path: Path) -> Path:
    """Make the folder of a file that is about to be written. Returns its expanded path."""
    path = user_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save_plot(figure: Any, path: Path) -> None:
    """Write a matplotlib figure whole, making its folder if need be."""
    from coin_envs._support.figures import save_figure

    save_figure(figure, with_folder(path))


def print_json(value: Any) -> None:
    """Print one JSON value."""
    print(json.dumps(value, indent=2, allow_nan=False))


def note(message: str) -> None:
    """Print one line on standard error, where it stays out of a pipe's data."""
    print(f"coin-envs: {printable(' '.join(message.split()))}", file=sys.stderr)
