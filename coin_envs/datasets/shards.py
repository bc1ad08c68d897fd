"""A shard: consecutive episodes as one `.npy` file for each stored field."""

import hashlib
import math
import mmap
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from coin_envs.core.picks import unpack_actions
from coin_envs.core.rules import Rules
from coin_envs.core.transition import ABSENT
from coin_envs.policies.play.episodes import Trace

DTYPES: dict[str, np.dtype] = {
    "boards": np.dtype("<u2"),
    "steps": np.dtype("<u2"),
    "action_prob": np.dtype("<f4"),
}
PART = ".part"  # ends the name of a file that is still being written
PREFIX = r"(?P<prefix>new-[0-9a-f]{8}\.|)"  # begins the names of shards that replace others
SHARD_FILE = re.compile(rf"{PREFIX}shard-\d{{5,}}\.({'|'.join(DTYPES)})\.npy")


@dataclass(frozen=True)
class Shard:
    """What a manifest says of a shard: its length, and the SHA-256 of each file by name."""

    episodes: int
    sha256: dict[str, str]


def file_name(index: int, field: str) -> str:
    """The name of one file of the shard with that index."""
    return f"shard-{index:05}.{field}.npy"


def shape_of(field: str, episodes: int, steps: int) -> tuple[int, ...]:
    """The shape of a stored field."""
    each = {"boards": (steps + 1, 4), "steps": (steps,), "action_prob": (steps, 2)}
    return (episodes, *each[field])


def to_stored(trace: Trace) -> dict[str, np.ndarray]:
    """A trace as the arrays that a shard holds."""
    boards = np.stack(list(trace.boards), axis=-1).astype("<u4", copy=False).view("<u2")
    arrays = {"boards": boards, "steps": trace.steps, "action_prob": trace.action_prob}
    return {field: np.ascontiguousarray(arrays[field], dtype) for field, dtype in DTYPES.items()}


def from_stored(rules: Rules, arrays: dict[str, np.ndarray]) -> Trace:
    """The inverse of `to_stored`, for arrays that `is_sound` has passed."""
    boards = np.moveaxis(arrays["boards"].view("<u4"), -1, 0)
    return Trace(rules, boards, arrays["steps"], arrays["action_prob"])


def is_sound(rules: Rules, field: str, values: np.ndarray) -> bool:
    """Whether all stored cells and actions are in range. The kernels do not check bounds."""
    if field == "steps":
        return bool(_step_codes(rules.num_actions).take(values).all())
    if field == "boards":
        off_board, absent = values >= rules.grid_size**2, values == ABSENT
        return not ((off_board != absent).any() or absent[..., 0].any() or absent[..., 1].any())
    return True


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_shard(folder: Path, index: int, rules: Rules, traces: Iterable[Trace]) -> Shard:
    """Write traces, one at a time, to the `PART` files of a shard."""
    paths = {field: folder / (file_name(index, field) + PART) for field in DTYPES}
    with ExitStack() as stack:
        files = {field: stack.enter_context(open(path, "xb")) for field, path in paths.items()}
        count = 0
        _write_headers(files, count, rules)
        for trace in traces:
            count += len(trace.steps)
            for field, array in to_stored(trace).items():
                files[field].write(array.data)
        _write_headers(files, count, rules)  # NumPy leaves room for the first axis to grow
    return Shard(count, {file_name(index, field): checksum(path) for field, path in paths.items()})


class ShardFile:
    """One file of a shard. Opening it checks its shape and length against the manifest."""

    def __init__(
        self, folder: Path, prefix: str, index: int, field: str, shard: Shard, rules: Rules
    ) -> None:
        name = file_name(index, field)
        self.path, self._final_path = folder / (prefix + name), folder / name
        self.sha256 = shard.sha256[name]
        self.dtype, self.shape = DTYPES[field], shape_of(field, shard.episodes, rules.max_steps)
        with self._open() as file:
            self._check_header(file)
            self._offset, self._stamp = file.tell(), _stamp(file)
        self.check_size(self._stamp[0])
        if prefix and self.path == self._final_path:
            self.verify()  # under this name it could be a file of the dataset that was replaced

    def check_size(self, size: int) -> None:
        """Raise unless `size` is the length of the header plus that of the array."""
        expected = self._offset + math.prod(self.shape) * self.dtype.itemsize
        if size != expected:
            raise self.error(f"is cut or damaged: it has {size:,} bytes, not {expected:,}")

    def verify(self) -> None:
        """Raise unless the file has its checksum."""
        with self._open():
            if checksum(self.path) != self.sha256:
                raise self.error("has changed: its checksum is not the one in the manifest")

    def map(self) -> tuple[mmap.mmap, np.ndarray]:
        """Map the file into memory. Return the map and its array, which share a file descriptor."""
        with self._open() as file:
            if (stamp := _stamp(file)) != self._stamp:
                self.verify()  # another dataset may have taken this one's place
                self._stamp = stamp
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return memory, np.frombuffer(memory, self.dtype, offset=self._offset).reshape(self.shape)

    def error(self, reason: str) -> ValueError:
        """An error that names the file."""
        return ValueError(f"{self.path} {reason}")

    def _open(self) -> BinaryIO:
        if not self.path.is_file():
            self.path = self._final_path  # the writer has taken the prefix off
        if not self.path.is_file():
            raise self.error("is missing")
        return open(self.path, "rb")

    def _check_header(self, file: BinaryIO) -> None:
        try:
            np.lib.format.read_magic(file)
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        except (ValueError, TypeError, SyntaxError, TokenError) as error:
            raise self.error(f"is cut or damaged: {error}") from None
        if (shape, fortran, dtype) != (self.shape, False, self.dtype):
            raise self.error(
                f"does not fit manifest.json: it holds {dtype} {shape}, "
                f"and {self.dtype} {self.shape} in C order is expected"
            )


def shard_files(
    folder: Path, prefix: str, index: int, shard: Shard, rules: Rules
) -> dict[str, ShardFile]:
    """Open the file of each field of a shard."""
    return {field: ShardFile(folder, prefix, index, field, shard, rules) for field in DTYPES}


@lru_cache
def _step_codes(actions: int) -> np.ndarray:
    codes = np.arange(2**16)
    return (codes < 2**10) & (np.maximum(*unpack_actions(codes)) < actions)


def _stamp(file: BinaryIO) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns, status.st_ino


def _write_headers(files: Mapping[str, BinaryIO], episodes: int, rules: Rules) -> None:
    for field, file in files.items():
        shape = shape_of(field, episodes, rules.max_steps)
        file.seek(0)
        np.lib.format.write_array_header_1_0(
            file, {"descr": DTYPES[field].str, "fortran_order": False, "shape": shape}
        )
