"""Who took which coin: the counts that a game may keep, and the statistics of the papers."""

from typing import Any

import numpy as np

from coin_envs.core.packed_game import PackedGame
from coin_envs.core.params import Word, params_of
from coin_envs.core.rules import Rules
from coin_envs.core.transition import Picks, rewards

# A tracked batch has five more rows of state: the count of each of `Picks`, and the last step.
COUNTS = len(PackedGame._fields)
LAST_STEP = COUNTS + len(Picks._fields)
TALLIED_ROWS = LAST_STEP + 1
PICK_CODES = 16


def pick_code(xp: Any, picks: Picks) -> Word:
    """Pack the picks into four bits, with the first of `Picks` lowest."""
    bits = [xp.where(pick, 1 << i, 0) for i, pick in enumerate(picks)]
    return bits[0] | bits[1] | bits[2] | bits[3]


def pack_step(xp: Any, picks: Picks, red_action: Word, blue_action: Word) -> Word:
    """Pack a step into ten bits: four for the pick code, and then three for each action."""
    return pick_code(xp, picks) | (red_action << 4) | (blue_action << 7)


def unpack_picks(step: Word) -> Picks:
    """The picks of a pick code or a packed step."""
    return Picks._make((step & (1 << i)) != 0 for i in range(4))


def unpack_actions(step: Word) -> tuple[Word, Word]:
    """Red's and blue's action in a packed step."""
    return (step >> 4) & 7, (step >> 7) & 7


def code_seen_by(step: Word, player: int) -> Word:
    """The pick code with `player` in red's place."""
    return ((step & 3) << 2) | ((step >> 2) & 3) if player else step & 15


def reward_table(rules: Rules) -> np.ndarray:
    """Each player's reward for each pick code: float32 (16, 2)."""
    picks = unpack_picks(np.arange(PICK_CODES))
    return np.stack(rewards(np, params_of(rules), picks), axis=1)


def reward_weights(rules: Rules) -> np.ndarray:
    """What one of each of `Picks` is worth to each player: float64 (2, 4)."""
    return np.stack(rewards(np, params_of(rules, np.float64), Picks._make(np.eye(4))))


def pick_statistics(own: Any, other: Any, steps: Any) -> tuple[Any, Any]:
    """Coins taken per step, and the share of them that were the taker's own (NaN if none)."""
    taken = np.add(own, other, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return taken / steps, own / taken
