"""How low a punisher can hold its partner, and what a few steps of that cost the partner.

At each step the punisher picks the action b that leaves the partner least, and the partner gives
its best answer a. With the partner's Q as in `joint.py`, its value is

    V(t, s) = min over b of max over a of Q(t, s, a, b)
"""

from typing import NamedTuple

import numpy as np

from coin_envs.codegen.compiling import kernel
from coin_envs.solver.backward import compare
from coin_envs.solver.joint import JointGame, action_values
from coin_envs.solver.limits import MAX_COSTS, UnsolvableError
from coin_envs.solver.product import Product


class Threat(NamedTuple):
    """The worst that can be done to one player.

    Attributes:
        punishment: uint8 (steps, states), the other player's action.
        reward_per_step: What the punished player earns against it, at best.
    """

    punishment: np.ndarray
    reward_per_step: float


def threat(game: JointGame, punished: int) -> Threat:
    """Solve for V above. Among equally harsh actions, the punisher takes the best for itself."""
    units = game.units[[punished, 1 - punished]]
    actions, values = _minimax(game.states.seen_by(punished), game.steps, units)
    return Threat(actions, float(game.states.start @ values[:, 0]) / game.steps)


def punishment_costs(
    game: JointGame, punished: int, against: Threat, values: np.ndarray, needed: float
) -> np.ndarray:
    """Return what a player loses if it is punished for k steps, after which a plan goes on.

    The player gives its best answer, knowing k. Lengths are added until, from every step and
    state, one of them costs `needed` or reaches the end of the episode.

    Args:
        game: The game.
        punished: The player's seat.
        against: The threat against it.
        values: float64 (steps + 1, states), the player's values under the plan.
        needed: The largest cost that a punishment may have to reach.

    Returns:
        float32 (lengths, steps, states), by k - 1, the punishment's first step and its first state.

    Raises:
        UnsolvableError: That array would be too large.
    """
    states, rows = game.states.seen_by(punished), against.punishment.size
    cost_per_step = states.start @ values[0] / game.steps - against.reward_per_step
    # Each step costs about that much, so most refusals need not wait for the loop.
    _check_size(rows, needed / cost_per_step if cost_per_step * game.steps > needed else game.steps)
    costs: list[np.ndarray] = []
    left, too_cheap = values, np.ones(against.punishment.shape, bool)
    while too_cheap[: game.steps - len(costs)].any():
        _check_size(rows, len(costs) + 1)
        left = _one_step_longer(states, against.punishment, left)
        costs.append((values - left)[:-1].astype(np.float32))
        too_cheap &= costs[-1] < needed
    return np.array(costs)


def _check_size(rows: int, length: float) -> None:
    if rows * length > MAX_COSTS:
        raise UnsolvableError(
            f"punishments can last {length:,.0f} steps or more here, and their costs from "
            f"{rows:,} steps x states are past the limit of {MAX_COSTS:,} numbers; use shorter "
            "episodes, or a lower threshold or multiple"
        )


@kernel
def _minimax(game: Product, steps: int, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return blue's actions that hold red lowest, and both players' V(0), (states, 2)."""
    actions, values = np.zeros((steps, len(game.start)), np.uint8), np.zeros((len(game.start), 2))
    for t in range(steps - 1, -1, -1):
        q = action_values(game, values)
        for s, b in np.ndindex(len(q), q.shape[2]):
            red, blue = q[s, 0, b, 0], q[s, 0, b, 1]
            for a in range(1, q.shape[1]):  # of equal answers, red takes the best for blue
                better = compare(q[s, a, b, 0], red, units[0])
                if (better or compare(q[s, a, b, 1], blue, units[1])) > 0:
                    red, blue = q[s, a, b, 0], q[s, a, b, 1]
            harsher = compare(values[s, 0], red, units[0])
            if b == 0 or (harsher or compare(blue, values[s, 1], units[1])) > 0:
                actions[t, s], values[s, 0], values[s, 1] = b, red, blue
    return actions, values


@kernel
def _one_step_longer(game: Product, punishment: np.ndarray, shorter: np.ndarray) -> np.ndarray:
    """Turn red's values (steps + 1, states) under k steps of punishment into those under k + 1."""
    longer, later = np.zeros_like(shorter), np.zeros((shorter.shape[1], 2))
    for t in range(len(punishment)):
        for s in range(len(later)):
            later[s, 0] = shorter[t + 1, s]
        q = action_values(game, later)
        for s in range(len(q)):
            longer[t, s] = q[s, 0, punishment[t, s], 0]
            for a in range(1, q.shape[1]):
                longer[t, s] = max(longer[t, s], q[s, a, punishment[t, s], 0])
    return longer
