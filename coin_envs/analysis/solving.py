"""The exact outcome of a pair of policies."""

from typing import Any

import numpy as np

from coin_envs.analysis.outcome import Outcome, outcome_of
from coin_envs.core.boards import board_count
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.policies.protocol import Policy
from coin_envs.policies.tables.tabulation import memory_states, tabulate
from coin_envs.solver.forward import expected_picks
from coin_envs.solver.limits import UnsolvableError, check_work

_LARGEST_KEPT_BYTES = 2**23


class Solver:
    """Solves pairs under one `Rules`. It keeps each policy's table, unless that is large."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._known: dict[tuple[int, int], tuple[Policy, Table | str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.rules,)  # a policy has another id in another process

    def solve(self, red: Policy, blue: Policy, discount: float, budget: int) -> Outcome:
        """Return the exact outcome, or raise `UnsolvableError` if there is none in the budget."""
        rules = self.rules
        states = board_count(rules) * memory_states(red, rules) * memory_states(blue, rules)
        check_work(states, rules.max_steps, budget)
        picks = expected_picks(self._table(red, 0), self._table(blue, 1), rules)
        discounted = discount ** np.arange(len(picks)) @ picks
        return outcome_of(rules, picks.sum(axis=0), discounted, picks)

    def _table(self, policy: Policy, player: int) -> Table:
        key = id(policy), player
        found = self._known[key][1] if key in self._known else self._tabulate(policy, player)
        if isinstance(found, str) or found.probs.nbytes <= _LARGEST_KEPT_BYTES:
            self._known[key] = policy, found  # holding the policy keeps its id from being reused
        if isinstance(found, str):
            raise UnsolvableError(found)
        return found

    def _tabulate(self, policy: Policy, player: int) -> Table | str:
        """Return the policy's table, or the reason why it has none."""
        try:
            return tabulate(policy, self.rules, player)
        except UnsolvableError as error:
            return str(error)
