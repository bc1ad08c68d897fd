"""The forward pass: the exact expectations of two tables that play each other.

A state is a board s with red's memory i and blue's memory j. Let d(t, i, j, s) be its probability
after t steps. One step is

    moved(i, j, u) = sum of d(t, i, j, s) red(a | i, s) blue(b | j, s)
                     over all s, a and b where the moves a and b turn s into the board u
    d(t + 1, i', j', s') = sum of moved(i, j, u) P(s', c | u)
                           over all i, j, u and c where the picks c turn i into i', and j into j'

P(s', c | u) is the probability that settling u gives the pick code c and the next board s'.
"""

from collections.abc import Iterator

import numpy as np

from coin_envs.codegen.compiling import kernel
from coin_envs.core.picks import PICK_CODES, code_seen_by, unpack_picks
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.solver.dynamics import Dynamics, dynamics


def expected_picks(red: Table, blue: Table, rules: Rules) -> np.ndarray:
    """Return the probability of each of `Picks` at each step: float64 (max_steps, 4)."""
    model = dynamics(rules)
    mass = np.zeros((len(red.update), len(blue.update), len(model.start)))
    mass[red.start, blue.start] = model.start
    updates = red.update.astype(np.int64), update_by_opponents_codes(blue)
    picks_of_code = np.array(unpack_picks(np.arange(PICK_CODES)), np.float64)
    picks, times = np.empty((rules.max_steps, 4)), range(rules.max_steps)
    both = move_probs(red, model, times), move_probs(blue, model, times)
    for t, *probs in zip(times, *both, strict=True):
        mass, codes = _step_forward(model, mass, *probs, *updates)
        picks[t] = picks_of_code @ codes
    return picks


def move_probs(table: Table, model: Dynamics, times: range) -> Iterator[np.ndarray]:
    """Yield the probability of each move at each time: float64 (memories, boards, actions).

    These are the moves that are made, which under noise are not always those that were chosen.
    """
    table, probs = table.over(len(model.start)), None
    for t in times:
        if probs is None or len(table.probs) > 1:
            rows = table.probs[t if len(table.probs) > 1 else 0]
            probs = (rows / rows.sum(axis=-1, keepdims=True)) @ model.slip
        yield probs


def update_by_opponents_codes(table: Table) -> np.ndarray:
    """Reindex the table's memory update by the opponent's pick codes."""
    return np.ascontiguousarray(table.update[:, code_seen_by(np.arange(PICK_CODES), 1)], np.int64)


@kernel
def _step_forward(
    model: Dynamics,
    mass: np.ndarray,
    red: np.ndarray,
    blue: np.ndarray,
    red_update: np.ndarray,
    blue_update: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return d(t + 1) for d(t) = `mass`, and the probability of each pick code on that step."""
    after, codes, actions = np.zeros_like(mass), np.zeros(PICK_CODES), red.shape[2]
    for i in range(mass.shape[0]):
        for j in range(mass.shape[1]):
            moved = np.zeros(mass.shape[2])
            for board in range(len(moved)):
                for a in range(actions):
                    weight = mass[i, j, board] * red[i, board, a]
                    if weight:
                        seen = model.swapped[board]
                        for b in range(actions):
                            moved[model.moved[board, a, b]] += weight * blue[j, seen, b]
            for board in range(len(moved)):
                if moved[board]:
                    for k in range(model.first[board], model.first[board + 1]):
                        weight, code = moved[board] * model.chance[k], model.code[k]
                        after[red_update[i, code], blue_update[j, code], model.target[k]] += weight
                        codes[code] += weight
    return after, codes
