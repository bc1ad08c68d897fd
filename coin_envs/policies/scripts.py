"""The scripted policies. Each picks uniformly among its best actions."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from coin_envs.core.boards import board_count, boards_at, coin_count
from coin_envs.core.params import params_of
from coin_envs.core.picks import PICK_CODES, unpack_picks
from coin_envs.core.rules import DIRECTIONS, Rules
from coin_envs.core.table import Table
from coin_envs.core.transition import ABSENT, Board, Picks, coordinates, walk
from coin_envs.policies.protocol import PlayerView
from coin_envs.policies.translation import BuiltPolicy, match_moves
from coin_envs.policies.views import own_board
from coin_envs.solver.limits import MAX_BOARDS

# A stance gives each action a cost, (actions, n), for boards with the player in red's place.
Stance = Callable[[Rules, Board], np.ndarray]
# Whether the player is angry after a step, given whether it was, and the picks with itself as red.
Temper = Callable[[np.ndarray, Picks], np.ndarray]

_FAR = 1000
_COIN_PLACES = 2**18  # the largest table that is worth building


def _offsets(rules: Rules, start: np.ndarray, goal: np.ndarray) -> list[np.ndarray]:
    """How far down, and how far right, the goal lies."""
    params = params_of(rules)
    pairs = zip(coordinates(params, start), coordinates(params, goal), strict=True)
    return [(b.astype(np.int32) - a.astype(np.int32)) % rules.grid_size for a, b in pairs]


def _distances(rules: Rules, board: Board) -> list[np.ndarray]:
    """From where each action ends, to my coin and to the other's."""
    actions = np.arange(rules.num_actions, dtype=np.uint32)[:, None]
    ends = walk(np, params_of(rules), board.red, actions)

    def distance(coin: np.ndarray) -> np.ndarray:
        steps = sum(np.minimum(d, rules.grid_size - d) for d in _offsets(rules, ends, coin))
        return np.where(coin == ABSENT, _FAR, steps)

    return [distance(board.red_coin), distance(board.blue_coin)]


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
    """No cost for POLA's move toward the coin, or for its opposite where `sign` is -1."""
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


_DEFINITIONS: dict[str, tuple[Sequence[Stance], Temper | None]] = {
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


def scripts_for(rules: Rules) -> list[str]:
    """The names of the scripts that can play under `rules`."""
    compass = rules.coins == 1 and {"up", "down", "left", "right"} <= set(rules.moves)
    return [name for name in SCRIPTS if compass or not name.startswith("pola_")]


class Script(BuiltPolicy):
    """One of `SCRIPTS`. Its memory, if it has one, is 1 while it is angry."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stances, self._temper = _DEFINITIONS[name]
        self.memory_states = len(self._stances)

    def check_game(self, game: Rules) -> None:
        super().check_game(game)
        if self.name not in scripts_for(self.rules or game):
            raise self.misfit("one coin and all four directions")

    def initial_memory(self, n: int) -> Any:
        return None if self._temper is None else np.zeros(n, np.int64)

    def act_at_home(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        probs = _probabilities(self._stances, view.rules, own_board(view))
        if self._temper is None:
            return probs[0], None
        own, other = view.took_own, view.took_other
        angry = self._temper(memory != 0, Picks(own[0], other[0], own[1], other[1]))
        return np.where(angry[:, None], probs[1], probs[0]), angry.astype(np.int64)

    def table(self, game: Rules, player: int) -> Table | None:
        self.check_game(game)
        return _table(self.name, self.rules or game, game)


def _probabilities(stances: Sequence[Stance], rules: Rules, board: Board) -> np.ndarray:
    costs = np.array([stance(rules, board).T for stance in stances])
    best = costs == costs.min(axis=-1, keepdims=True)
    return best / best.sum(axis=-1, keepdims=True)


@lru_cache(maxsize=64)
def _table(name: str, rules: Rules, game: Rules) -> Table | None:
    stances, temper = _DEFINITIONS[name]
    side, relative = rules.grid_size, False
    if name == "random":
        index = np.arange(1)
    elif board_count(rules) <= MAX_BOARDS:  # the solver needs a row for each board
        index = np.arange(board_count(rules))
    elif coin_count(rules) <= _COIN_PLACES:
        # A script only minds where the coins lie as seen from its own cell: put that in the middle.
        index, relative = np.arange(coin_count(rules)) * side**4 + side // 2 * (side + 1), True
    else:
        return None
    probs = match_moves(_probabilities(stances, rules, boards_at(rules, index)), rules, game)
    update = np.zeros((1, PICK_CODES), np.int64)
    if temper is not None:
        picks = unpack_picks(np.arange(PICK_CODES))
        update = temper(np.array([[False], [True]]), picks).astype(np.int64)
    return Table(probs[None], update, start=0, relative=relative)
