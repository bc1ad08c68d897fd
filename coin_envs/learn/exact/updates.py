"""The exact learners' updates. Each says what every action gains in every row of a table.

An update is given the game with the learner in red's place, the learner's probabilities and its
partner's, each (rows, actions), and the partner's past probabilities or `None`. It returns the
expected visits to each row, (rows,), and the gain of each action summed over those visits,
(rows, actions).
"""

from typing import Any

import numpy as np

from coin_envs.learn.settings import AdAlignSettings, ExactSettings, LolaSettings
from coin_envs.solver.alignment import aligned_advantages
from coin_envs.solver.product import Product

Gains = tuple[np.ndarray, np.ndarray]

LOGIT_RANGE = 50.0  # below the largest in a row, so that no probability rounds to 0
_LARGEST_STEP = 2.0  # of a logit, in units of lr
_NUDGE = 1e-4  # the largest change of a logit in a finite difference


def naive(
    game: Product, steps: int, settings: ExactSettings, mine: Any, partner: Any, past: Any
) -> Gains:
    """The policy gradient: an action gains its own advantage, A1."""
    return aligned_advantages(game, mine, partner, steps, settings.discount, 0.0, 0.0)


def adalign(
    game: Product, steps: int, settings: AdAlignSettings, mine: Any, partner: Any, past: Any
) -> Gains:
    """Advantage Alignment (Duque et al., 2025): an action gains A1 + beta g S A2.

    S is a trace of the learner's past advantages, and A2 is the partner's advantage. So the
    learner helps its partner after things went well for itself, and hurts it after they went
    badly. Given a past partner, `past_share` of the play is against that one, so that the learner
    goes on meeting partners who steal.
    """
    options = steps, settings.discount, settings.beta, settings.trace_decay
    now = aligned_advantages(game, mine, partner, *options)
    if past is None:
        return now
    then = aligned_advantages(game, mine, past, *options)
    share = 2 * settings.past_share  # of two episodes
    return (2 - share) * now[0] + share * then[0], (2 - share) * now[1] + share * then[1]


def lola(
    game: Product, steps: int, settings: LolaSettings, mine: Any, partner: Any, past: Any
) -> Gains:
    """LOLA (Foerster et al., 2018): ascend V1(p1, p2 + eta dV2/dp2), through the partner's step.

    V1 and V2 are the discounted returns, p2 is the partner's logits, and eta is `opponent_lr`.
    With the partner's new logits p2', the chain rule gives the gradient

        dV1/dp1 at p2'  +  eta (d2V2 / dp1 dp2) (dV1/dp2 at p2').

    An action gains its own advantage, as for `naive`, and what the look-ahead adds to dV1/dp1.
    """
    # If every step ends the game with probability 1 - g, then visits and gains are discounted.
    ending = game._replace(chance=settings.discount * game.chance)

    def gradient(player: int, of: int, other: np.ndarray) -> Gains:
        """The discounted visits of `player`, and the gradient of the return of `of`."""
        seen = ending.seen_by(player)._replace(rewards=ending.seen_by(of).rewards)
        red, blue = (other, mine) if player else (mine, other)
        return aligned_advantages(seen, red, blue, steps, 1.0, 0.0, 0.0)

    def moved(change: np.ndarray) -> np.ndarray:
        """The partner's probabilities after a change of its logits."""
        with np.errstate(divide="ignore"):  # a script gives some actions the probability 0
            return softmax(np.log(partner) + change)

    ahead = moved(settings.opponent_lr * partner * gradient(1, 1, partner)[1])
    wish = ahead * gradient(1, 0, ahead)[1]  # dV1/dp2 at p2'
    # The second derivative times that vector is a central difference of dV2/dp1 along the vector.
    size = _NUDGE / (np.abs(wish).max() + _NUDGE)
    above, below = (gradient(0, 1, moved(sign * size * wish))[1] for sign in (1, -1))
    whole = gradient(0, 0, ahead)[1] + settings.opponent_lr * (above - below) / (2 * size)
    discounted, plain = gradient(0, 0, partner)
    visits, gains = naive(game, steps, settings, mine, partner, past)
    return visits, gains + (whole - plain) * (visits / (discounted + 1e-6))[:, None]


def direction(log_probs: Any, visits: Any, gains: Any, entropy: float) -> Any:
    """Return gains / visits - entropy log p, centered in each row and clipped (NumPy, torch)."""
    step = gains / (visits[:, None] + 1e-6) - entropy * log_probs
    return (step - step.mean(-1)[:, None]).clip(-_LARGEST_STEP, _LARGEST_STEP)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the probabilities (rows, actions) that logits stand for."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


UPDATES: dict[str, Any] = {"exact_adalign": adalign, "exact_naive": naive, "exact_lola": lola}
