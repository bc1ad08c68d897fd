"""The scripted policies.

A script gives each action a cost, and picks uniformly among the cheapest. A script that retaliates
has two cost functions, one for when it is calm and one for when it is angry.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from coin_envs._support.checks import check_name
from coin_envs.core.boards import board_count, boards_at, coin_count, distance
from coin_envs.core.params import params_of
from coin_envs.core.picks import PICK_CODES, unpack_picks
from coin_envs.core.rules import DIRECTIONS, Rules
from coin_envs.core.table import Table
from coin_envs.core.transition import ABSENT, Board, Picks, coordinates, walk
from coin_envs.policies.play.views import own_board
from coin_envs.policies.protocol import PlayerView
from coin_envs.policies.translation import BuiltPolicy, match_moves
from coin_envs.solver.limits import MAX_BOARDS

# In boards and picks here, the script is always in red's place.
# The cost of each action on n boards: (actions, n).
CostFunction = Callable[[Rules, Board], np.ndarray]
# Whether the script is angry after a step, given whether it was before and that step's picks.
AngerUpdate = Callable[[np.ndarray, Picks], np.ndarray]

_FAR = 1000  # more than any distance on a board
_MAX_TABLE_ROWS = 2**18  # the largest table that is worth building


def _offsets(rules: Rules, start: np.ndarray, goal: np.ndarray) -> list[np.ndarray]:
    """Return how many rows down and columns right the goal lies, going around the edges."""
    params = params_of(rules)
    pairs = zip(coordinates(params, start), coordinates(params, goal), strict=True)
    return [(b.astype(np.int32) - a.astype(np.int32)) % rules.grid_size for a, b in pairs]


def _distances(rules: Rules, board: Board) -> list[np.ndarray]:
    """Return the distance after each action to the script's coin, and to the other's."""
    actions = np.arange(rules.num_actions, dtype=np.uint32)[:, None]
    ends = walk(np, params_of(rules), board.red, actions)
    coins = (board.red_coin, board.blue_coin)
    return [np.where(coin == ABSENT, _FAR, distance(rules, ends, coin)) for coin in coins]


def _random(rules: Rules, board: Board) -> np.ndarray:
    return np.zeros((rules.num_actions, len(board.red)))


def _defect(rules: Rules, board: Board) -> np.ndarray:
    return np.minimum(*_distances(rules, board))


def _cooperate(rules: Rules, board: Board) -> np.ndarray:
    mine, theirs = _distances(rules, board)
    if rules.coins == 1:
        return np.where(board.red_coin == ABSENT, -theirs, mine)
    return mine + _FAR * ((theirs == 0) & (mine != 0))


def _pola(rules: Rules, board: Board, sign: Any) -> np.ndarray:
    """Cost 0 for POLA's move toward the coin (its opposite where `sign` is -1), and else 1."""
    side = rules.grid_size
    down, right = _offsets(rules, board.red, np.minimum(board.red_coin, board.blue_coin))
    rows = np.sign(side - 2 * down) * (down != 0)
    columns = np.where(2 * right > side, -1, 1) * (rows == 0)
    steps = [DIRECTIONS[move] for move in rules.moves]
    return np.array([(rows * sign != row) | (columns * sign != column) for row, column in steps])


def _pola_defect(rules: Rules, board: Board) -> np.ndarray:
    return _pola(rules, board, 1)


def _pola_cooperate(rules: Rules, board: Board) -> np.ndarray:
    return _pola(rules, board, np.where(board.red_coin == ABSENT, -1, 1))


def _tit_for_tat(angry: np.ndarray, picks: Picks) -> np.ndarray:
    return (angry | picks.blue_other) & ~picks.blue_own


def _grim(angry: np.ndarray, picks: Picks) -> np.ndarray:
    return angry | _tit_for_tat(angry, picks)


def _pola_tit_for_tat(angry: np.ndarray, picks: Picks) -> np.ndarray:
    return picks.blue_other | (angry & ~(picks.red_own | picks.red_other))


_DEFINITIONS: dict[str, tuple[Sequence[CostFunction], AngerUpdate | None]] = {
    "random": ([_random], None),
    "defect": ([_defect], None),
    "cooperate": ([_cooperate], None),
    "tit_for_tat": ([_cooperate, _defect], _tit_for_tat),
    "grim": ([_cooperate, _defect], _grim),
    "pola_defect": ([_pola_defect], None),
    "pola_cooperate": ([_pola_cooperate], None),
    "pola_tit_for_tat": ([_pola_cooperate, _pola_defect], _pola_tit_for_tat),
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
    fits_pola = rules.coins == 1 and all_directions and rules.edges == "wrap"
    return [name for name in SCRIPTS if fits_pola or not name.startswith("pola_")]


class Script(BuiltPolicy):
    """One of `SCRIPTS`. Its memory, if it has one, is 1 while it is angry and 0 while calm."""

    def __init__(self, name: str) -> None:
        name = check_name("policy", name, (*SCRIPTS, *ALIASES))
        self.name = self.script = ALIASES.get(name, name)
        self._costs, self._anger = _DEFINITIONS[self.script]
        self.memory_states = len(self._costs)

    def check_game(self, rules: Rules) -> None:
        super().check_game(rules)
        if self.script not in scripts_for(self.rules or rules):
            raise self.misfit("one coin and all four directions, on a board without walls")

    def initial_memory(self, n: int) -> Any:
        return None if self._anger is None else np.zeros(n, np.int64)

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        probs = _probabilities(self._costs, view.rules, own_board(view))
        if self._anger is None:
            return probs[0], None
        own, other = view.took_own, view.took_other
        angry = self._anger(memory != 0, Picks(own[0], other[0], own[1], other[1]))
        return np.where(angry[:, None], probs[1], probs[0]), angry.astype(np.int64)

    def table(self, rules: Rules, player: int) -> Table | None:
        self.check_game(rules)
        return _table(self.script, self.rules or rules, rules)


def _probabilities(functions: Sequence[CostFunction], rules: Rules, board: Board) -> np.ndarray:
    """Return the probabilities under each cost function: (functions, n, actions)."""
    costs = np.array([function(rules, board).T for function in functions])
    best = costs == costs.min(axis=-1, keepdims=True)
    return best / best.sum(axis=-1, keepdims=True)


@lru_cache(maxsize=64)
def _table(name: str, own: Rules, rules: Rules) -> Table | None:
    """Return the table of a script made for `own` in a game under `rules`, unless it is huge."""
    costs, anger = _DEFINITIONS[name]
    side, relative, wraps = own.grid_size, False, own.edges == "wrap"
    if name == "random":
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
    probs = match_moves(_probabilities(costs, own, boards_at(own, index)), own, rules)
    update = np.zeros((1, PICK_CODES), np.int64)
    if anger is not None:
        picks = unpack_picks(np.arange(PICK_CODES))
        update = anger(np.array([[False], [True]]), picks).astype(np.int64)
    return Table(probs[None], update, start=0, relative=relative)
