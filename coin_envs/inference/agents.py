"""The agents that ask for a decision together, and what is kept for each between decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from coin_envs._support.checks import check_int


@dataclass(frozen=True, init=False, eq=False)
class AgentBatch:
    """B agents, in any order.

    Attributes:
        ids: (B,) int64, distinct.
        sensors: arrays (B, ...) of numbers, with images as height, width, channels. Not copied.
        done: (B,) bool, True for an agent whose episode has ended.
        action_mask: (B, sum of branches) bool, True where allowed; or None.
    """

    ids: np.ndarray
    sensors: tuple[np.ndarray, ...]
    done: np.ndarray
    action_mask: np.ndarray | None
    # The sort that finds a repeated id also makes the search for memories several times faster.
    _order: np.ndarray = field(repr=False)
    _sorted_ids: np.ndarray = field(repr=False)

    def __init__(
        self,
        ids: ArrayLike,
        sensors: Sequence[ArrayLike],
        done: ArrayLike | None = None,
        action_mask: ArrayLike | None = None,
    ) -> None:
        ids = as_ids(ids)
        ids.flags.writeable = False
        count = len(ids)
        order = np.argsort(ids)
        sorted_ids = ids[order]
        repeated = sorted_ids[1:] == sorted_ids[:-1]
        if repeated.any():
            raise ValueError(f"agent {sorted_ids[repeated.argmax()]} is in the batch twice")
        if not isinstance(sensors, list | tuple):
            raise TypeError(
                f"sensors must be a list of arrays, one for each sensor, got "
                f"{type(sensors).__name__}; write a single sensor as [array]"
            )
        arrays = tuple(_rows(f"sensor {i}", sensor, count) for i, sensor in enumerate(sensors))
        ended = np.zeros(count, bool) if done is None else _flags("done", done, count, 1)
        mask = None if action_mask is None else _flags("action_mask", action_mask, count, 2)
        vars(self).update(
            ids=ids,
            sensors=arrays,
            done=ended,
            action_mask=mask,
            _order=order,
            _sorted_ids=sorted_ids,
        )

    def __len__(self) -> int:
        return len(self.ids)


class AgentStore:
    """Tables with one row for each live agent.

    Row 0 stays zero and stands for every new or done agent, so reading is a single gather.

    Attributes:
        memory: (capacity, memory size).
        actions: (capacity, branches) int64.
    """

    def __init__(self, memory_size: int, memory_dtype: np.dtype, action_size: int) -> None:
        self.memory = np.zeros((1, memory_size), memory_dtype)
        self.actions = np.zeros((1, action_size), np.int64)
        self._ids = np.empty(0, np.int64)  # sorted
        self._rows = np.empty(0, np.intp)  # the row of each of those ids
        self._free = np.empty(0, np.intp)

    def __len__(self) -> int:
        return len(self._ids)

    def find(self, agents: AgentBatch) -> np.ndarray:
        """(B,) the row of each agent, 0 if it is new or done."""
        rows = np.empty(len(agents), np.intp)
        rows[agents._order] = self._search(agents._sorted_ids)
        rows[agents.done] = 0
        return rows

    def write(self, agents: AgentBatch, memory: np.ndarray, actions: np.ndarray) -> None:
        """Keep the live agents' rows of `memory` and `actions`, and forget the done agents."""
        self.forget(agents.ids[agents.done])
        ids = agents._sorted_ids[~agents.done[agents._order]]
        self._add(ids[self._search(ids) == 0])
        rows = self.find(agents)
        # Done agents land on row 0; clearing it is cheaper than leaving them out.
        self.memory[rows], self.actions[rows] = memory, actions
        self.memory[0], self.actions[0] = 0, 0

    def forget(self, ids: np.ndarray | None) -> None:
        """Drop `ids`, known or not, or everyone."""
        if ids is not None and not len(ids):
            return
        gone = np.ones(len(self), bool) if ids is None else np.isin(self._ids, ids)
        self._free = np.concatenate([self._free, self._rows[gone]])
        self._ids, self._rows = self._ids[~gone], self._rows[~gone]
        if len(self._free) > 3 * len(self):
            self._repack(2 * len(self))

    def _search(self, sorted_ids: np.ndarray) -> np.ndarray:
        if not len(self):
            return np.zeros(len(sorted_ids), np.intp)
        if np.array_equal(sorted_ids, self._ids):
            return self._rows
        at = np.searchsorted(self._ids, sorted_ids)
        known = self._ids.take(at, mode="clip") == sorted_ids
        return self._rows.take(at, mode="clip") * known

    def _add(self, sorted_ids: np.ndarray) -> None:
        count = len(sorted_ids)
        if not count:
            return
        if count > len(self._free):
            self._repack(max(len(self) + count, 2 * len(self)))
        at = np.searchsorted(self._ids, sorted_ids)
        self._ids = np.insert(self._ids, at, sorted_ids)
        self._rows = np.insert(self._rows, at, self._free[:count])
        self._free = self._free[count:]

    def _repack(self, capacity: int) -> None:
        source = np.zeros(capacity + 1, np.intp)
        source[1 : len(self) + 1] = self._rows
        self.memory, self.actions = self.memory[source], self.actions[source]
        self._rows = np.arange(1, len(self) + 1)
        self._free = np.arange(len(self) + 1, capacity + 1)


def check_batch(agents: AgentBatch) -> AgentBatch:
    """Return `agents`, if it is an `AgentBatch`."""
    if not isinstance(agents, AgentBatch):
        raise TypeError(f"expected AgentBatch(ids, sensors), got {type(agents).__name__}")
    return agents


def as_ids(ids: ArrayLike) -> np.ndarray:
    """A new (B,) int64 array of `ids`."""
    array = np.asarray(ids)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"ids must be integers that fit in int64, got {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"ids must have shape (B,), got {array.shape}")
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        raise ValueError(f"ids must fit in int64, got {array.max()}")
    return array.astype(np.int64)


def _rows(name: str, values: ArrayLike, count: int) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must have the same shape for every agent") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers or booleans, got {array.dtype}")
    if array.shape[:1] != (count,):
        raise ValueError(f"{name} needs a row for each of {count} agents, got shape {array.shape}")
    return array


def _flags(name: str, values: ArrayLike, count: int, ndim: int) -> np.ndarray:
    array = _rows(name, values, count)
    if count and array.ndim != ndim:
        expected = "(B,)" if ndim == 1 else "(B, sum of branches)"
        raise ValueError(f"{name} must have shape {expected}, got {array.shape}")
    flags = array.astype(bool)
    if array.dtype != bool and (flags != array).any():
        raise ValueError(f"{name} must hold booleans, or 0 and 1; got {array[flags != array][0]}")
    return flags


def require_live(
    agents: AgentBatch, good: np.ndarray, problem: str, kind: type[Exception] = ValueError
) -> None:
    """Raise `problem` for the first live agent that has a false entry in `good`, bool (B, ...)."""
    if good.all():
        return
    bad = ~good.reshape(len(agents), -1).all(axis=1) & ~agents.done
    if bad.any():
        raise kind(f"agent {agents.ids[bad.argmax()]}: {problem}")


def check_branches(branches: Iterable[int] | int | None) -> tuple[int, ...] | None:
    """The sizes of the discrete branches as a tuple; one integer is one branch."""
    if branches is None:
        return None
    sizes = branches if isinstance(branches, Iterable) else [branches]
    return tuple(check_int("the size of a branch", size, 1) for size in sizes)


def allowed_actions(agents: AgentBatch, branches: tuple[int, ...] | None) -> np.ndarray | None:
    """The checked mask, (B, sum of branches) bool, or None without one.

    A done agent may close a whole branch. That branch is opened, so that no model divides by zero.
    """
    mask = agents.action_mask
    if mask is None or not len(agents):
        return None
    width = mask.shape[1]
    if branches is None:
        branches = (width,) if width else ()
    if width != sum(branches):
        model = f"branches {branches}" if branches else "no discrete actions"
        raise ValueError(f"action_mask has {width} columns, but the model has {model}")
    branch_of = np.repeat(np.arange(len(branches)), branches)
    # A matrix product is several times faster than `any` along so short an axis.
    members = (branch_of[:, None] == np.arange(len(branches))).astype(np.float32)
    is_open = mask.astype(np.float32) @ members > 0
    if is_open.all():
        return mask
    for branch, column in enumerate(is_open.T):
        problem = f"action_mask allows nothing in branch {branch} (True means allowed)"
        require_live(agents, column, problem)
    return mask | ~is_open[:, branch_of]
