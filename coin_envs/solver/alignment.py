"""Advantage Alignment's learning signal, as an exact expectation.

Red learns, and A1 and A2 are red's and blue's advantages under the discount g. From samples,
the weight on the gradient of log red(a | x) at step t is

    W(t) = A1(t) + beta g S(t) A2(t),   with the trace   S(0) = 0,   S(t + 1) = g k S(t) + A1(t).

W is linear in the trace. So its expectation needs only two numbers for each state x: its
probability d(t, x), and z(t, x) = d(t, x) E[S(t) | x]. A backward pass finds the values, from which
the advantages follow, and a forward pass carries d and z. With beta = 0 this is the plain policy
gradient.
"""

import numpy as np

from coin_envs.codegen.compiling import kernel
from coin_envs.solver.product import Product


def aligned_advantages(
    game: Product,
    red: np.ndarray,
    blue: np.ndarray,
    steps: int,
    discount: float,
    beta: float,
    trace_decay: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return how often red plays each row of its policy, and what each action gains there.

    Args:
        game: The states and their transitions.
        red, blue: Probabilities (rows, actions).
        steps: The length of an episode.
        discount, beta, trace_decay: g, beta and k in the equations above.

    Returns:
        The expected visits to each row in an episode, (rows,), and the expected sum of W over
        those visits if red chose each action, (rows, actions).
    """
    # numba indexes faster by unsigned integers, which cannot count from the end.
    indices = {
        name: getattr(game, name).astype(np.uint32) for name in ("moved", "source", "target")
    }
    game = game._replace(**indices)
    moves = red[game.rows[0]] @ game.slip, blue[game.rows[1]] @ game.slip
    values = _backward(game, *moves, steps, discount)
    visits, gains = _forward(game, *moves, *values, beta * discount, discount * trace_decay)
    by_row = np.zeros(red.shape)
    np.add.at(by_row, game.rows[0], gains @ game.slip.T)
    return np.bincount(game.rows[0], visits, len(red)), by_row


@kernel
def _backward(
    game: Product, red: np.ndarray, blue: np.ndarray, steps: int, discount: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return both players' values of each state (steps + 1, states, 2), and of each afterstate."""
    _, _, moved, rewards, source, target, chance, _ = game
    states, actions = red.shape
    values, after = np.zeros((steps + 1, states, 2)), np.empty((steps, len(rewards), 2))
    for t in range(steps - 1, -1, -1):
        now, later = after[t], values[t + 1]
        for u in range(len(rewards)):
            now[u, 0], now[u, 1] = rewards[u, 0], rewards[u, 1]
        for k in range(len(source)):
            now[source[k], 0] += discount * chance[k] * later[target[k], 0]
            now[source[k], 1] += discount * chance[k] * later[target[k], 1]
        for x in range(states):
            for a in range(actions):
                mine = its = 0.0
                for b in range(actions):
                    mine += blue[x, b] * now[moved[x, a, b], 0]
                    its += blue[x, b] * now[moved[x, a, b], 1]
                values[t, x, 0] += red[x, a] * mine
                values[t, x, 1] += red[x, a] * its
    return values, after


@kernel
def _forward(
    game: Product,
    red: np.ndarray,
    blue: np.ndarray,
    values: np.ndarray,
    after: np.ndarray,
    alignment: float,
    decay: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the visits to each state, and the sum of W for each of red's moves in it."""
    start, _, moved, rewards, source, target, chance, _ = game
    states, actions = red.shape
    visits, gains = np.zeros(states), np.zeros((states, actions))
    mass, trace = start.copy(), np.zeros(states)  # d and z
    for t in range(len(after)):
        now, reached = after[t], np.zeros_like(rewards)  # `reached` is d and z of each afterstate
        for x in range(states):
            d, z, my_value, its_value = mass[x], trace[x], values[t, x, 0], values[t, x, 1]
            visits[x] += d
            for a in range(actions):
                gain, p = 0.0, red[x, a]
                for b in range(actions):
                    u, q = moved[x, a, b], blue[x, b]
                    mine, its = d * (now[u, 0] - my_value), z * (now[u, 1] - its_value)
                    gain += q * (mine + alignment * its)
                    reached[u, 0] += p * q * d
                    reached[u, 1] += p * q * (decay * z + mine)
                gains[x, a] += gain
        mass, trace = np.zeros(states), np.zeros(states)
        for k in range(len(source)):
            mass[target[k]] += chance[k] * reached[source[k], 0]
            trace[target[k]] += chance[k] * reached[source[k], 1]
    return visits, gains
