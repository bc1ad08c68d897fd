"""`Outcome`: how a pair of policies fares."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.tables import text_table
from coin_envs.core.picks import pick_statistics, reward_weights
from coin_envs.core.rules import PLAYERS, Rules

FIGURES = ("reward_per_step", "ci95", "discounted_return", "pick_speed", "pick_own_color")


@dataclass(frozen=True, eq=False)
class Outcome:
    """Expectations over episodes. Each array is float64 (2,): red's figure, then blue's.

    Attributes:
        reward_per_step: An episode's total reward over its length.
        ci95: The half-width of its 95% interval: 0 if exact, NaN for one episode.
        discounted_return: The first step is not discounted.
        pick_speed: Coins taken per step.
        pick_own_color: All own coins over all coins taken; NaN if none.
        exact: Whether the figures were solved for, rather than sampled.
        episodes: How many were sampled; `None` if exact.
    """

    reward_per_step: np.ndarray
    ci95: np.ndarray
    discounted_return: np.ndarray
    pick_speed: np.ndarray
    pick_own_color: np.ndarray
    exact: bool
    episodes: int | None

    def __str__(self) -> str:
        return outcome_table(self, PLAYERS)


def outcome_of(
    rules: Rules,
    picks: np.ndarray,
    discounted: np.ndarray,
    ci95: Any = (0.0, 0.0),
    episodes: int | None = None,
) -> Outcome:
    """The outcome of an episode's expected count of each of `Picks`, plain and discounted."""
    weights = reward_weights(rules)
    speed, share = pick_statistics(picks[0::2], picks[1::2], rules.max_steps)
    per_step, total = weights @ picks / rules.max_steps, weights @ discounted
    return Outcome(per_step, np.array(ci95), total, speed, share, episodes is None, episodes)


def outcome_table(outcome: Outcome, names: Any) -> str:
    """A row for each player."""
    header = ("player", "reward per step", "95% interval", "pick speed", "own-color share")
    rows = [
        (
            name,
            rounded(outcome.reward_per_step[i], 4),
            "exact" if outcome.exact else f"± {rounded(outcome.ci95[i], 4)}",
            rounded(outcome.pick_speed[i]),
            rounded(outcome.pick_own_color[i]),
        )
        for i, name in enumerate(names)
    ]
    return text_table(header, rows)


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    """The outcome as JSON values, with `None` for NaN."""
    figures = {
        name: [None if math.isnan(value) else value for value in getattr(outcome, name).tolist()]
        for name in FIGURES
    }
    return {**figures, "exact": outcome.exact, "episodes": outcome.episodes}


def rounded(value: float | None, digits: int = 3) -> str:
    """A figure for a table, with no sign on a zero and a dash for none."""
    return "-" if value is None or math.isnan(value) else f"{value:z.{digits}f}"
