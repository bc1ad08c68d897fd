"""Versioned `.npz` files with a JSON header."""

import json
import math
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int, check_version
from coin_envs._support.files import FilePath, replacing, user_path

# Compression can hide a huge array in a small file, so sizes are checked before anything is read.
# The largest policy is two tables of 2**24 rows, 1.25 GiB. The largest batch's state is 12 GiB.
_MOST_BYTES = {"policy": 2**31, "state": 2**34}
_MOST_HEADER_BYTES = 2**20


def save_archive(
    path: FilePath, kind: str, version: int, header: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """Write a file to exactly `path`. If the writing fails, whatever was there stays.

    Args:
        path: The file to write.
        kind: What the file holds: "policy" or "state".
        version: The version of that kind's format.
        header: JSON values by name.
        arrays: Arrays by name.

    Raises:
        ValueError: If the arrays are too large for `load_archive`.
    """
    text = json.dumps({"format": f"coin_envs.{kind}", "version": version, **header})
    size = sum(np.asarray(array).nbytes for array in arrays.values())
    _check_size(f"cannot write {path}: it", size + _MOST_HEADER_BYTES, _MOST_BYTES[kind])
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), **arrays)


def load_archive(path: FilePath, kind: str, version: int, names: Iterable[str]) -> dict[str, Any]:
    """Read some arrays and header entries of a file that `save_archive` wrote.

    Args:
        path: The file to read.
        kind: What the file must hold: "policy" or "state".
        version: The newest format that the caller can read.
        names: The arrays and header entries to return.

    Raises:
        ValueError: If the file is damaged, too large, of another kind or of a newer format.
    """
    with open(user_path(path), "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                sizes = {each.filename: each.file_size for each in archive.infolist()}
                _check_size("it", sum(sizes.values()), _MOST_BYTES[kind])
                _check_size("its header", sizes.get("header.npy", 0), _MOST_HEADER_BYTES)
                header = json.loads(str(_read_array(archive, "header")))
                if header["format"] != f"coin_envs.{kind}":
                    raise ValueError(f"it holds a {header['format']}")
                found = check_int("its version", header["version"], 1)
                entries = {
                    name: _read_array(archive, name) if f"{name}.npy" in sizes else header[name]
                    for name in (names if found <= version else ())
                }
        # On damaged input, zipfile, its decompressors and NumPy raise a dozen kinds of error.
        except Exception as error:
            reason = str(error) or type(error).__name__
            raise ValueError(f"{path} is not a saved {kind}, or is damaged: {reason}") from None
    check_version(path, found, version)
    return entries


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    entry = archive.getinfo(f"{name}.npy")
    with archive.open(entry) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        # NumPy allocates whatever the shape says, and zipfile checks the CRC only at the end.
        size = math.prod(shape) * max(1, dtype.itemsize)
        if file.tell() + size != entry.file_size:
            raise ValueError(f"its array {name!r} does not hold {dtype} {shape}")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _check_size(subject: str, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"{subject} takes {size:,} bytes, and the limit is {limit:,}")
