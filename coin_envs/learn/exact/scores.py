"""The exact figures of a learner's tables, for its history."""

import math
from collections.abc import Sequence

from coin_envs.core.boards import board_count
from coin_envs.core.picks import pick_statistics, reward_weights
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.table import Table
from coin_envs.policies.loading import as_policy
from coin_envs.policies.tables.tabulation import tabulate
from coin_envs.solver.backward import respond
from coin_envs.solver.forward import expected_picks
from coin_envs.solver.limits import MAX_ROWS


def scores(tables: Sequence[Table], opponent: Table | None, rules: Rules) -> dict[str, float]:
    """Return a row of the history, for one table in both seats, one in each, or one in red's."""
    picks = expected_picks(tables[0], opponent or tables[-1], rules).mean(axis=0)
    speed, share = pick_statistics(picks[0::2], picks[1::2], 1)
    rewards = reward_weights(rules) @ picks
    row: dict[str, float] = {}
    against = [_against_others(table, rules, player) for player, table in enumerate(tables)]
    for player, name in enumerate(PLAYERS):
        figures = {
            "reward_per_step": rewards[player],
            "pick_speed": speed[player],
            "pick_own_color": share[player],
            **({} if player and opponent else against[player % len(tables)]),
        }
        row |= {f"{name}_{figure}": float(value) for figure, value in figures.items()}
    return row


def _against_others(table: Table, rules: Rules, player: int) -> dict[str, float]:
    def rewards_against(script: str) -> list[float]:
        other = tabulate(as_policy(script), rules, 1 - player)
        red, blue = (other, table) if player else (table, other)
        return list(reward_weights(rules) @ expected_picks(red, blue, rules).mean(axis=0))

    fits = rules.max_steps * len(table.update) * board_count(rules) <= MAX_ROWS
    best = respond(table, rules, 1 - player)[1][0] / rules.max_steps if fits else math.nan
    return {
        "vs_defect": rewards_against("defect")[player],
        "cooperate_gets": rewards_against("cooperate")[1 - player],
        "best_response_gets": best,
    }
