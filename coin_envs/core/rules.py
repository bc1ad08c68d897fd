"""`Rules`: one validated value that names a version of the game."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from coin_envs._support.checks import check_int, check_name, check_number

SEATS = ("red", "blue", "green", "yellow", "purple", "orange", "cyan", "pink")
PLAYERS = SEATS[:2]
DIRECTIONS = {"right": (0, 1), "left": (0, -1), "down": (1, 0), "up": (-1, 0), "stay": (0, 0)}
CHOICES = {
    "edges": ("wrap", "walls"),
    "start": ("distinct", "independent"),
    "spawn": ("free", "anywhere", "elsewhere"),
    "next_owner": ("other", "random"),
    "pickup": ("either", "both"),
    "tie": ("both", "random", "red", "blue"),
    "penalty_per": ("thief", "coin"),
    "obs_view": ("own", "shared", "egocentric"),
    "obs_others": ("apart", "pooled"),
    "obs_layout": ("hwc", "chw"),
    "obs_dtype": ("uint8", "int8", "float32"),
}
# The fields of the first release, which are always stored. Never add to this list.
_FIRST_RELEASE = (
    *("grid_size", "max_steps", "coins", "moves", "start", "spawn", "tie", "payoffs"),
    *("shared_reward", "obs_view", "obs_layout", "obs_flat", "obs_dtype"),
)
_LARGEST_REWARD = 6e37  # well within float32

Payoffs = tuple[tuple[float, float, float], ...]


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Rules:
    """A version of the Coin Game. Frozen, hashable and validated; see `make_rules` for presets.

    Attributes:
        grid_size: Side of the board, 2 to 64.
        max_steps: Steps in an episode, 1 to 2**28 - 1.
        players: The number of players, P, from 2 to 8.
        coins: 1 for one coin of changing color, or P for one coin per player.
        moves: Action `i` is `moves[i]`: two or more of right, left, down, up, stay.
        edges: "wrap" if a move off the board comes back on the opposite side, or "walls" if it
            leaves the player where it is.
        noise: The probability, from 0 to 1, that a player's action is replaced by a uniform draw
            from all actions. It applies to each player and step independently.
        start: "distinct", or "independent" if players may start on one cell.
        spawn: Where a coin appears. "free" is a cell with no player and no other coin, and
            "anywhere" is any cell. With "elsewhere", a single coin starts on a free cell, and
            returns on any cell but the one where it was taken.
        next_owner: The color in which a single coin returns: "other" is the next seat's, and
            "random" is any seat's.
        pickup: "either" if one player can take a coin, or "both" if both of two players must stand
            on it.
        tie: Who takes a coin that both reach: "both", "random", "red" or "blue". With more than
            two players it must be "both": everybody on a coin takes it.
        payoffs: (own, other, robbed) for each seat, red's first. Two equal rows serve any number
            of players.
        penalty_per: Whether an owner is charged `robbed` for each "thief" who takes its coin in a
            step, or once for the "coin". With two players that is the same.
        shared_reward: Whether all get the sum of the rewards.
        obs_view: "own", "shared" or "egocentric".
        obs_others: "apart" gives each player and each coin a plane. "pooled" gives four planes: me,
            the count of the others, my coin, and the count of theirs. With two players that is the
            same.
        obs_layout: "hwc" or "chw".
        obs_flat: Whether observations are flattened, in C order.
        obs_dtype: "uint8", "int8" or "float32".
    """

    grid_size: int = 3
    max_steps: int = 20
    players: int = 2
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
    penalty_per: str = "thief"
    shared_reward: bool = False
    obs_view: str = "own"
    obs_others: str = "apart"
    obs_layout: str = "hwc"
    obs_flat: bool = False
    obs_dtype: str = "uint8"

    def __post_init__(self) -> None:
        given = dict(vars(self))
        if isinstance(given["obs_dtype"], type | np.dtype):
            given["obs_dtype"] = np.dtype(given["obs_dtype"]).name
        players = check_int("players", self.players, 2, len(SEATS))
        vars(self).update(
            {name: check_name(name, given[name], known) for name, known in CHOICES.items()},
            grid_size=check_int("grid_size", self.grid_size, 2, 64),
            max_steps=check_int("max_steps", self.max_steps, 1, 2**28 - 1),
            players=players,
            coins=check_int("coins", self.coins, 1, players),
            moves=_check_moves(self.moves),
            noise=check_number("noise", self.noise, 1) + 0.0,
            payoffs=check_payoffs(self.payoffs, players),
            shared_reward=check_bool("shared_reward", self.shared_reward),
            obs_flat=check_bool("obs_flat", self.obs_flat),
        )
        if players == 2:  # they change nothing, so rules that differ only in them are equal
            vars(self).update(penalty_per=Rules.penalty_per, obs_others=Rules.obs_others)
        else:
            _check_many_players(self)
        _check_combination(self)

    @property
    def obs_shape(self) -> tuple[int, ...]:
        """The shape of one player's observation of one game."""
        side, planes = self.grid_size, 4 if self.obs_others == "pooled" else 2 * self.players
        if self.obs_flat:
            return (planes * side * side,)
        return (side, side, planes) if self.obs_layout == "hwc" else (planes, side, side)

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


def seat_names(rules: Rules) -> tuple[str, ...]:
    """The color of each seat: red, blue, green, and so on."""
    return SEATS[: rules.players]


def check_player(player: object, players: int = 2) -> int:
    """The index of one of so many seats, given as a color such as "red" or as that index."""
    if isinstance(player, str):
        color = player.lower().removeprefix("player_")
        return SEATS.index(check_name("player", color, SEATS[:players]))
    return check_int("player", player, 0, players - 1)


def is_symmetric(rules: Rules) -> bool:
    """Whether every seat has the same payoffs, wins ties as often, and gets as many coins."""
    rates, tie = getattr(rules, "growth", ()), getattr(rules, "tie", "both")  # a room has no ties
    return len(set(rules.payoffs)) == 1 and len(set(rates)) < 2 and tie in ("both", "random")


def is_two_player_grid(rules: object) -> bool:
    """Whether the rules are those of the original game: two players, and not a room."""
    return isinstance(rules, Rules) and rules.players == 2


def check_two_player_grid(rules: Rules, what: str, why: str) -> None:
    """Refuse a room, or more than two players, for `what` cannot work there. `why` says why not."""
    if not isinstance(rules, Rules):
        raise ValueError(f"{what} cannot take a coin room: {why}")
    check_two_players(rules, what, why)


def check_two_players(rules: Rules, what: str, why: str) -> None:
    """Refuse more than two players, for `what` cannot work with them. `why` says why not."""
    if rules.players > 2:
        raise ValueError(f"{what} needs two players, and these rules have {rules.players}: {why}")


def _check_many_players(rules: Rules) -> None:
    players, cells = rules.players, rules.grid_size**2
    if rules.coins not in (1, players):
        raise ValueError(f"coins must be 1, or {players} for one each, got {rules.coins}")
    for name in ("pickup", "tie"):
        if getattr(rules, name) != getattr(Rules, name):
            raise ValueError(
                f"{name}={getattr(rules, name)!r} needs two players; with {players}, everybody on "
                f"a coin takes it, which is {name}={getattr(Rules, name)!r}"
            )
    if (rules.obs_others, rules.obs_view) == ("pooled", "shared"):
        raise ValueError(
            "obs_others='pooled' needs obs_view 'own' or 'egocentric': a shared view has no 'me'"
        )
    if rules.spawn != "anywhere" and cells < players + rules.coins:
        raise ValueError(
            f"a board of {cells} cells is too small for {players} players and {rules.coins} "
            "coin(s) on free cells; raise grid_size"
        )
    if rules.start == "distinct" and cells < players:
        raise ValueError(
            f"a board of {cells} cells is too small for {players} players to start on distinct "
            "cells; raise grid_size"
        )


def _check_combination(rules: Rules) -> None:
    if rules.coins > 1 and rules.next_owner == "random":
        raise ValueError("next_owner='random' needs coins=1: each of several coins keeps its color")
    if rules.coins > 1 and rules.spawn == "elsewhere":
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


def is_list(value: object, length: int | None = None) -> bool:
    """Whether `value` is a list, tuple or array, and of that length if one is given."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    listed = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    return listed and length in (None, len(value))  # type: ignore[arg-type]


def _check_moves(moves: Any) -> tuple[str, ...]:
    if not is_list(moves):
        raise TypeError(f"moves must be a list of names such as ['left', 'up'], got {moves!r}")
    names = tuple(str(check_name("move", move, DIRECTIONS)) for move in moves)
    if len(names) < 2 or len(set(names)) < len(names):
        raise ValueError(f"moves must hold at least two names, each once, got {moves!r}")
    return names


def check_payoffs(payoffs: Any, players: int = 2) -> tuple[tuple[float, ...], ...]:
    """`payoffs` as a row of three floats for each player. Two equal rows serve any number."""
    if not (is_list(payoffs) and len(payoffs) > 1 and all(is_list(row, 3) for row in payoffs)):
        raise ValueError(
            "payoffs must be two rows of (own, other, robbed), or one for each player, red's "
            f"first, got {payoffs!r}"
        )
    largest = _LARGEST_REWARD / (players * (2 * players - 1))  # the terms of a shared reward
    for value in (value for row in payoffs for value in row):
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"payoffs must be numbers, got {value!r}")
        if not abs(cast(float, value)) <= largest:
            raise ValueError(f"payoffs must be finite and within ±{largest:.3g}, got {value}")
    rows = tuple(tuple(float(value) + 0.0 for value in row) for row in payoffs)
    if rows == rows[:1] * 2:
        return rows[:1] * players
    if len(rows) != players:
        raise ValueError(
            f"payoffs must have a row for each of {players} players, or two equal rows, got {rows}"
        )
    return rows
