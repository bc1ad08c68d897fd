"""Paths as users give them, and files that are written whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FilePath = str | os.PathLike[str]


def user_path(path: FilePath) -> Path:
    """Return a path that a user gave, with a leading `~` expanded as a shell would."""
    # `Path.expanduser` would raise on a file name such as "~notes.csv".
    return Path(os.path.expanduser(path))


@contextmanager
def replacing(path: FilePath, *, partial: Path | None = None) -> Iterator[Path]:
    """Yield a temporary file to write, which then takes the place of `path` in one step.

    If the writing fails, whatever was at `path` stays. A symbolic link is followed, and a file
    that is replaced passes on its permissions. A device or pipe, such as /dev/stdout, cannot be
    replaced, so it is yielded itself.

    Args:
        path: The file to write.
        partial: The temporary file. By default it is a hidden one beside `path`, with its suffix.
    """
    path = user_path(path)
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        yield path
        return
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    target = path.resolve()
    partial = partial or target.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        sync(partial)
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until a file's contents are on the disk, so that a power cut cannot lose them."""
    with open(path, "r+b") as file:
        os.fsync(file.fileno())
