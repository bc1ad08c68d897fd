"""Symmetries of a game, found by testing its probabilities rather than by reading its rules."""

from functools import lru_cache

import numpy as np

from coin_envs.core.boards import board_index, boards_at, possible_indices
from coin_envs.core.observation import centered
from coin_envs.core.params import params_of
from coin_envs.core.picks import PICK_CODES, code_seen_by
from coin_envs.core.rules import Rules
from coin_envs.solver.backward import rewards_by_code
from coin_envs.solver.dynamics import Dynamics, dynamics


@lru_cache(maxsize=16)
def representatives(rules: Rules) -> np.ndarray:
    """Map each board to its shifted copy with red in the middle: (boards,).

    Where the board wraps, only the places relative to red matter. On 3x3 that leaves 162 boards
    of 1,458. Under rules where a shift changes the game, each board maps to itself.
    """
    model, params, possible = dynamics(rules), params_of(rules), possible_indices(rules)
    boards = np.arange(len(model.start))
    shifted = board_index(np, params, centered(np, params, boards_at(rules, boards)))
    same_moves = shifted[model.moved[possible]] == shifted[model.moved[shifted[possible]]]
    marks = _outcome_marks(model, shifted, np.arange(PICK_CODES))
    alike = same_moves.all() and np.allclose(marks, marks[shifted], rtol=0, atol=1e-12)
    return shifted.astype(np.int64) if alike else boards


@lru_cache(maxsize=16)
def seats_are_alike(rules: Rules) -> bool:
    """Whether the game looks the same from blue's seat as from red's."""
    model, rewards, codes = dynamics(rules), rewards_by_code(rules), np.arange(PICK_CODES)
    blue_codes, swapped = code_seen_by(codes, 1), model.swapped
    as_red = _outcome_marks(model, np.arange(len(swapped)), codes)
    as_blue = _outcome_marks(model, swapped, blue_codes)[swapped]
    return bool(
        np.array_equal(rewards, rewards[blue_codes, ::-1])
        and np.array_equal(model.moved, swapped[model.moved[swapped]].transpose(0, 2, 1))
        and np.allclose([as_red, model.start], [as_blue, model.start[swapped]], rtol=0, atol=1e-12)
    )


def _outcome_marks(model: Dynamics, boards: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Hash each moved board's distribution of outcomes to one number, so that they can be compared.

    The hash is the mean of a fixed random value for each next board and pick code, after those
    are renumbered by `boards` and `codes`.
    """
    count = len(boards)
    values = np.random.default_rng(0).random((count, PICK_CODES))
    source = np.repeat(np.arange(count), np.diff(model.first))
    weighted = model.chance * values[boards[model.target], codes[model.code]]
    return np.bincount(source, weighted, count)
