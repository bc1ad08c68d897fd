"""Solve for both players together: the pair with the largest weighted sum of rewards.

This is one decision maker who chooses both actions. With W as in `backward.py`, for each player,

    Q(t, s, a, b) = W(t, the board after the moves a and b)
    V(t, s) = Q(t, s, a, b) for the a and b that maximize weights . Q(t, s, a, b)

Under noise, Q is also averaged over the moves that choosing a and b can lead to.
"""

from typing import NamedTuple

import numpy as np

from coin_envs.codegen.compiling import kernel
from coin_envs.core.picks import PICK_CODES
from coin_envs.core.rules import Rules
from coin_envs.solver.backward import TIE, rewards_by_code, settled_values
from coin_envs.solver.dynamics import Dynamics, dynamics
from coin_envs.solver.limits import check_boards, check_rows


class Plan(NamedTuple):
    """What both players do, with every board as red sees it.

    Attributes:
        actions: uint8 (steps, boards, 2), red's and blue's action.
        values: float64 (steps + 1, boards, 2), each player's expected reward from then on.
        settled: float64 (steps, boards, 2), the same for a board after the moves of that step.
        totals: float64 (2,), each player's expected reward in an episode.
    """

    actions: np.ndarray
    values: np.ndarray
    settled: np.ndarray
    totals: np.ndarray


def best_plan(rules: Rules, weights: np.ndarray) -> Plan:
    """Maximize `weights . rewards`. Among equally good plans, take one with the largest sum."""
    check_boards(rules)
    check_rows(rules, rules.max_steps, 1)
    model, rewards, steps = dynamics(rules), rewards_by_code(rules), rules.max_steps
    values, settled = (np.zeros((count, len(model.start), 2)) for count in (steps + 1, steps))
    actions, no_memory = np.empty(settled.shape, np.uint8), np.zeros((1, PICK_CODES), np.int64)
    weights, tie = weights / weights.max(), TIE * np.abs(rewards).max()
    noisy = not np.array_equal(model.slip, np.eye(rules.num_actions))
    for t in reversed(range(steps)):
        settled[t] = settled_values(model, values[t + 1, None], no_memory, rewards)[0]
        q = settled[t].take(model.moved, axis=0)
        if noisy:
            q = np.einsum("ca,db,sabp->scdp", model.slip, model.slip, q, optimize=True).copy()
        _choose_pairs(q, weights, tie, actions[t], values[t])
    return Plan(actions, values, settled, model.start @ values[0])


def punishment_costs(
    rules: Rules, plan: Plan, red: np.ndarray, blue: np.ndarray, longest: int
) -> np.ndarray:
    """Return what each player loses if both leave the plan for k steps, and then go back to it.

    Args:
        rules: The game's rules.
        plan: The plan that they leave.
        red, blue: What they play meanwhile, as the probabilities of their moves (boards, actions).
        longest: The largest k.

    Returns:
        float32 (steps, boards, longest, 2), by the first of those steps, the board and k - 1.
    """
    model, rewards = dynamics(rules), rewards_by_code(rules)
    # later[k] is the value with k such steps still to go. It takes the place of a memory's axis.
    later = np.zeros((longest, *plan.values.shape[1:]))
    unchanged = np.arange(longest).repeat(PICK_CODES).reshape(longest, PICK_CODES)
    costs = np.empty((rules.max_steps, len(model.start), longest, 2), np.float32)
    for t in reversed(range(rules.max_steps)):
        now = _expected(model, settled_values(model, later, unchanged, rewards), red, blue)
        costs[t] = (plan.values[t] - now).swapaxes(0, 1)
        later = np.concatenate([plan.values[t, None], now[:-1]])
    return costs


@kernel
def _choose_pairs(
    q: np.ndarray, weights: np.ndarray, tie: float, actions: np.ndarray, values: np.ndarray
) -> None:
    """Write each board's best pair of actions, and its values, for Q (boards, a, b, 2)."""
    for board in range(len(q)):
        most = largest_sum = -np.inf
        for a in range(q.shape[1]):
            for b in range(q.shape[2]):
                red, blue = q[board, a, b, 0], q[board, a, b, 1]
                score = weights[0] * red + weights[1] * blue
                if score > most + tie or (score >= most - tie and red + blue > largest_sum + tie):
                    most, largest_sum = score, red + blue
                    actions[board, 0], actions[board, 1] = a, b
                    values[board, 0], values[board, 1] = red, blue


@kernel
def _expected(
    model: Dynamics, settled: np.ndarray, red: np.ndarray, blue: np.ndarray
) -> np.ndarray:
    """Average the values of moved boards, (k, boards, 2), over both players' moves."""
    values = np.zeros_like(settled)
    for board in range(len(red)):
        for a in range(red.shape[1]):
            for b in range(red.shape[1]):
                both, moved = (
                    red[board, a] * blue[model.swapped[board], b],
                    model.moved[board, a, b],
                )
                if both:
                    for k in range(len(settled)):
                        values[k, board, 0] += both * settled[k, moved, 0]
                        values[k, board, 1] += both * settled[k, moved, 1]
    return values
