"""Import an optional dependency, or say in one line which extra installs it."""

import importlib
from typing import Any


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> Any:
    """Import and return `module`. If it is missing, the error names `extra`, which installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; it comes with the {extra!r} extra, coin-envs[{extra}]"
        ) from None
