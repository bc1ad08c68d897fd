"""The transition as sparse probabilities over all boards of a small game.

Nothing here knows a rule. The transition is run on one random word from each interval on which it
is constant, and each result is weighted by the length of its interval.
"""

import itertools
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from coin_envs.core import transition
from coin_envs.core.boards import (
    board_count,
    board_index,
    boards_at,
    check_numbered,
    possible_indices,
)
from coin_envs.core.params import params_of
from coin_envs.core.picks import PICK_CODES, pick_code
from coin_envs.core.replay import noise_words
from coin_envs.core.rules import Rules
from coin_envs.core.transition import Board, Chance, Picks

# The fields that cannot change a transition. Any other, also one that is added later, may.
_WITHOUT_EFFECT = (
    *("max_steps", "payoffs", "shared_reward"),
    *("obs_view", "obs_layout", "obs_flat", "obs_dtype"),
)


class Dynamics(NamedTuple):
    """A game over boards numbered by `board_index`. A step is a move, then one of its outcomes.

    Attributes:
        start: float64 (boards,), the chance of each first board.
        swapped: int32 (boards,), each board as blue sees it.
        moved: int32 (boards, actions, actions), the board after red's and blue's move.
        first: int32 (boards + 1,); a moved board's outcomes are `first[b]` up to `first[b + 1]`.
        target: int32 (outcomes,), the next board.
        code: int32 (outcomes,), the pick code.
        chance: float64 (outcomes,).
        slip: float64 (actions, actions), the probability of each move, given the chosen action.
    """

    start: np.ndarray
    swapped: np.ndarray
    moved: np.ndarray
    first: np.ndarray
    target: np.ndarray
    code: np.ndarray
    chance: np.ndarray
    slip: np.ndarray


@lru_cache(maxsize=16)
def dynamics(rules: Rules) -> Dynamics:
    """Return the dynamics of `rules`.

    Rules that differ only in length, payoffs, observations or noise share the large arrays.
    """
    check_numbered(rules)
    plain = replace(rules, noise=0, **{name: getattr(Rules, name) for name in _WITHOUT_EFFECT})
    return _dynamics(plain)._replace(slip=_slip(rules))


@lru_cache(maxsize=32)
def possible_pick_codes(rules: Rules) -> list[int]:
    """Return the pick codes that a step can have, under any `tie` that these rules allow."""
    check_numbered(rules)
    ties = ("both",) if rules.pickup == "both" else ("both", "random")
    small = (replace(rules, grid_size=2, moves=Rules.moves, tie=tie) for tie in ties)
    return np.unique(np.concatenate([dynamics(each).code for each in small])).tolist()


@lru_cache(maxsize=16)
def _dynamics(rules: Rules) -> Dynamics:
    params, count = params_of(rules), board_count(rules)
    boards = boards_at(rules, np.arange(count))
    actions = np.arange(rules.num_actions, dtype=np.uint32)
    columns = Board._make(cells[:, None, None] for cells in boards)
    moved = board_index(
        np, params, transition.move(np, params, columns, (actions[:, None], actions))
    )
    sources = np.unique(moved[possible_indices(rules)])
    source, target, code, chance = _outcomes(rules, sources)
    first = np.searchsorted(source, np.arange(count + 1))
    indices = (board_index(np, params, boards.seen_by(1)), moved, first, target, code)
    return Dynamics._make(
        [_start(rules), *(each.astype(np.int32) for each in indices), chance, _slip(rules)]
    )


def _slip(rules: Rules) -> np.ndarray:
    """Return the probability of each move (columns), given each chosen action (rows)."""
    actions = np.arange(rules.num_actions, dtype=np.uint32)
    words, weights = noise_words(rules)
    made = transition.slip(np, params_of(rules), actions[:, None], words)
    return np.array([np.bincount(row, weights, len(actions)) for row in made])


def _start(rules: Rules) -> np.ndarray:
    params, cells = params_of(rules), rules.grid_size**2
    (red, blue), weights = _grid(*[_words([cells, cells - 1])] * 2)
    chance, chance_weights = _chances(rules)
    board = transition.start(
        np,
        params,
        (red[:, None], blue[:, None]),
        chance._replace(owner=(~chance.flip, chance.flip)),
    )
    weights = np.outer(weights, chance_weights)
    return np.bincount(board_index(np, params, board).ravel(), weights.ravel(), board_count(rules))


def _outcomes(rules: Rules, sources: np.ndarray) -> tuple[np.ndarray, ...]:
    """Source, target, pick code and chance of each way to settle the moved boards, in order."""
    params, count = params_of(rules), board_count(rules)
    chance, weights = _chances(rules)
    keys, sums = [], []
    for part in np.array_split(sources, -(-len(sources) * len(weights) // 2**18)):
        before = Board._make(cells[:, None] for cells in boards_at(rules, part))
        board, took = transition.settle(np, params, before, chance)
        key = (part[:, None].astype(np.int64) * count + board_index(np, params, board)) * PICK_CODES
        unique, inverse = np.unique(key + pick_code(np, Picks.of(took)), return_inverse=True)
        keys.append(unique)
        sums.append(np.bincount(inverse.ravel(), np.tile(weights, len(part))))
    outcomes = np.unravel_index(np.concatenate(keys), (count, count, PICK_CODES))
    return (*outcomes, np.concatenate(sums))


def _chances(rules: Rules) -> tuple[Chance, np.ndarray]:
    """Every distinct `Chance`, and its probability."""
    cells = rules.grid_size**2
    free = range(cells - 1 - rules.coins, cells)
    words = _words([cells] if rules.spawn == "anywhere" else free)
    flips = np.array([False, True]), np.array([0.5, 0.5])
    owners = flips if rules.next_owner == "random" else (np.array([False]), np.ones(1))
    (flip, *coins, owner), weights = _grid(flips, *[words] * rules.coins, owners)
    # A single coin reads only one of the two words.
    return Chance(flip, (~owner, owner), (coins[0], coins[-1])), weights


def _words(sizes: Any) -> tuple[np.ndarray, np.ndarray]:
    """A word from each interval between the cuts k/n, for n in `sizes`, and the lengths."""
    cuts = sorted({Fraction(k, n) for n in sizes for k in range(n + 1)})
    pairs = list(itertools.pairwise(cuts))
    words = np.array([int((low + high) * 2**31) for low, high in pairs], np.uint32)
    return words, np.array([float(high - low) for low, high in pairs])


def _grid(*draws: tuple[np.ndarray, np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """All combinations of independent draws, each given as values and weights."""
    values, weights = (np.meshgrid(*each) for each in zip(*draws, strict=True))
    return [each.ravel() for each in values], np.prod(weights, axis=0).ravel()
