"""`amtft`: approximate Markov tit-for-tat (Lerer and Peysakhovich, 2017), with exact values.

The player follows its part of the optimum. Let Q(t, s, a, b) be the partner's expected reward if
the two play a and b now, and follow the optimum from then on. After each step the player adds

    Q(t, s, its own action, the partner's action) - Q(t, s, its own action, the partner's part)

to a debit. Once the debit passes a threshold, it defects for the fewest steps of mutual defection
that cost the partner a multiple of the debit, and clears it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coin_envs._support.checks import check_number
from coin_envs.analysis.exact.welfare import check_weights
from coin_envs.core.boards import board_count, board_index
from coin_envs.core.params import params_of
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.policies.loading import as_policy
from coin_envs.policies.play.views import own_board
from coin_envs.policies.protocol import PlayerView, Policy
from coin_envs.policies.tables.tabulation import tabulate
from coin_envs.solver.dynamics import dynamics
from coin_envs.solver.joint import best_plan, punishment_costs
from coin_envs.solver.limits import MAX_ROWS

_LONGEST_PUNISHMENT = 64  # in steps; a debit that needs more is punished until the episode ends
_ROUNDING = 1e-9


def amtft(
    rules: str | Rules = "default",
    *,
    player: str | int | None = None,
    weights: Sequence[float] = (1, 1),
    threshold: float = 0.5,
    multiple: float = 3.0,
    **fields: Any,
) -> Policy:
    """Make a policy that cooperates on the optimum, and punishes a partner who gains by leaving it.

    It watches the partner's actions and keeps a real-valued debit, so `evaluate` samples it.

    Args:
        rules: A preset's name or a `Rules`.
        player: The seat that it is made for, "red" or "blue". By default it plays the part of
            whichever seat it sits in.
        weights: The weights of the `optimum` that it cooperates on.
        threshold: The debit, in units of reward, that it lets pass.
        multiple: How many times the debit a punishment is to cost the partner.
        **fields: Changes to the rules, as for `make_rules`.

    Returns:
        The policy. It punishes by playing the script `defect`.

    Raises:
        ValueError: An argument is out of range, or the game is too large to solve.
    """
    rules = make_rules(rules, **fields)
    limits = check_number("threshold", threshold), check_number("multiple", multiple)
    return as_policy(AmTft(rules, check_weights(weights), *limits), rules=rules, player=player)


class AmTft(Policy):
    """Its memory is (n, 3): the last board, the debit, and the steps of punishment that remain.

    The last board is -1 where the last step does not count, because it was part of a punishment.
    """

    name = "amtft"

    def __init__(
        self, rules: Rules, weights: np.ndarray, threshold: float, multiple: float
    ) -> None:
        self._threshold, self._multiple = threshold, multiple
        self._plan, self._model = best_plan(rules, weights), dynamics(rules)
        self._defect = tabulate(as_policy("defect"), rules, 0).probs[0, 0]
        room = MAX_ROWS // (rules.max_steps * board_count(rules))
        longest, moves = min(rules.max_steps, _LONGEST_PUNISHMENT, room), self._defect
        moves = moves @ self._model.slip
        self._costs = punishment_costs(rules, self._plan, moves, moves, longest)

    def initial_memory(self, n: int) -> np.ndarray:
        return np.tile([-1.0, 0.0, 0.0], (n, 1))

    def act(self, view: PlayerView, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        me, t, steps = view.player, view.t, len(self._plan.actions)
        if t.max() >= steps:
            raise ValueError(f"policy 'amtft' was made for episodes of {steps} steps, not more")
        own = board_index(np, params_of(view.rules), own_board(view)).astype(np.int64)
        board = self._model.swapped[own] if me else own
        last, debit, remaining = memory.T.copy()

        judged = np.flatnonzero(last >= 0)
        gain = self._gain(me, t[judged] - 1, last[judged].astype(int), view.last_action[:, judged])
        debit[judged] = np.maximum(debit[judged] + gain, 0)  # a blunder buys no later theft

        due = np.flatnonzero(debit > self._threshold + _ROUNDING)
        enough = self._costs[t[due], board[due], :, 1 - me] >= self._multiple * debit[due, None]
        remaining[due] = np.where(enough.any(axis=1), enough.argmax(axis=1) + 1, steps)
        debit[due] = 0

        punishing = remaining > 0
        part = np.eye(view.rules.num_actions)[self._plan.actions[t, board, me]]
        memory = np.column_stack([np.where(punishing, -1, board), debit, remaining - punishing])
        return np.where(punishing[:, None], self._defect[own], part), memory

    def _gain(self, me: int, t: np.ndarray, board: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """What the partner gained by its action. `actions` is (2, n), with this player's first."""
        moved, slip = self._model.moved[board], self._model.slip
        q = self._plan.settled[t[:, None, None], moved.swapaxes(1, 2) if me else moved, 1 - me]
        change = slip[actions[1]] - slip[self._plan.actions[t, board, 1 - me]]
        return np.einsum("na,nab,nb->n", slip[actions[0]], q, change)
