"""`Rules`: one validated value that names a version of the game."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from coin_envs._support.checks import check_int, check_name, check_number

PLAYERS = ("red", "blue")
DIRECTIONS = {"right": (0, 1), "left": (0, -1), "down": (1, 0), "up": (-1, 0), "stay": (0, 0)}
CHOICES = {
    "edges": ("wrap", "walls"),
    "start": ("distinct", "independent"),
    "spawn": ("free", "anywhere", "elsewhere"),
    "next_owner": ("other", "random"),
    "pickup": ("either", "both"),
    "tie": ("both", "random", "red", "blue"),
    "obs_view": ("own", "shared", "egocentric"),
    "obs_layout": ("hwc", "chw"),
    "obs_dtype": ("uint8", "int8", "float32"),
}
# The fields of the first release, which are always stored. Never add to this list.
_FIRST_RELEASE = (
    *("grid_size", "max_steps", "coins", "moves", "start", "spawn", "tie", "payoffs"),
    *("shared_reward", "obs_view", "obs_layout", "obs_flat", "obs_dtype"),
)
# A reward is a float32 sum of up to six payoffs.
_LARGEST_PAYOFF = 1e37

Payoffs = tuple[tuple[float, float, float], tuple[float, float, float]]


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Rules:
    """A version of the Coin Game. Frozen, hashable and validated; see `make_rules` for presets.

    Attributes:
        grid_size: Side of the board, 2 to 64.
        max_steps: Steps in an episode, 1 to 2**28 - 1.
        coins: 1 for one coin of alternating color, 2 for one coin per player.
        moves: Action `i` is `moves[i]`: two or more of right, left, down, up, stay.
        edges: "wrap" if a move off the board comes back on the opposite side, or "walls" if it
            leaves the player where it is.
        noise: The probability, from 0 to 1, that a player's action is replaced by a uniform draw
            from all actions. It applies to each player and step independently.
        start: "distinct", or "independent" if the players may start on one cell.
        spawn: Where a coin appears. "free" is a cell with no player and no other coin, and
            "anywhere" is any cell. With "elsewhere", a single coin starts on a free cell, and
            returns on any cell but the one where it was taken.
        next_owner: The color in which a single coin returns: the "other" one, or a "random" one.
        pickup: "either" if one player can take a coin, or "both" if both must stand on it.
        tie: Who takes a coin that both reach: "both", "random", "red" or "blue".
        payoffs: (own, other, robbed) for red, then for blue.
        shared_reward: Whether both get the sum of the two rewards.
        obs_view: "own", "shared" or "egocentric".
        obs_layout: "hwc" or "chw".
        obs_flat: Whether observations are flattened, in C order.
        obs_dtype: "uint8", "int8" or "float32".
    """

    grid_size: int = 3
    max_steps: int = 20
    coins: int = 1
    moves: tuple[str, ...] = ("right", "left", "down", "up")
    edges: str = "wrap"
    noise: float = 0.0
    start: str = "distinct"
    spawn: str = "free"
    next_owner: str = "other"
    pickup: str = "either"
    tie: str = "both"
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
        vars(self).update(
            {name: check_name(name, given[name], known) for name, known in CHOICES.items()},
            grid_size=check_int("grid_size", self.grid_size, 2, 64),
            max_steps=check_int("max_steps", self.max_steps, 1, 2**28 - 1),
            coins=check_int("coins", self.coins, 1, 2),
            moves=_check_moves(self.moves),
            noise=check_number("noise", self.noise, 1) + 0.0,
            payoffs=_check_payoffs(self.payoffs),
            shared_reward=check_bool("shared_reward", self.shared_reward),
            obs_flat=check_bool("obs_flat", self.obs_flat),
        )
        _check_combination(self)

    @property
    def obs_shape(self) -> tuple[int, ...]:
        """The shape of one player's observation of one game."""
        side = self.grid_size
        if self.obs_flat:
            return (4 * side * side,)
        return (side, side, 4) if self.obs_layout == "hwc" else (4, side, side)

    @property
    def num_actions(self) -> int:
        """The number of actions that each player has."""
        return len(self.moves)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values, which `make_rules(**fields)` takes back.

        A field that is newer than the first release is left out while it has its default.
        """
        payoffs = [list(row) for row in self.payoffs]
        return {**self.__getstate__(), "moves": list(self.moves), "payoffs": payoffs}

    def __getstate__(self) -> dict[str, Any]:
        # Files and journals hold these fields, and are compared by them. Leaving out a later
        # field at its default means that adding one changes nothing that users have stored.
        return {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if field.name in _FIRST_RELEASE or getattr(self, field.name) != field.default
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        for name in saved.keys() - set(FIELDS):
            raise ValueError(f"these rules have the unknown field {name!r}; upgrade coin-envs")
        vars(self).update({name: getattr(Rules, name) for name in FIELDS} | saved)

    def __repr__(self) -> str:
        return f"Rules({', '.join(f'{k}={v!r}' for k, v in self.__getstate__().items())})"


FIELDS = tuple(field.name for field in dataclasses.fields(Rules))


def check_bool(name: str, value: object) -> bool:
    """`value` as a `bool`. Text such as "false" is refused, since it would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_player(player: object) -> int:
    """The index of a seat given as "red", "blue", 0 or 1."""
    if isinstance(player, str):
        return PLAYERS.index(check_name("player", player.lower().removeprefix("player_"), PLAYERS))
    return check_int("player", player, 0, 1)


def is_symmetric(rules: Rules) -> bool:
    """Whether swapping the two colors leaves the payoffs and the ties as they are."""
    return rules.payoffs[0] == rules.payoffs[1] and rules.tie in ("both", "random")


def _check_combination(rules: Rules) -> None:
    if rules.coins == 2 and rules.next_owner == "random":
        raise ValueError("next_owner='random' needs coins=1: each of two coins keeps its color")
    if rules.coins == 2 and rules.spawn == "elsewhere":
        raise ValueError(
            "spawn='elsewhere' needs coins=1: it does not say whether two coins may share a cell"
        )
    if rules.pickup == "both" and rules.tie != "both":
        raise ValueError(
            f"pickup='both' needs tie='both', not {rules.tie!r}: both players take every coin"
        )
    if rules.edges == "walls" and rules.obs_view == "egocentric":
        raise ValueError(
            "edges='walls' needs obs_view 'own' or 'shared': the egocentric view would hide them"
        )


def _is_list(value: object, length: int | None = None) -> bool:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    return is_list and length in (None, len(value))  # type: ignore[arg-type]


def _check_moves(moves: Any) -> tuple[str, ...]:
    if not _is_list(moves):
        raise TypeError(f"moves must be a list of names such as ['left', 'up'], got {moves!r}")
    names = tuple(str(check_name("move", move, DIRECTIONS)) for move in moves)
    if len(names) < 2 or len(set(names)) < len(names):
        raise ValueError(f"moves must hold at least two names, each once, got {moves!r}")
    return names


def _check_payoffs(payoffs: Any) -> tuple[tuple[float, ...], ...]:
    if not (_is_list(payoffs, 2) and all(_is_list(row, 3) for row in payoffs)):
        raise ValueError(
            f"payoffs must be two rows of (own, other, robbed), red's first, got {payoffs!r}"
        )
    for value in (*payoffs[0], *payoffs[1]):
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"payoffs must be numbers, got {value!r}")
        if not abs(cast(float, value)) <= _LARGEST_PAYOFF:
            raise ValueError(f"payoffs must be finite and within ±{_LARGEST_PAYOFF}, got {value}")
    return tuple(tuple(float(value) + 0.0 for value in row) for row in payoffs)
