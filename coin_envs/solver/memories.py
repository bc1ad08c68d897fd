"""What a player may remember of the picks, as the next memory for each memory and pick code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from coin_envs._support.checks import check_name
from coin_envs.core.picks import PICK_CODES
from coin_envs.core.rules import Rules
from coin_envs.solver.dynamics import possible_pick_codes

# The bits of a pick code, with the remembering player in red's place.
_I_TOOK_MINE, _I_STOLE, _IT_TOOK_ITS_OWN, _IT_STOLE = 1, 2, 4, 8
_MY_COIN, _ITS_COIN = _I_TOOK_MINE | _IT_STOLE, _I_STOLE | _IT_TOOK_ITS_OWN
_LARGEST_DEBT = 3


def _each(memory: int, code: int) -> int:
    """Keep, for each color, the two bits that say who took its last coin."""
    return (code & _MY_COIN or memory & _MY_COIN) | (code & _ITS_COIN or memory & _ITS_COIN)


def _debt(memory: int, code: int) -> int:
    """Count the thefts from the player, minus the thefts by it."""
    debt = memory + bool(code & _IT_STOLE) - bool(code & _I_STOLE)
    return max(-_LARGEST_DEBT, min(_LARGEST_DEBT, debt))


_UPDATES: dict[str, Callable[[int, int], int]] = {
    "none": lambda memory, code: 0,
    "last": lambda memory, code: code or memory,
    "each": _each,
    "debt": _debt,
}
MEMORIES = tuple(_UPDATES)


def memory_update(memory: Any, rules: Rules) -> np.ndarray:
    """Return the update, int64 (memories, 16), for one of `MEMORIES` or for a user's array.

    The states of a named memory are numbered in the order in which picks can first reach them.
    """
    if not isinstance(memory, str):
        return check_update(memory)
    name = check_name("memory", memory, MEMORIES)
    rule, states = _UPDATES[name], [0]
    # A debt has the same seven states under all rules. The others keep only picks that can occur.
    codes = range(PICK_CODES) if name == "debt" else possible_pick_codes(rules)
    update = []
    for number, state in enumerate(states):  # the list grows as new states turn up
        update.append(np.full(PICK_CODES, number))
        for code in codes:
            if rule(state, code) not in states:
                states.append(rule(state, code))
            update[-1][code] = states.index(rule(state, code))
    return np.array(update, np.int64)


def check_update(memory: Any) -> np.ndarray:
    """Return a copy of a user's memory update as int64 (memories, 16), or raise."""
    update = np.array(memory)
    if update.dtype.kind not in "iu" or update.ndim != 2 or update.shape[1:] != (PICK_CODES,):
        raise ValueError(
            f"memory must be one of {', '.join(MEMORIES)}, or integers of shape "
            f"(memories, {PICK_CODES}); got {update.dtype} {update.shape}"
        )
    if not len(update) or update.min() < 0 or update.max() >= len(update):
        raise ValueError(f"each next memory must be below the number of memories, {len(update)}")
    return update.astype(np.int64)
