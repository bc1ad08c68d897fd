"""The backward pass: the best response to a table, by backward induction.

The responder knows the board s and the time t, and follows the opponent's memory m from the picks.
With V(max_steps) = 0, its value is

    W(t, m, u) = sum over s' and c of P(s', c | u) (reward(c) + V(t + 1, update(m, c), s'))
    Q(t, m, s, a) = sum over b of opponent(b | m, s) W(t, m, the board after the moves a and b)
    V(t, m, s) = max over a of Q(t, m, s, a)

P(s', c | u) is the probability that settling the board u gives the pick code c and the board s'.
Under noise, Q is also averaged over the moves that choosing a can lead to.
"""

import numpy as np

from coin_envs.codegen.compiling import kernel
from coin_envs.core.picks import PICK_CODES, code_seen_by, reward_weights, unpack_picks
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.solver.dynamics import Dynamics, dynamics
from coin_envs.solver.forward import move_probs, update_by_opponents_codes

_ROUNDING = 1e-13  # values that differ by less than this share of their size are equal


def rewards_by_code(rules: Rules) -> np.ndarray:
    """Return red's and blue's reward for each pick code: float64 (16, 2)."""
    return np.ascontiguousarray((reward_weights(rules) @ unpack_picks(np.arange(PICK_CODES))).T)


def reward_units(rules: Rules) -> np.ndarray:
    """Return the size of each player's smallest payoff that is not 0, or else 0: float64 (2,)."""
    sizes = np.abs(reward_weights(rules))
    return np.array([min(row[row > 0], default=0.0) for row in sizes])


@kernel
def compare(first: float, second: float, unit: float) -> int:
    """Return 1 if the first value is larger, -1 if the second is, and 0 if only rounding differs.

    The tolerance follows these two values, so a huge payoff elsewhere in the game does not widen
    it. A value near 0 is a sum of terms that cancel, and is as uncertain as one of size `unit`.
    """
    tolerance = _ROUNDING * max(abs(first), abs(second), unit)
    return int(first > second + tolerance) - int(second > first + tolerance)


def respond(opponent: Table, rules: Rules, player: int) -> tuple[Table, np.ndarray]:
    """Return `player`'s best response, and its and the opponent's expected totals, float64 (2,).

    Among equally good actions, the responder takes one that leaves the opponent most.
    """
    model = dynamics(rules)
    # Boards are numbered as red sees them, and renumbered for a blue responder at the end.
    rewards = np.ascontiguousarray(rewards_by_code(rules)[:, [player, 1 - player]])
    followed = update_by_opponents_codes(opponent)
    update = np.ascontiguousarray(followed[:, code_seen_by(np.arange(PICK_CODES), player)])
    value = np.zeros((len(update), len(model.start), 2))
    best = np.empty((rules.max_steps, *value.shape[:2]), np.uint8)
    times, units = range(rules.max_steps)[::-1], reward_units(rules)[[player, 1 - player]]
    for t, probs in zip(times, move_probs(opponent, model, times), strict=True):
        settled = _settled_values(model, value, update, rewards)
        value = _choose_best(model, settled, probs, player, units, best[t])
    probs = np.eye(rules.num_actions)[best[..., model.swapped] if player else best]
    table = Table(probs, followed, opponent.start, horizon=rules.max_steps)
    return table, model.start @ value[opponent.start]


@kernel
def _settled_values(
    model: Dynamics, later: np.ndarray, update: np.ndarray, rewards: np.ndarray
) -> np.ndarray:
    """Return W(t) for V(t + 1) = `later`. Both are (memories, boards, 2), for the two players."""
    settled = np.zeros_like(later)
    for memory in range(later.shape[0]):
        for board in range(later.shape[1]):
            for k in range(model.first[board], model.first[board + 1]):
                code = model.code[k]
                for who in range(2):
                    then = later[update[memory, code], model.target[k], who]
                    settled[memory, board, who] += model.chance[k] * (rewards[code, who] + then)
    return settled


@kernel
def _choose_best(
    model: Dynamics,
    settled: np.ndarray,
    opponent: np.ndarray,
    player: int,
    units: np.ndarray,
    best: np.ndarray,
) -> np.ndarray:
    """Return V(t) for W(t) = `settled`, the responder first, and write its actions to `best`."""
    value, actions = np.empty_like(settled), opponent.shape[2]
    by_move = np.empty((actions, 2))
    for memory in range(settled.shape[0]):
        for board in range(settled.shape[1]):
            seen = board if player else model.swapped[board]
            for a in range(actions):
                mine = theirs = 0.0
                for b in range(actions):
                    moved = model.moved[board, b, a] if player else model.moved[board, a, b]
                    mine += opponent[memory, seen, b] * settled[memory, moved, 0]
                    theirs += opponent[memory, seen, b] * settled[memory, moved, 1]
                by_move[a, 0], by_move[a, 1] = mine, theirs
            most = left = 0.0
            for chosen in range(actions):
                mine = theirs = 0.0
                for a in range(actions):
                    mine += model.slip[chosen, a] * by_move[a, 0]
                    theirs += model.slip[chosen, a] * by_move[a, 1]
                order = compare(mine, most, units[0]) or compare(theirs, left, units[1])
                if chosen == 0 or order > 0:
                    most, left, best[memory, board] = mine, theirs, chosen
            value[memory, board, 0], value[memory, board, 1] = most, left
    return value
