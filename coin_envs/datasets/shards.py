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
from typing import Any, BinaryIO

import numpy as np

from coin_envs.core.picks import step_words, unpack_steps
from coin_envs.core.room.boards import BLUE_COIN, CELLS_PER_WORD, unpack_player
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.rules import Rules
from coin_envs.core.transition import ABSENT
from coin_envs.core.variant import variant_of
from coin_envs.policies.play.episodes import Trace

FIELDS = ("boards", "steps", "action_prob")
PART = ".part"  # ends the name of a file that is still being written
PREFIX = r"(?P<prefix>new-[0-9a-f]{8}\.|)"  # begins the names of shards that replace others
SHARD_FILE = re.compile(rf"{PREFIX}shard-\d{{5,}}\.({'|'.join(FIELDS)})\.npy")


@dataclass(frozen=True)
class Shard:
    """What a manifest says of a shard: its length, and the SHA-256 of each file by name."""

    episodes: int
    sha256: dict[str, str]


def file_name(index: int, field: str) -> str:
    """The name of one file of the shard with that index."""
    return f"shard-{index:05}.{field}.npy"


def layout_of(rules: Rules, field: str, episodes: int, steps: int) -> tuple[tuple[int, ...], Any]:
    """The shape and the dtype of a stored field. A board's words are stored in halves."""
    if field == "boards":
        return (episodes, steps + 1, 2 * variant_of(rules).words), np.dtype("<u2")
    if field == "action_prob":
        return (episodes, steps, rules.players), np.dtype("<f4")
    if rules.players == 2:
        return (episodes, steps), np.dtype("<u2")
    return (episodes, steps, step_words(rules.players)), np.dtype("<u4")


def step_bytes(rules: Rules) -> int:
    """The bytes that one step takes on disk: 18 for two players on a grid."""
    layouts = (layout_of(rules, field, 1, 1) for field in FIELDS)
    return sum(math.prod(shape[2:]) * dtype.itemsize for shape, dtype in layouts)


def to_stored(trace: Trace) -> dict[str, np.ndarray]:
    """A trace as the arrays that a shard holds."""
    boards = np.stack(list(trace.boards), axis=-1).astype("<u4", copy=False).view("<u2")
    arrays, stored = (boards, np.moveaxis(trace.steps, 0, -1), trace.action_prob), {}
    for field, array in zip(FIELDS, arrays, strict=True):
        shape, dtype = layout_of(trace.rules, field, *trace.action_prob.shape[:2])
        stored[field] = np.ascontiguousarray(array, dtype).reshape(shape)
    return stored


def from_stored(rules: Rules, arrays: dict[str, np.ndarray]) -> Trace:
    """The inverse of `to_stored`, for arrays that `is_sound` has passed."""
    boards = np.moveaxis(arrays["boards"].view("<u4"), -1, 0)
    return Trace(rules, boards, words_of_steps(rules, arrays["steps"]), arrays["action_prob"])


def words_of_steps(rules: Rules, stored: np.ndarray) -> np.ndarray:
    """Stored steps with their words on the first axis, as `unpack_steps` takes them."""
    return stored[None] if rules.players == 2 else np.moveaxis(stored, -1, 0)


def is_sound(rules: Rules, field: str, values: np.ndarray) -> bool:
    """Whether all stored cells and actions are in range. The kernels do not check bounds."""
    if field == "action_prob":
        return True
    if field == "steps" and rules.players == 2:
        return bool(_step_codes(rules.num_actions).take(values).all())
    if field == "steps":
        actions = unpack_steps(rules.players, words_of_steps(rules, values))[1]
        return bool((actions < rules.num_actions).all())
    if isinstance(rules, RoomRules):
        return _are_rooms(rules, values)
    off_board, absent = values >= rules.grid_size**2, values == ABSENT
    no_player = any(absent[..., player].any() for player in range(rules.players))
    return not (no_player or (off_board != absent).any())


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_shard(folder: Path, index: int, rules: Rules, traces: Iterable[Trace]) -> Shard:
    """Write traces, one at a time, to the `PART` files of a shard."""
    paths = {field: folder / (file_name(index, field) + PART) for field in FIELDS}
    with ExitStack() as stack:
        files = {field: stack.enter_context(open(path, "xb")) for field, path in paths.items()}
        count = 0
        _write_headers(files, count, rules)
        for trace in traces:
            count += len(trace.action_prob)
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
        self.shape, self.dtype = layout_of(rules, field, shard.episodes, rules.max_steps)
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
    return {field: ShardFile(folder, prefix, index, field, shard, rules) for field in FIELDS}


@lru_cache
def _step_codes(actions: int) -> np.ndarray:
    codes = np.arange(2**16)
    return (codes < 2**10) & (unpack_steps(2, [codes])[1].max(axis=0) < actions)


def _are_rooms(rules: RoomRules, values: np.ndarray) -> bool:
    """Whether the players and the coins lie within the room, and no cell has both colors."""
    (rows, columns), players, coins = rules.grid_size, values[..., :2], values.view("<u4")[..., 1:]
    player, last_cells = unpack_player(players), rows * columns % CELLS_PER_WORD
    return not (
        ((player.row >= rows) | (player.column >= columns) | (players >> 12 > BLUE_COIN)).any()
        or (coins & (coins >> 1) & 0x55555555).any()
        or (last_cells and (coins[..., -1] >> 2 * last_cells).any())
    )


def _stamp(file: BinaryIO) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns, status.st_ino


def _write_headers(files: Mapping[str, BinaryIO], episodes: int, rules: Rules) -> None:
    for field, file in files.items():
        shape, dtype = layout_of(rules, field, episodes, rules.max_steps)
        file.seek(0)
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
