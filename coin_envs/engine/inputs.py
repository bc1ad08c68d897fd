"""Check what a caller hands to a batch, before a kernel that checks no bounds sees it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coin_envs._support.checks import unknown_name
from coin_envs.core.rules import Rules
from coin_envs.core.step import Layout, Step

_NATIVE = frozenset(map(np.dtype, np.typecodes["AllInteger"]))


def as_actions(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    """`actions` as a C-contiguous integer array of that shape. Values are not checked."""
    is_array = type(actions) is np.ndarray
    if is_array and actions.shape == shape and actions.dtype in _NATIVE and actions.flags.carray:
        return actions
    if isinstance(actions, list | tuple) and len(shape) == 2:
        if len(actions) != shape[0]:
            raise ValueError(
                f"actions must have shape {shape}, a row for each of {shape[0]} players, "
                f"got {len(actions)} rows"
            )
        rows = [_integers(row, shape[1:], "each player's actions") for row in actions]
        # A uint64 that turns negative here was out of range, and still is.
        return np.array([row.astype(np.int64, copy=False) for row in rows])
    array = _integers(actions, shape, "actions")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A", "W"])


def _integers(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers of at most 64 bits, got {array.dtype}")
    return array


def as_action(rules: Rules, action: Any, who: str = "the action") -> int:
    """One player's action in one game, as an `int` in range."""
    if type(action) is not int:
        action = int(action if isinstance(action, np.integer) else _integers(action, (), who))
    if not 0 <= action < len(rules.moves):
        raise out_of_range(rules, action, who)
    return action


def check_agents(actions: Any, agents: Sequence[Any]) -> None:
    """Refuse anything but a dict with an action for each of `agents`, and for no one else."""
    if not isinstance(actions, Mapping):
        raise TypeError(f"actions must be a dict by agent, got {type(actions).__name__}")
    for agent in actions:
        if agent not in agents:
            raise unknown_name("agent", agent, map(str, agents))
    for agent in agents:
        if agent not in actions:
            raise ValueError(f"there is no action for {agent}")


def out_of_range(rules: Rules, action: int, who: str) -> ValueError:
    """The error for an action that is no move."""
    moves = ", ".join(rules.moves)
    return ValueError(f"{who} is {action}; expected 0 to {rules.num_actions - 1} ({moves})")


def as_mask(mask: Any, count: int) -> np.ndarray:
    """`mask` as a fresh bool array (count,). Integers are refused: they could be indices."""
    array = np.asarray(mask)
    if array.shape != (count,):
        raise ValueError(f"mask must have shape {(count,)}, got {array.shape}")
    if array.dtype != np.bool_:
        raise TypeError(f"mask must hold booleans, got {array.dtype}")
    return array.copy()


def check_out(name: str, array: Any, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an array that a kernel cannot fill as it stands."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, got {type(array).__name__}")
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"{name} must be {dtype} {shape}, got {array.dtype} {array.shape}")
    if not array.flags.carray:
        raise ValueError(f"{name} must be writable, aligned and C-contiguous")


def check_step(out: Step, layout: Layout) -> None:
    """Refuse a `Step` that has an array that a kernel cannot fill, or two that overlap."""
    for name, (shape, dtype) in layout.items():
        check_out(name, getattr(out, name), shape, dtype)
    for (a, first), (b, second) in itertools.combinations(vars(out).items(), 2):
        if np.may_share_memory(first, second):
            raise ValueError(f"out.{a} and out.{b} share memory")
