"""`best_response`: the most that can be earned against a policy, by backward induction."""

from dataclasses import dataclass
from typing import Any

from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, check_player
from coin_envs.policies.loading import as_policy
from coin_envs.policies.protocol import name_of
from coin_envs.policies.tables.policy import TablePolicy, table_policy
from coin_envs.policies.tables.tabulation import memory_states, tabulate
from coin_envs.solver.backward import respond
from coin_envs.solver.limits import check_rows


@dataclass(frozen=True, eq=False)
class BestResponse:
    """The best that a player can do against a known opponent.

    Attributes:
        policy: The responder. It follows the opponent's memory and the clock.
        reward_per_step: The responder's expected reward per step.
        opponent_reward_per_step: The opponent's. Among equally good actions, the responder takes
            one that leaves the opponent most.
    """

    policy: TablePolicy
    reward_per_step: float
    opponent_reward_per_step: float


def best_response(
    opponent: Any, *, rules: str | Rules = "default", player: str | int = "red"
) -> BestResponse:
    """Find the policy that earns the most, undiscounted, against a known opponent.

    Args:
        opponent: A solvable policy, or anything that `as_policy` makes one of.
        rules: A preset's name or a `Rules`.
        player: The responder's seat, "red" or "blue". The opponent has the other.

    Returns:
        The responder, and the exact reward per step of both players.

    Raises:
        ValueError: The opponent or the board cannot be solved. The message says why.
    """
    rules, player, opponent = make_rules(rules), check_player(player), as_policy(opponent)
    check_rows(rules, rules.max_steps, memory_states(opponent, rules))
    table, totals = respond(tabulate(opponent, rules, 1 - player), rules, player)
    policy = table_policy(f"best response to {name_of(opponent)}", rules, (table,))
    return BestResponse(policy, *(totals / rules.max_steps).tolist())
