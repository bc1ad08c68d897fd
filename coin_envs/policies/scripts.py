"""The scripted policies.

A script gives each action a cost, and picks uniformly among the cheapest. The costs depend on its
*grudges*, an integer with a bit for each other player, from the next seat on: it goes for the coins
of those whose bit is set. `room_scripts.py` has the costs and the grudges of the coin room.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from coin_envs._support.checks import check_name
from coin_envs.core.boards import board_count, boards_at, coin_count, distance
from coin_envs.core.params import params_of
from coin_envs.core.picks import PICK_CODES, unpack_picks
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.rules import DIRECTIONS, Rules, is_two_player_grid
from coin_envs.core.table import Table
from coin_envs.core.transition import ABSENT, Board, coordinates, walk
from coin_envs.policies.play.views import own_board
from coin_envs.policies.protocol import PlayerView
from coin_envs.policies.room_scripts import GRUDGE_UPDATES, room_costs
from coin_envs.policies.translation import BuiltPolicy, match_moves
from coin_envs.solver.limits import MAX_BOARDS

_EVERYBODY = 2**7 - 1  # a grudge against every other player
_FAR = 1000  # more than any distance on a board
_MAX_TABLE_ROWS = 2**18  # the largest table that is worth building


class _Definition(NamedTuple):
    """A script. In its boards and picks, it is always in red's place.

    Attributes:
        costs: The cost of each action, (actions, n), given the rules, n boards and the grudges.
        grudges: The grudges that it starts with.
        update: Its grudges after a step, given those before and that step's `took`, (P, P, n).
    """

    costs: Callable[[Rules, Board, Any], np.ndarray] | None  # with `None`, all actions are equal
    grudges: int = 0
    update: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None


def _seek(rules: Rules, board: Board, grudges: Any) -> np.ndarray:
    """Go to the nearest coin that it wants, and keep off the others."""
    actions = np.arange(rules.num_actions, dtype=np.uint32)[:, None]
    ends = walk(np, params_of(rules), board.red, actions)
    wanted, *others = (np.where(c == ABSENT, _FAR, distance(rules, ends, c)) for c in board.coins)
    avoided = np.full_like(wanted, _FAR)
    for bit, steps in enumerate(others):
        angry = (grudges >> bit) & 1 == 1
        wanted = np.minimum(wanted, np.where(angry, steps, _FAR))
        avoided = np.minimum(avoided, np.where(angry, _FAR, steps))
    if rules.coins == 1:
        return np.where(wanted == _FAR, -avoided, wanted)
    return wanted + _FAR * ((avoided == 0) & (wanted != 0))


def _pola(rules: Rules, board: Board, grudges: Any) -> np.ndarray:
    """Cost 0 for POLA's move toward a coin that it wants, or its opposite for another; else 1."""
    side, params = rules.grid_size, params_of(rules)
    coin, sign = (
        np.minimum(*board.coins),
        np.where((board.red_coin == ABSENT) & (grudges == 0), -1, 1),
    )
    pairs = zip(coordinates(params, board.red), coordinates(params, coin), strict=True)
    down, right = ((b.astype(np.int32) - a.astype(np.int32)) % side for a, b in pairs)
    rows = np.sign(side - 2 * down) * (down != 0)
    columns = np.where(2 * right > side, -1, 1) * (rows == 0)
    steps = [DIRECTIONS[move] for move in rules.moves]
    return np.array([(rows * sign != row) | (columns * sign != column) for row, column in steps])


def _tit_for_tat(grudges: np.ndarray, took: np.ndarray) -> np.ndarray:
    """Hold a grudge against whoever robs it, until that player takes its own coin."""
    for other in range(1, len(took)):
        bit = 1 << (other - 1)
        grudges = (grudges | bit * took[other, 0]) & ~(bit * took[other, other])
    return grudges


def _grim(grudges: np.ndarray, took: np.ndarray) -> np.ndarray:
    return grudges | _tit_for_tat(grudges, took)


def _pola_tit_for_tat(grudges: np.ndarray, took: np.ndarray) -> np.ndarray:
    return took[1, 0] | (grudges & ~took[0].any(axis=0))


_DEFINITIONS = {
    "random": _Definition(None),
    "defect": _Definition(_seek, _EVERYBODY),
    "cooperate": _Definition(_seek),
    "tit_for_tat": _Definition(_seek, update=_tit_for_tat),
    "grim": _Definition(_seek, update=_grim),
    "pola_defect": _Definition(_pola, _EVERYBODY),
    "pola_cooperate": _Definition(_pola),
    "pola_tit_for_tat": _Definition(_pola, update=_pola_tit_for_tat),
}
SCRIPTS = tuple(_DEFINITIONS)
ALIASES = {"tft": "tit_for_tat", "always_defect": "defect", "always_cooperate": "cooperate"}


def is_script(name: Any) -> bool:
    """Return whether `name` is text that spells one of `SCRIPTS` or `ALIASES`."""
    try:
        return bool(check_name("policy", name, (*SCRIPTS, *ALIASES)))
    except (TypeError, ValueError):
        return False


def scripts_for(rules: Rules) -> list[str]:
    """Return the names of the scripts that can play under `rules`."""
    all_directions = {"up", "down", "left", "right"} <= set(rules.moves)
    fits_pola = (
        is_two_player_grid(rules) and rules.coins == 1 and all_directions and rules.edges == "wrap"
    )
    return [name for name in SCRIPTS if fits_pola or not name.startswith("pola_")]


class Script(BuiltPolicy):
    """One of `SCRIPTS`. Its memory, if it has one, holds its grudges."""

    def __init__(self, name: str) -> None:
        name = check_name("policy", name, (*SCRIPTS, *ALIASES))
        self.name = self.script = ALIASES.get(name, name)
        self.memory_states = 1 if _DEFINITIONS[self.script].update is None else 2  # for two players

    def check_game(self, rules: Rules) -> None:
        super().check_game(rules)
        if self.script not in scripts_for(self.rules or rules):
            raise self.misfit(
                "two players, one coin and all four directions, on a board without walls"
            )

    def initial_memory(self, n: int) -> Any:
        return None if _DEFINITIONS[self.script].update is None else np.zeros(n, np.int64)

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        grudges: Any  # one number for all games, or an array
        (costs, grudges, update), rules = _DEFINITIONS[self.script], view.rules
        if costs is None:
            return np.full((len(view.positions[0]), rules.num_actions), 1 / rules.num_actions), None
        if isinstance(rules, RoomRules):
            if update is not None:
                stole, robbed = view.took_other
                grudges = memory = GRUDGE_UPDATES[self.script](memory, robbed, stole)
            room = view.positions, view.headings, view.coins
            return _cheapest(room_costs(rules, *room, grudges > 0)), memory
        if update is not None:
            grudges = memory = update(memory, view.took)
        return _cheapest(costs(rules, own_board(view), grudges)), memory

    def table(self, rules: Rules, player: int) -> Table | None:
        self.check_game(rules)
        return (
            _table(self.script, self.rules or rules, rules) if is_two_player_grid(rules) else None
        )


def _cheapest(costs: np.ndarray) -> np.ndarray:
    """Turn costs (actions, n) into equal probabilities for the cheapest actions, (n, actions)."""
    best = costs == costs.min(axis=0)
    return (best / best.sum(axis=0)).T


@lru_cache(maxsize=64)
def _table(name: str, own: Rules, rules: Rules) -> Table | None:
    """Return the table of a script made for `own` in a game under `rules`, unless it is huge."""
    costs, first, update = _DEFINITIONS[name]
    side, relative, wraps = own.grid_size, False, own.edges == "wrap"
    if costs is None:
        index = np.arange(1)
    elif board_count(own) <= (MAX_BOARDS if wraps else _MAX_TABLE_ROWS):
        # The solver needs a row for each board, and so do walls.
        index = np.arange(board_count(own))
    elif wraps and coin_count(own) <= _MAX_TABLE_ROWS:
        # Without walls only the coins' places relative to the script matter, so list the boards on
        # which it stands in the middle. The kernel shifts each board to match.
        index, relative = np.arange(coin_count(own)) * side**4 + side // 2 * (side + 1), True
    else:
        return None
    boards, equal = boards_at(own, index), np.zeros((own.num_actions, 1))
    states = np.array([first] if update is None else [0, 1])
    probs = np.array([_cheapest(costs(own, boards, each) if costs else equal) for each in states])
    after = np.zeros((1, PICK_CODES), np.int64)
    if update is not None:
        after = update(states[:, None], np.array(unpack_picks(np.arange(PICK_CODES)).took))
    return Table(match_moves(probs, own, rules)[None], after, start=0, relative=relative)
