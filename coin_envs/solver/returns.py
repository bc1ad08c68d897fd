"""Expected returns as a differentiable function of both policies.

With d(0) the distribution of the first state x, each step computes

    m(t, u) = sum of d(t, x) red(a | x) blue(b | x), over all x, a and b that lead to afterstate u
    d(t + 1, x') = sum over u of m(t, u) P(x' | u)

and the returns are the sum over t and u of discount**t m(t, u) rewards(u). These are only sums
and products, so torch and JAX can differentiate them any number of times.
"""

from typing import Any

from coin_envs.solver.libraries import NumPy
from coin_envs.solver.product import Product


def returns(game: Product, red: Any, blue: Any, steps: int, discount: float, library: NumPy) -> Any:
    """Return red's and blue's expected discounted sum of rewards: (2,).

    Args:
        game: The states and their transitions.
        red, blue: Probabilities (times, rows, actions). `times` is 1 if time plays no part.
        steps: The length of an episode.
        discount: From 0 to 1.
        library: The library and the precision to compute in.
    """
    start, chance, slip = map(library.real, (game.start, game.chance, game.slip))
    rows, source, target = map(library.index, (game.rows, game.source, game.target))
    moved, policies = library.index(game.moved.ravel()), (library.real(red), library.real(blue))

    def joint_at(t: Any) -> Any:
        """The probability of each pair of moves in each state: (states, actions, actions)."""
        first, second = (
            probs[t if len(probs) > 1 else 0][rows[player]] @ slip
            for player, probs in enumerate(policies)
        )
        return first[:, :, None] * second[:, None, :]

    constant = joint_at(0) if len(red) == len(blue) == 1 else None

    def step(t: Any, carry: Any) -> Any:
        mass, total = carry  # `mass` is discount**t d(t), and `total` sums discount**t m(t)
        flow = mass[:, None, None] * (joint_at(t) if constant is None else constant)
        after = library.add_up(flow.reshape(-1), moved, len(game.rewards))
        return discount * library.add_up(after[source] * chance, target, len(start)), total + after

    rewards = library.real(game.rewards)
    _, total = library.repeat(steps, step, (start, 0 * rewards[:, 0]))
    return library.result(total @ rewards)
