"""`best_response`: the most that can be earned against a policy, by backward induction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coin_envs._support.tables import Grid, Report, shortened
from coin_envs.analysis.evaluation import evaluate
from coin_envs.analysis.outcome import reward_name
from coin_envs.core.presets import RulesLike, describe
from coin_envs.core.rules import PLAYERS, Rules, check_player
from coin_envs.policies.loading import TablePolicy, seat_agent
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.tables.tabulation import memory_states, tabulate
from coin_envs.solver.backward import respond
from coin_envs.solver.limits import check_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class BestResponse(Report):
    """The best that a player can do against a known opponent. It prints as a table.

    Attributes:
        policy: The responder. It follows the opponent's memory and the clock.
        reward_per_step: The responder's expected reward per step.
        opponent_reward_per_step: The opponent's. Among equally good actions, the responder takes
            one that leaves the opponent most.
        opponent: The policy that it answers.
        player: The responder's seat, "red" or "blue".
        rules: The game's rules.
    """

    policy: TablePolicy
    reward_per_step: float
    opponent_reward_per_step: float
    opponent: Policy
    player: str
    rules: Rules

    def plot(self) -> "Figure":
        """Draw the two players' rewards and picks at each step, and return the figure."""
        red, blue = (self.policy, self.opponent)[:: 1 if self.player == "red" else -1]
        return evaluate(red, blue, rules=self.rules).plot()

    def _report(self) -> Iterator[str | Grid]:
        name, other = shortened(name_of(self.opponent), 40), PLAYERS[self.player == "red"]
        yield f"The exact best response to {name} under {describe(self.rules)}"
        rows = [
            ["best response", self.player, f"{self.reward_per_step:z.4f}"],
            [name, other, f"{self.opponent_reward_per_step:z.4f}"],
        ]
        yield Grid(["policy", "seat", f"{reward_name(self.rules.shared_reward)} per step"], rows, 2)


def best_response(
    opponent: Any, *, rules: RulesLike | None = None, player: str | int | None = None, **fields: Any
) -> BestResponse:
    """Find the policy that earns the most, undiscounted, against a known opponent.

    Args:
        opponent: A solvable policy, or anything that `as_policy` makes one of.
        rules: A preset's name, a `Rules` or a dict. By default they are the opponent's own.
        player: The responder's seat, "red" or "blue". By default the opponent keeps the seat that
            it was made for. If it has none, the responder is red.
        **fields: Changes to the rules, such as `max_steps=16`.

    Returns:
        The responder, and the exact reward per step of both players.

    Raises:
        ValueError: The opponent or the board cannot be solved. The message says why.
    """
    rules, opponent, seat = seat_against(opponent, rules, fields, player)
    check_rows(rules, rules.max_steps, memory_states(opponent, rules))
    table, totals = respond(tabulate(opponent, rules, 1 - seat), rules, seat)
    policy = TablePolicy(f"best response to {name_of(opponent)}", rules, (table,))
    policy.player = seat
    mine, its = (totals / rules.max_steps).tolist()
    return BestResponse(policy, mine, its, opponent, PLAYERS[seat], rules)


def seat_against(
    agent: Any, rules: RulesLike | None, fields: dict[str, Any], player: str | int | None
) -> tuple[Rules, Policy, int]:
    """Load an agent, and return the rules, the agent and the seat of the `player` who faces it."""
    its_seat = None if player is None else 1 - check_player(player)
    rules, agent, its_seat = seat_agent(agent, rules, fields, its_seat, default=1)
    return rules, agent, 1 - its_seat
