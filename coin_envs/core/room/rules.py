"""`RoomRules`: one validated value that names a version of the coin room."""

import dataclasses
import math
from typing import Any, ClassVar

import numpy as np

from coin_envs._support.checks import check_int, check_name, check_number
from coin_envs.core.rules import Payoffs, check_bool, check_payoffs, is_list

# Each move is of one of three kinds, and has a number of quarter turns to the right. A player
# turns by that much, walks in that direction from its heading, or walks in that direction from up.
TURN, RELATIVE, ABSOLUTE = range(3)
MOVES = {
    "stay": (TURN, 0),
    "turn_right": (TURN, 1),
    "turn_left": (TURN, 3),
    "forward": (RELATIVE, 0),
    "step_right": (RELATIVE, 1),
    "backward": (RELATIVE, 2),
    "step_left": (RELATIVE, 3),
    "up": (ABSOLUTE, 0),
    "right": (ABSOLUTE, 1),
    "down": (ABSOLUTE, 2),
    "left": (ABSOLUTE, 3),
}
CHOICES = {
    "dynamics": ("meltingpot", "socialjax"),
    "obs_view": ("own", "socialjax"),
    "obs_layout": ("hwc", "chw"),
    "obs_dtype": ("uint8", "int8", "float32"),
}
WINDOW = 11  # the side of a player's window, in cells
PLANES = {"own": 4, "socialjax": 14}
MOST_MOVES = 8  # an action is stored in three bits
# A step draws a bounded number of new coins. These two limits keep that bound out of reach.
MOST_GROWTH = 0.1
MOST_NEW_COINS = 21


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoomRules:
    """A version of the coin room. Frozen, hashable and validated; see `make_rules` for presets.

    Attributes:
        grid_size: The rows and the columns of the room, each 4 to 32. One number sets both.
        max_steps: Steps in an episode, 1 to 2**28 - 1.
        growth: The probability that a red coin grows on an empty cell in one step, and that a blue
            one does. One number sets both. Each is at most 0.1, and their sum times the number of
            cells is at most 21.
        dynamics: Whose start, order of moves and order of events to follow: "meltingpot" or
            "socialjax".
        moves: Action `i` is `moves[i]`: two to eight of stay, turn_left, turn_right, forward,
            backward, step_left, step_right, up, down, left, right.
        noise: The probability, from 0 to 1, that a player's action is replaced by a uniform draw
            from all actions. It applies to each player and step independently.
        payoffs: (own, other, robbed) for red, then for blue.
        shared_reward: Whether both get the sum of the two rewards.
        obs_view: The planes of a window: "own" has four and "socialjax" has fourteen.
        obs_layout: "hwc" or "chw".
        obs_flat: Whether observations are flattened, in C order.
        obs_dtype: "uint8", "int8" or "float32".
    """

    players: ClassVar[int] = 2

    grid_size: tuple[int, int] = (13, 13)
    max_steps: int = 2000
    growth: tuple[float, float] = (0.00025, 0.00025)
    dynamics: str = "meltingpot"
    moves: tuple[str, ...] = (
        *("stay", "forward", "backward", "step_left", "step_right"),
        *("turn_left", "turn_right"),
    )
    noise: float = 0.0
    payoffs: Payoffs = ((1, 1, -2), (1, 1, -2))
    shared_reward: bool = False
    obs_view: str = "own"
    obs_layout: str = "hwc"
    obs_flat: bool = False
    obs_dtype: str = "uint8"

    def __post_init__(self) -> None:
        given = dict(vars(self))
        if isinstance(given["obs_dtype"], type | np.dtype):
            given["obs_dtype"] = np.dtype(given["obs_dtype"]).name
        sides = _as_pair("grid_size", self.grid_size, "(rows, columns)")
        rates = _as_pair("growth", self.growth, "(red's, blue's)")
        vars(self).update(
            {name: check_name(name, given[name], known) for name, known in CHOICES.items()},
            grid_size=tuple(check_int("a room's grid_size", side, 4, 32) for side in sides),
            max_steps=check_int("max_steps", self.max_steps, 1, 2**28 - 1),
            growth=tuple(check_number("growth", rate, MOST_GROWTH) + 0.0 for rate in rates),
            moves=_check_moves(self.moves),
            noise=check_number("noise", self.noise, 1) + 0.0,
            payoffs=check_payoffs(self.payoffs),
            shared_reward=check_bool("shared_reward", self.shared_reward),
            obs_flat=check_bool("obs_flat", self.obs_flat),
        )
        new_coins = sum(self.growth) * math.prod(self.grid_size)
        if new_coins > MOST_NEW_COINS:
            raise ValueError(
                f"growth {self.growth} would add {new_coins:.4g} coins a step to an empty room of "
                f"{self.grid_size}, and the limit is {MOST_NEW_COINS}; lower growth or grid_size"
            )

    @property
    def obs_shape(self) -> tuple[int, ...]:
        """The shape of one player's observation of one game."""
        planes = PLANES[self.obs_view]
        if self.obs_flat:
            return (planes * WINDOW * WINDOW,)
        return (WINDOW, WINDOW, planes) if self.obs_layout == "hwc" else (planes, WINDOW, WINDOW)

    @property
    def num_actions(self) -> int:
        """The number of actions that each player has."""
        return len(self.moves)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values, which `make_rules(**fields)` takes back."""
        lists = {name: list(getattr(self, name)) for name in ("grid_size", "growth", "moves")}
        return {**vars(self), **lists, "payoffs": [list(row) for row in self.payoffs]}


def _as_pair(name: str, value: Any, meaning: str) -> tuple[Any, ...]:
    if is_list(value) and not is_list(value, 2):
        raise ValueError(f"{name} must be one number, or two: {meaning}; got {value!r}")
    return tuple(value) if is_list(value) else (value, value)


def _check_moves(moves: Any) -> tuple[str, ...]:
    if not is_list(moves):
        raise TypeError(f"moves must be a list of names such as ['left', 'up'], got {moves!r}")
    names = tuple(str(check_name("move", move, MOVES)) for move in moves)
    if not 2 <= len(set(names)) == len(names) <= MOST_MOVES:
        raise ValueError(f"moves must hold 2 to {MOST_MOVES} names, each once, got {moves!r}")
    return names


ROOM_PRESETS = {
    "meltingpot": RoomRules(),
    "socialjax": RoomRules(
        grid_size=(16, 11),
        max_steps=1000,
        growth=(0.0005, 0.0005),
        dynamics="socialjax",
        moves=("turn_left", "turn_right", "right", "left", "down", "up", "stay"),
        payoffs=((2, 2, -4), (2, 2, -4)),
        obs_view="socialjax",
        obs_dtype="float32",
    ),
}
