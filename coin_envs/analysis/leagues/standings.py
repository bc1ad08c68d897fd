"""`Standing`: an entry's figures in a league, for one member or averaged over a group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coin_envs.analysis.intervals import mean_interval

# The entry's own rewards, and the rewards of those who play against it.
OWN_FIGURES = ("self_play", "cross_play", "vs_defect", "vs_cooperate", "exploiter_leaves")
OPPONENTS_FIGURES = ("cooperate_gets", "exploiter_gets")
STANDING_FIGURES = (*OWN_FIGURES, *OPPONENTS_FIGURES, "best_response_gets", "best_response_leaves")


@dataclass(frozen=True)
class Standing:
    """Rewards per step when an entry plays red. For a group, each is the mean over its members.

    The figures that end in `_gets` are blue's rewards, and the others are the entry's own.

    Attributes:
        self_play: Each member against itself.
        vs_defect: Against `defect`.
        vs_cooperate: Against `cooperate`.
        best_response_gets: What a best responder earns against it; `None` if it cannot be solved.
        best_response_leaves: What the entry earns against that best responder, or `None`.
        exact: Whether its figures were all solved for, and none was sampled.
        cross_play: Each member against the other members of its group; `None` for one member.
        cooperate_gets: What `cooperate` earns against it.
        exploiter_gets: `best_response_gets` where there is one. Otherwise it is the most that the
            `attack` earned against it.
        exploiter_leaves: What the entry earns against that exploiter.
        lower_bound: Whether `exploiter_gets` is only a lower bound on what can be earned.
        exploiter: The name of the policy that earned `exploiter_gets`, or "best response". For a
            group, the names for all its members, joined by commas.
        attack: How the exploiter was found: "best response"; "scripts and entries", the best of
            those; or "search", the best of those and of `league(exploiter=)`. Joined likewise.
        members: A `Standing` for each member, in the order given.
        ci95: The half-width of each figure's 95% interval, by name. For a group it is Student's
            interval over the members. For one member it is the interval over the episodes, which
            is 0 if exact. It is NaN where it is unknown, as for the cross-play of two members.
    """

    self_play: float
    vs_defect: float
    vs_cooperate: float
    best_response_gets: float | None
    best_response_leaves: float | None
    exact: bool
    cross_play: float | None = None
    cooperate_gets: float = math.nan
    exploiter_gets: float = math.nan
    exploiter_leaves: float = math.nan
    lower_bound: bool = False
    exploiter: str = ""
    attack: str = ""
    members: tuple["Standing", ...] = field(default=(), repr=False)
    ci95: dict[str, float] = field(default_factory=dict, repr=False, compare=False)


def group_standing(members: Sequence[Standing], cross_play_ci95: float) -> Standing:
    """Average the standings of a group's members."""
    if len(members) == 1:
        return replace(members[0], members=tuple(members))
    means: dict[str, Any] = {}
    ci95 = {}
    for name in STANDING_FIGURES:
        values = [getattr(member, name) for member in members]
        means[name] = None if None in values else float(np.mean(values))
        ci95[name] = math.nan if None in values else mean_interval(values)
    return Standing(
        **means,
        exact=all(member.exact for member in members),
        lower_bound=any(member.lower_bound for member in members),
        exploiter=", ".join(dict.fromkeys(member.exploiter for member in members)),
        attack=", ".join(dict.fromkeys(member.attack for member in members)),
        members=tuple(members),
        ci95=ci95 | {"cross_play": cross_play_ci95},
    )
