"""The exact outcome of a pair of policies."""

import numpy as np

from coin_envs.analysis.outcome import Outcome, outcome_of
from coin_envs.core.boards import board_count
from coin_envs.core.rules import Rules
from coin_envs.policies.protocol import Policy
from coin_envs.policies.tabulation import memory_states, tabulate
from coin_envs.solver.forward import expected_picks
from coin_envs.solver.limits import check_work


def solve(red: Policy, blue: Policy, rules: Rules, discount: float, budget: int) -> Outcome:
    """Return the exact outcome, or raise `UnsolvableError` if there is none within the budget."""
    states = board_count(rules) * memory_states(red, rules) * memory_states(blue, rules)
    check_work(states, rules.max_steps, budget)
    picks = expected_picks(tabulate(red, rules, 0), tabulate(blue, rules, 1), rules)
    return outcome_of(rules, picks.sum(axis=0), discount ** np.arange(len(picks)) @ picks)
