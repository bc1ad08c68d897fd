"""Imports of optional dependencies, failing with one line that names the extra."""

import importlib
from typing import Any


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> Any:
    """Import `module`, which the package extra `extra` installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; it comes with the {extra!r} extra, coin-envs[{extra}]"
        ) from None
