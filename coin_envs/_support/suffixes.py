"""A file's suffix decides its format, so a suffix that names another format is refused."""

from collections.abc import Sequence

from coin_envs._support.files import FilePath, user_path

PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def check_suffix(path: FilePath, suffixes: Sequence[str]) -> None:
    """Raise `ValueError` unless the name ends in one of those suffixes, in any letter case."""
    if user_path(path).suffix.lower() not in suffixes:
        wanted = " or ".join(filter(None, suffixes))
        raise ValueError(f"cannot write {path}: its name must end in {wanted}")
