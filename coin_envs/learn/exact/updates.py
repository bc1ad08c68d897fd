"""The exact learners' updates. Each says what every action gains in every row of a table.

An update is given the game with the learner in red's place, the learner's probabilities and its
partner's, each (rows, actions), and the partner's past probabilities or `None`. It returns the
expected visits to each row, (rows,), and the gain of each action summed over those visits,
(rows, actions).
"""

from typing import Any

import numpy as np

from coin_envs._support.extras import require
from coin_envs.learn.exact.settings import AdAlignSettings, LolaSettings, NaiveSettings
from coin_envs.solver.alignment import aligned_advantages
from coin_envs.solver.libraries import common_library
from coin_envs.solver.product import Product
from coin_envs.solver.returns import returns

Gains = tuple[np.ndarray, np.ndarray]


def naive(
    game: Product, steps: int, settings: NaiveSettings, mine: Any, partner: Any, past: Any
) -> Gains:
    """The policy gradient: an action gains its own advantage, A1."""
    return aligned_advantages(game, mine, partner, steps, settings.discount, 0.0, 0.0)


def adalign(
    game: Product, steps: int, settings: AdAlignSettings, mine: Any, partner: Any, past: Any
) -> Gains:
    """Advantage Alignment (Duque et al., 2025): an action gains A1 + beta g S A2.

    S is a trace of the learner's past advantages, and A2 is the partner's advantage. So the
    learner helps its partner after things went well for itself, and hurts it after they went
    badly. Given a past partner, half of the play is against that one, so that the learner goes on
    meeting partners who steal.
    """
    options = steps, settings.discount, settings.beta, settings.trace_decay
    now = aligned_advantages(game, mine, partner, *options)
    if past is None:
        return now
    then = aligned_advantages(game, mine, past, *options)
    return now[0] + then[0], now[1] + then[1]


def lola(
    game: Product, steps: int, settings: LolaSettings, mine: Any, partner: Any, past: Any
) -> Gains:
    """LOLA (Foerster et al., 2018): ascend V1(p1, p2 + eta dV2/dp2), through the partner's step.

    V1 and V2 are the discounted returns, p2 is the partner's logits, and eta is `opponent_lr`.
    """
    torch = require("torch", "torch")

    def values(probs: Any, logits: Any) -> Any:
        both = probs[None], logits.softmax(-1)[None]
        return returns(game, *both, steps, settings.discount, common_library(*both))

    with torch.enable_grad():
        probs = torch.tensor(mine, requires_grad=True)
        logits = torch.tensor(np.log(partner), requires_grad=True)
        rows = probs / probs.sum(-1, keepdim=True)  # so that no change can add probability
        (step,) = torch.autograd.grad(values(rows, logits)[1], logits, create_graph=True)
        ahead = values(rows, logits + settings.opponent_lr * step)
        (gains,) = torch.autograd.grad(ahead[0], probs)
    visits, _ = naive(game, steps, settings, mine, partner, past)
    return visits, gains.numpy()


UPDATES: dict[str, Any] = {"exact_adalign": adalign, "exact_naive": naive, "exact_lola": lola}
