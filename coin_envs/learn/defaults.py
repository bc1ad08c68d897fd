"""The sampled learners' defaults that follow from the rules."""

import math
from typing import Any

from coin_envs.core.room.rules import RoomRules
from coin_envs.core.rules import Rules
from coin_envs.learn.settings import PpoSettings, Settings, ShapingSettings


def coin_time(rules: Rules | RoomRules) -> float:
    """Return roughly the number of steps between two coins that one player takes."""
    if isinstance(rules, RoomRules):  # it waits for a coin to grow, or else just walks to the next
        growing = math.prod(rules.grid_size) * sum(rules.growth) / rules.players
        return max(3, 1 / max(growing, 1 / 200))
    walk = rules.grid_size * (2 / 3 if rules.edges == "walls" else 1 / 2)  # between random cells
    return walk * rules.players / rules.coins


def default_settings(kind: type[Settings], rules: Rules) -> dict[str, Any]:
    """Return those defaults of a kind of settings that depend on the rules."""
    time = coin_time(rules)
    restart_every = min(rules.max_steps, max(200, round(20 * time)))
    if kind is PpoSettings:
        settings = {"discount": max(0.8, min(0.96, 1 - 1 / time))}
    elif kind is ShapingSettings:
        settings = {
            "discount": min(0.96, 1 - 0.3 / time),
            "entropy": 0.075 / time,
            "goodwill": _break_even(rules),
        }
    else:
        return {}
    return {"restart_every": restart_every, **{n: float(f"{v:.3g}") for n, v in settings.items()}}


def default_steps(settings: Settings, rules: Rules) -> int:
    """Return the length of a sampled learner's run."""
    if isinstance(settings, PpoSettings):
        return 2_000_000
    time = coin_time(rules)  # where coins are rare, it takes more steps to see enough of them
    return round(min(max(3, min(time, 5), time / 3), 10) * 10) * 100_000


def _break_even(rules: Rules) -> float:
    """The weight on the victim's reward at which a theft gains nothing, from 0 to 1."""
    gain, loss = sum(row[1] for row in rules.payoffs), -sum(row[2] for row in rules.payoffs)
    return min(max(gain / loss, 0), 1) if loss > 0 else 0
