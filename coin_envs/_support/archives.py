"""Versioned `.npz` files with a JSON header."""

import json
import zipfile
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from coin_envs._support.files import FilePath, replacing, user_path


def save_archive(
    path: FilePath, kind: str, version: int, header: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """Write to exactly `path`. A failure leaves what was there."""
    text = json.dumps({"format": f"coin_envs.{kind}", "version": version, **header})
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), **arrays)


def load_archive(path: FilePath, kind: str, version: int, names: Iterable[str]) -> dict[str, Any]:
    """The named arrays and header entries of a file of that kind, up to that version."""
    with open(user_path(path), "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                if header["format"] != f"coin_envs.{kind}":
                    raise ValueError(f"it holds a {header['format']}")
                if header["version"] <= version:
                    return {n: archive[n] if n in archive else header[n] for n in names}
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is not a saved {kind}: {error}") from None
    raise ValueError(
        f"{path} has format {header['version']}, and this release reads up to {version}; "
        "upgrade coin-envs"
    )
