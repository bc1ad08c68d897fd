"""What a policy is given, what it must return, and the checks on what it returns."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from coin_envs.core.rules import Rules

SUM_TOLERANCE = 1e-4  # how far from 1 a row of float32 or float64 probabilities may sum
_FLOAT32_ROUNDING = 1e-6  # a row that sums to 1 this closely is used as it is
_LOW_PRECISION_BITS = (11, 8)  # the significant bits of float16 and of bfloat16


@dataclass(frozen=True, kw_only=True, eq=False)
class PlayerView:
    """What a player knows in n games. An axis of P holds it, and then the next seats.

    Attributes:
        obs: `rules.obs_dtype` (n, *rules.obs_shape), the player's observations.
        rules: The rules of the games.
        player: The player's seat: 0 for red, 1 for blue, and so on.
        t: int64 (n,), the steps played so far.
        positions: int64 (P, n, 2), each player's row and column.
        coins: int64 (P, n, 2), the row and column of each player's coin, -1 if it is absent. In a
            room it is bool (2, n, rows, columns).
        last_action: int64 (P, n), the actions chosen on the last step, -1 before the first.
        rewards: float32 (P, n), the rewards of the last step.
        took_own: bool (P, n), whether each player took its own coin on the last step.
        took_other: bool (P, n), whether it took another's.
        took: bool (P, P, n), the same by taker and then owner.
        headings: In a room, int64 (2, n): 0 to 3 face up, right, down and left. Otherwise `None`.
    """

    obs: np.ndarray
    rules: Rules
    player: int
    t: np.ndarray
    positions: np.ndarray
    coins: np.ndarray
    last_action: np.ndarray
    rewards: np.ndarray
    took_own: np.ndarray
    took_other: np.ndarray
    # Not `= None`, which would put a class attribute in the way of a lazy view's own.
    took: Any = field(default_factory=lambda: None)
    headings: Any = field(default_factory=lambda: None)


@runtime_checkable
class Policy(Protocol):
    """Returns action probabilities, from which the caller samples.

    Subclass it, or write any class with the same members.

    Attributes:
        memory_states: k if the memory is an integer below k, 1 if there is no memory, and `None`
            otherwise. A number promises that the policy can be solved exactly: its new memory
            depends only on the old memory and on who took which coin on the last step, and its
            probabilities only on the board, `t` and the new memory. With `None` it is sampled.
    """

    memory_states: int | None = None

    def initial_memory(self, n: int) -> Any:
        """Return the memory at the start of an episode.

        Args:
            n: The number of games.

        Returns:
            An array (n, ...), a nest of tuples, lists and dicts of such arrays, or `None`.
        """
        return None

    @abstractmethod
    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        """Decide on the next step of n games.

        Args:
            view: What the player knows in each game.
            memory: What `initial_memory`, or the last call for these games, returned.

        Returns:
            The probabilities, float (n, actions), and the new memory.
        """


def name_of(policy: Any) -> str:
    """Return what to call a policy, function or module in a message."""
    name = getattr(policy, "name", None)
    return name if isinstance(name, str) else getattr(policy, "__name__", type(policy).__name__)


def are_probabilities(rows: np.ndarray) -> np.ndarray:
    """Return whether each row (..., actions) is non-negative and sums to 1, up to rounding.

    A row whose numbers all have b significant bits or fewer may miss 1 by 2**(2 - b): that is
    0.002 for float16 and 0.016 for bfloat16. The bits are counted in the numbers and not read from
    the dtype, because models often compute in low precision and convert their result to float32.
    """
    rows = np.asarray(rows, np.float64)
    with np.errstate(invalid="ignore"):  # infinities, which are simply no probabilities
        error = np.abs(rows.sum(axis=-1) - 1)
        close = error <= SUM_TOLERANCE
        if not close.all():
            significands = np.frexp(rows)[0]
            for bits in _LOW_PRECISION_BITS:
                rounded = (significands * 2**bits % 1 == 0).all(axis=-1)
                close |= rounded & (error <= 2.0 ** (2 - bits))
    return close & (rows >= 0).all(axis=-1)


def check_shape(policy: Any, rows: Any, count: int, actions: int) -> np.ndarray:
    """Return what a policy gave for `count` games as float64 (count, actions), or raise."""
    # In column order, because NumPy is many times slower at reducing short contiguous rows.
    rows = np.asarray(rows, np.float64, order="F")
    if rows.shape != (count, actions):
        raise ValueError(
            f"policy {name_of(policy)!r} gave shape {rows.shape} for {count} games of {actions} "
            f"actions; expected {(count, actions)}"
        )
    return rows


def ask(policy: Policy, view: PlayerView, memory: Any, count: int) -> tuple[np.ndarray, Any]:
    """Call `policy.act` on `count` games, and raise unless it returns probabilities.

    Returns:
        The probabilities, float64 (count, actions), rescaled to sum to 1, and the new memory.
    """
    answer = policy.act(view, memory)
    if not (isinstance(answer, tuple | list) and len(answer) == 2):
        raise TypeError(f"act of policy {name_of(policy)!r} must return (probabilities, memory)")
    probs = check_shape(policy, answer[0], count, view.rules.num_actions)
    if probs.min() >= 0 and np.abs(probs.sum(axis=1) - 1).max() <= _FLOAT32_ROUNDING:
        return probs, answer[1]
    valid = are_probabilities(probs)
    if not valid.all():
        raise ValueError(
            f"policy {name_of(policy)!r} gave {probs[np.argmin(valid)].tolist()}, which are no "
            "probabilities: they must be non-negative and sum to 1 (for logits, use "
            "as_policy(..., output='logits'))"
        )
    return probs / probs.sum(axis=1, keepdims=True), answer[1]
