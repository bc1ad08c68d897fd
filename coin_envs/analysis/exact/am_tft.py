"""`amtft`: approximate Markov tit-for-tat (Lerer and Peysakhovich, 2017), with exact values.

The player follows its part of a plan. Let Q(t, s, a, b) be the partner's expected reward if the two
play a and b now, and follow the plan from then on. After each step the player adds

    Q(t, s, its own part, the partner's action) - Q(t, s, its own part, the partner's part)

to a debit. Once the debit passes a threshold, it carries out its threat for the fewest steps that
cost the partner a multiple of the debit, and clears it. With several plans it also moves to the one
that the partner follows (Stastny et al., 2021).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coin_envs._support.checks import check_number
from coin_envs.analysis.exact.bargains import Bargaining, Welfare, check_norm, norm_name
from coin_envs.core.boards import board_index
from coin_envs.core.params import params_of
from coin_envs.core.presets import RulesLike, make_rules
from coin_envs.core.rules import Rules, check_player
from coin_envs.policies.loading import as_policy
from coin_envs.policies.play.views import own_board
from coin_envs.policies.protocol import PlayerView, Policy
from coin_envs.solver.joint import Plan, action_values, joint_game
from coin_envs.solver.limits import check_rows
from coin_envs.solver.threats import punishment_costs, threat

_ROUNDING = 1e-9


def amtft(
    rules: RulesLike = "default",
    *,
    player: str | int | None = None,
    welfare: Welfare | Sequence[Welfare] | None = None,
    weights: Sequence[float] | None = None,
    threshold: float = 0.5,
    multiple: float = 3.0,
    **fields: Any,
) -> Policy:
    """Make a policy that keeps to a deal, and punishes a partner who gains by leaving it.

    It watches the partner's actions and keeps a real-valued debit, so `evaluate` samples it.

    Args:
        rules: A preset's name, a `Rules` or a dict.
        player: The seat that it is made for, "red" or "blue". By default it plays the part of
            whichever seat it sits in.
        welfare: Its norm, which chooses the deal as in `optimum`; by default "nash". Given a
            sequence of norms, it starts on the first and adapts to a partner who follows another.
        weights: In place of `welfare`, the weights of the `optimum` that it keeps to.
        threshold: The debit, in units of reward, that it lets pass.
        multiple: How many times the debit a punishment is to cost the partner.
        **fields: Changes to the rules, as for `make_rules`.

    Returns:
        The policy, with a name such as "amtft:nash". It punishes by the moves that hold the partner
        to its threat, until the episode ends if nothing less costs enough.

    Raises:
        ValueError: An argument is out of range, or `optimum` finds no such deal, or the game or its
            punishments are too large to solve.
    """
    rules = make_rules(rules, **fields)
    limits = check_number("threshold", threshold), check_number("multiple", multiple)
    seats = (0, 1) if player is None else (check_player(player),)
    given = welfare if isinstance(welfare, Sequence) and not isinstance(welfare, str) else [welfare]
    norms = [check_norm(each, weights, "nash") for each in given]
    if not norms:
        raise ValueError("welfare must hold at least one norm")
    bargaining = Bargaining(rules)
    check_rows(rules, rules.max_steps, len(norms))
    plans = [bargaining.plan(norm) for norm in norms]
    halves = {seat: _Seat(rules, seat, plans, *limits) for seat in seats}
    name = f"amtft:{','.join(map(norm_name, norms))}"
    return as_policy(AmTft(name, halves, len(plans)), rules=rules, player=player)


class AmTft(Policy):
    """The policy that `amtft` makes.

    Its memory, float64 (n, 3 + plans), has these columns:

    - the state at the last step, or -1 if that step was part of a punishment and is not judged;
    - the debit;
    - the steps of punishment that remain;
    - for each plan, the probability that it is the present one.

    A policy draws no random numbers, so it cannot toss a coin to change plans. It plays each plan's
    action with that plan's probability, and then keeps the plans that agree with the action that
    was drawn. Its actions have the same distribution as if it had tossed the coin.
    """

    def __init__(self, name: str, seats: dict[int, "_Seat"], plans: int) -> None:
        self.name, self._seats, self._plans = name, seats, plans

    def initial_memory(self, n: int) -> np.ndarray:
        return np.tile([-1.0, 0.0, 0.0, *np.eye(self._plans)[0]], (n, 1))

    def act(self, view: PlayerView, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seat, t, memory = self._seats[view.player], view.t, memory.copy()
        if t.max() >= seat.steps:
            raise ValueError(f"policy {self.name!r} was made for episodes of {seat.steps} steps")
        board = board_index(np, params_of(view.rules), own_board(view).seen_by(view.player))
        if not seat.possible[board].all():
            made_for = f"spawn={view.rules.spawn!r}, under which this board cannot occur"
            raise ValueError(f"policy {self.name!r} was made for {made_for}")
        last, debit, remaining, chances = *memory.T[:3], memory[:, 3:]

        judged = np.flatnonzero(last >= 0)
        before = t[judged] - 1, last[judged].astype(int)
        chances[judged], gain = seat.judge(*before, chances[judged], view.last_action[:, judged])
        # Clip the debit at 0, so that a partner's mistakes earn it no credit.
        debit[judged] = np.maximum(debit[judged] + gain, 0)

        due = np.flatnonzero(debit > seat.threshold)
        remaining[due] = seat.length(t[due], board[due], chances[due].argmax(axis=1), debit[due])
        debit[due] = 0

        state, punishing = seat.state_of[board], remaining > 0
        punishment = seat.punishment[t, seat.merged_state_of[board]]
        actions = np.where(punishing[:, None], punishment[:, None], seat.mine[t, state])
        last[:], remaining[:] = np.where(punishing, -1, state), remaining - punishing
        return np.einsum("np,npa->na", chances, np.eye(view.rules.num_actions)[actions]), memory


class _Seat:
    """The tables with which amTFT plays one seat.

    Attributes:
        possible: bool (boards,), whether each board can occur, and so has a state.
        mine, theirs: (steps, states, plans), this player's and the partner's part.
        gains: (plans, steps, states, actions), what the partner gains by each action.
        costs: For each plan, the `punishment_costs`. They are kept for the merged game only, with
            the plan's values averaged over the boards that share a state.
    """

    def __init__(
        self, rules: Rules, me: int, plans: list[Plan], threshold: float, multiple: float
    ) -> None:
        game, merged = joint_game(rules, merged=False), joint_game(rules, merged=True)
        self.state_of, self.merged_state_of, self.steps = game.state_of, merged.state_of, game.steps
        self.threshold = threshold + _ROUNDING * (threshold + game.units[1 - me])
        self.multiple = multiple
        self.possible = np.isin(np.arange(len(game.state_of)), game.states.rows[0])
        actions = np.stack([plan.actions for plan in plans], axis=-1)
        self.mine, self.theirs = actions[:, :, me].copy(), actions[:, :, 1 - me].copy()

        states, rows = game.states.seen_by(me), np.arange(len(game.states.start))
        self.gains = np.empty((len(plans), game.steps, len(rows), rules.num_actions))
        for p, t in np.ndindex(self.gains.shape[:2]):
            values = plans[p].values[t : t + 2].take([me, 1 - me], axis=-1)
            q = action_values(states, values[1])[rows, self.mine[t, :, p], :, 1]
            self.gains[p, t] = q - values[0, :, 1:]

        against, shared = threat(merged, 1 - me), merged.state_of[game.states.rows[0]]
        self.punishment, self.costs = against.punishment, []
        needed = multiple * (self.threshold + self.gains.max())
        for plan in plans:
            sums = np.array([np.bincount(shared, row) for row in plan.values[..., 1 - me]])
            means = sums / np.bincount(shared)
            self.costs.append(punishment_costs(merged, 1 - me, against, means, needed))

    def judge(
        self, t: np.ndarray, state: np.ndarray, chances: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the plans' new probabilities (n, plans), and what the partner gained, (n,).

        `actions` is (2, n): what this player and the partner chose in `state` at step `t`.
        """
        drawn = chances * (self.mine[t, state] == actions[0, :, None])
        chances = np.where(drawn.any(axis=1, keepdims=True), drawn, chances)
        chances /= chances.sum(axis=1, keepdims=True)
        followed = self.theirs[t, state] == actions[1, :, None]
        count = followed.sum(axis=1, keepdims=True)
        gain = np.einsum("np,pn->n", chances, self.gains[:, t, state, actions[1]])
        # It moves with chance 1/2 only, or two such players would swap plans for ever.
        leaving = chances * ~followed * (count > 0) / 2
        chances += leaving.sum(axis=1, keepdims=True) * followed / np.maximum(count, 1) - leaving
        return chances, np.where(count[:, 0] > 0, 0, gain)

    def length(
        self, t: np.ndarray, board: np.ndarray, plan: np.ndarray, debit: np.ndarray
    ) -> np.ndarray:
        """Return the fewest steps that cost `multiple` times the debit, or else all steps: (n,)."""
        lengths, state = np.empty(len(t), int), self.merged_state_of[board]
        for p, costs in enumerate(self.costs):
            here = plan == p
            enough = costs[:, t[here], state[here]] >= self.multiple * debit[here]
            lengths[here] = np.where(enough.any(axis=0), enough.argmax(axis=0) + 1, self.steps)
        return lengths
