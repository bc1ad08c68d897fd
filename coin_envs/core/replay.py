"""Check two-player steps that were played elsewhere, without their random words."""

import itertools
from typing import NamedTuple

import numpy as np

from coin_envs.core.boards import is_possible
from coin_envs.core.params import params_of
from coin_envs.core.picks import pick_code
from coin_envs.core.rules import Rules
from coin_envs.core.transition import ABSENT, Board, Chance, Picks, slip, take_coins, walk


class StepCheck(NamedTuple):
    """Which parts of each step the rules allow. A step is possible if all three are true.

    Attributes:
        moves: Whether the actions can lead the players to their next cells.
        picks: Whether players on those cells can take the given coins.
        coins: Whether those picks can leave the coins on their next cells.
    """

    moves: np.ndarray
    picks: np.ndarray
    coins: np.ndarray


def check_steps(
    rules: Rules,
    before: Board,
    after: Board,
    actions: tuple[np.ndarray, np.ndarray],
    picks: Picks,
) -> StepCheck:
    """Find out whether any random draws lead from `before` to `after`, with those picks.

    Args:
        rules: The rules of the game.
        before: Possible boards, as uint32 arrays. All arrays have one shape, such as (E, T).
        after: The boards one step later.
        actions: Red's and blue's chosen actions, uint32 and in range.
        picks: Who took what on the step, as bool arrays.
    """
    params, words = params_of(rules), noise_words(rules)[0]
    moves = np.ones(np.shape(before.red), bool)
    for cell, end, action in zip(before[:2], after[:2], actions, strict=True):
        made = (slip(np, params, action, word) for word in words) if rules.noise else [action]
        moves &= np.any([walk(np, params, cell, move) == end for move in made], axis=0)
    return StepCheck(moves, *check_coins(rules, before, after, picks))


def check_coins(
    rules: Rules, before: Board, after: Board, picks: Picks | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `picks` and `coins` of `check_steps`. With `picks=None`, any picks will do."""
    params, moved = params_of(rules), Board(*after.players, *before.coins)
    code = None if picks is None else pick_code(np, picks)
    picked, followed = np.zeros((2, *np.shape(before.red)), bool)
    flips = (np.False_, np.True_)
    ties, owners = flips[: 1 + int(params.tie_random)], flips[: 1 + int(params.random_owner)]
    for flip, owner in itertools.product(ties, owners):
        left, took, respawn = take_coins(np, params, moved, Chance(flip, (~owner, owner), ()))
        fits = np.ones_like(picked) if code is None else pick_code(np, Picks.of(took)) == code
        picked |= fits
        low, high = respawn.avoided
        for due, stays, seen in zip(respawn.due, left.coins, after.coins, strict=True):
            avoided = params.spawn_avoids & ((seen == low) | (seen == high))
            fits &= np.where(due, (seen != ABSENT) & ~avoided, seen == stays)
        followed |= fits
    return picked, followed & is_possible(rules, after)


def noise_words(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Return a word from each interval on which `slip` is constant, and its probability."""
    count = rules.num_actions
    words = 2 * np.minimum([0, *map(int, params_of(rules).noise_cuts[:count])], 2**31 - 1)
    return words.astype(np.uint32), np.array([rules.noise / count] * count + [1 - rules.noise])
