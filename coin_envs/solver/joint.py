"""Solve for both players together: the plan with the largest weighted sum of rewards.

A plan is one decision maker who chooses both actions. With V(max_steps) = 0, for each player,

    Q(t, s, a, b) = E[reward + V(t + 1, the next board)], when red chooses a and blue chooses b
    V(t, s) = Q(t, s, a, b) for the a and b that maximize weights . Q(t, s, a, b)
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from coin_envs.codegen.compiling import kernel
from coin_envs.core.boards import board_count
from coin_envs.core.picks import PICK_CODES
from coin_envs.core.rules import Rules
from coin_envs.solver.backward import compare, reward_units
from coin_envs.solver.limits import check_boards, check_rows
from coin_envs.solver.product import Product, product
from coin_envs.solver.symmetry import representatives

NO_MEMORY = np.zeros((1, PICK_CODES), np.int64)


class JointGame(NamedTuple):
    """A game between two players without memory, so that a state is a board as red sees it.

    Attributes:
        states: The states and their transitions.
        state_of: (boards,), the state of each `board_index` that can occur.
        steps: The length of an episode.
        units: float64 (2,), as `reward_units` gives them.
    """

    states: Product
    state_of: np.ndarray
    steps: int
    units: np.ndarray


class Plan(NamedTuple):
    """What both players do in a `JointGame`, and what they earn by it. Red comes first.

    Attributes:
        actions: uint8 (steps, states, 2), each player's action.
        values: float64 (steps + 1, states, 2), its expected reward from then on.
        reward_per_step: float64 (2,), its expected reward in an episode, divided by the steps.
    """

    actions: np.ndarray
    values: np.ndarray
    reward_per_step: np.ndarray


@lru_cache(maxsize=4)
def joint_game(rules: Rules, *, merged: bool) -> JointGame:
    """List the boards of `rules`. If `merged`, boards that are shifted copies share one state."""
    check_boards(rules)
    check_rows(rules, rules.max_steps, 1)
    stands_for = representatives(rules) if merged else np.arange(board_count(rules))
    states = product(rules, (NO_MEMORY, NO_MEMORY), stands_for=stands_for)
    state_of = states.rows[0].searchsorted(stands_for).clip(max=len(states.start) - 1)
    # numba indexes faster by unsigned integers, which cannot count from the end.
    indices = ("moved", "source", "target")
    states = states._replace(**{name: getattr(states, name).astype(np.uint32) for name in indices})
    return JointGame(states, state_of, rules.max_steps, reward_units(rules))


def best_plan(game: JointGame, weights: np.ndarray) -> Plan:
    """Maximize `weights . rewards`. Among equally good plans, take one with the largest sum."""
    actions, values = _solve(game.states, game.steps, weights / weights.max(), game.units)
    return Plan(actions, values, game.states.start @ values[0] / game.steps)


def plan_between(game: JointGame, left: Plan, right: Plan, red_reward: float) -> Plan:
    """Mix two neighboring plans row by row, so that red earns as near to `red_reward` as can be.

    A row is a step and a state. Take `left`, and switch some of its rows to the actions of `right`.
    By the performance difference lemma, red's total changes by the sum over those rows of

        gain(t, s) = P(the new plan reaches s at step t) (Q(t, s, the new actions) - V(t, s))

    with the Q and V of `left`. Every step takes the same share of its gain, so that the deal is
    the same early and late in the episode.
    """
    low, high = left.reward_per_step[0], right.reward_per_step[0]
    if not low < red_reward < high:
        return left if red_reward <= low else right
    states, rows = game.states, np.arange(len(game.states.start))
    advantages = np.empty((game.steps, len(rows)))
    whole_gain, mass = np.empty(game.steps), states.start
    for t, (red, blue) in enumerate(right.actions.transpose(0, 2, 1)):
        q = action_values(states, left.values[t + 1])
        advantages[t] = q[rows, red, blue, 0] - left.values[t, :, 0]
        whole_gain[t], mass = mass @ advantages[t], _advance(states, mass, right.actions[t])

    actions, mass, missing = right.actions.copy(), states.start, 0.0
    for t in range(game.steps):
        missing += whole_gain[t] * (red_reward - low) / (high - low)
        gains = mass * advantages[t]
        differing = np.flatnonzero(gains > 0)
        for row in differing[np.argsort(-gains[differing], kind="stable")]:
            if gains[row] <= missing:
                missing -= gains[row]
            else:
                actions[t, row] = left.actions[t, row]
        mass = _advance(states, mass, actions[t])
    return _followed(game, actions)


def _followed(game: JointGame, actions: np.ndarray) -> Plan:
    """Return the plan that consists of `actions`, with its values."""
    values, rows = np.zeros((game.steps + 1, *actions.shape[1:])), np.arange(actions.shape[1])
    for t in reversed(range(game.steps)):
        values[t] = action_values(game.states, values[t + 1])[rows, *actions[t].T]
    return Plan(actions, values, game.states.start @ values[0] / game.steps)


def _advance(game: Product, mass: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Return the probability of each state one step later, under the `actions` (states, 2)."""
    red, blue = game.slip[actions.T]
    flow = mass[:, None, None] * red[:, :, None] * blue[:, None, :]
    after = np.bincount(game.moved.ravel(), flow.ravel(), len(game.rewards))
    return np.bincount(game.target, after[game.source] * game.chance, len(mass))


@kernel
def action_values(game: Product, later: np.ndarray) -> np.ndarray:
    """Return Q(t), (states, red's action, blue's action, 2), for V(t + 1) = `later` (states, 2)."""
    _, _, moved, rewards, source, target, chance, slip = game
    after, count = rewards.copy(), len(slip)
    for k in range(len(source)):
        for who in range(2):
            after[source[k], who] += chance[k] * later[target[k], who]
    q, pairs = np.empty((len(moved), count, count, 2)), moved.ravel()
    by_pair = q.reshape(len(pairs), 2)
    for i in range(len(pairs)):
        by_pair[i, 0], by_pair[i, 1] = after[pairs[i], 0], after[pairs[i], 1]
    return q if slip[0, 0] == 1 else _with_noise(_with_noise(q, slip), slip)


@kernel
def _with_noise(q: np.ndarray, slip: np.ndarray) -> np.ndarray:
    """Average Q over the moves that the second player's choice leads to, and swap the players."""
    averaged = np.empty_like(q)
    for s in range(len(q)):
        for a in range(len(slip)):
            for b in range(len(slip)):
                red = blue = 0.0
                for move in range(len(slip)):
                    red += slip[b, move] * q[s, a, move, 0]
                    blue += slip[b, move] * q[s, a, move, 1]
                averaged[s, b, a, 0], averaged[s, b, a, 1] = red, blue
    return averaged


@kernel
def _solve(
    game: Product, steps: int, weights: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `actions` and `values` of the best plan. The larger of the weights is 1."""
    actions = np.zeros((steps, len(game.start), 2), np.uint8)
    values = np.zeros((steps + 1, len(game.start), 2))
    # Where the weighted sums tie, the plain sum is larger if the player of less weight gets more.
    lesser, unit = int(weights[1] < weights[0]), weights[0] * units[0] + weights[1] * units[1]
    for t in range(steps - 1, -1, -1):
        q = action_values(game, values[t + 1])
        for s in range(len(q)):
            most = kept = 0.0
            for a in range(q.shape[1]):
                for b in range(q.shape[2]):
                    score = weights[0] * q[s, a, b, 0] + weights[1] * q[s, a, b, 1]
                    order = compare(score, most, unit) if a or b else 1
                    if order == 0 and weights[lesser] < 1:
                        order = compare(q[s, a, b, lesser], kept, units[lesser])
                    if order > 0:
                        most, kept = score, q[s, a, b, lesser]
                        actions[t, s, 0], actions[t, s, 1] = a, b
                        values[t, s, 0], values[t, s, 1] = q[s, a, b, 0], q[s, a, b, 1]
    return actions, values
