"""The agents that ask for a decision together, and the checks on what they bring."""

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


def require_live(agents: AgentBatch, good: np.ndarray, problem: str) -> None:
    """Raise `problem` for the first live agent whose rows of `good`, (B, ...) bool, are not all."""
    if good.all():
        return
    bad = ~good.reshape(len(agents), -1).all(axis=1) & ~agents.done
    if bad.any():
        raise ValueError(f"agent {agents.ids[bad.argmax()]}: {problem}")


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
