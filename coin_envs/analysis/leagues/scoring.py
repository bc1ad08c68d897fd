"""Turn the outcomes of the pairs that a league played into its entries' figures."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from coin_envs.analysis.intervals import between_groups_interval, mean_interval
from coin_envs.analysis.leagues.entries import Member
from coin_envs.analysis.leagues.standings import FIGURES, Standing, group_standing
from coin_envs.analysis.outcome import Outcome, mean_outcome
from coin_envs.policies.protocol import Policy

YARDSTICKS = ("defect", "cooperate")  # every member meets these


def pair_key(policy: Policy, other: Policy, player: int = 0) -> tuple[int, int]:
    """Identify the pair in which `policy` has that seat and `other` has the other one."""
    return (id(other), id(policy)) if player else (id(policy), id(other))


def pair_seeds(groups: Iterable[Sequence[Member]], seed: int) -> Callable[[Policy, Policy], int]:
    """Return what gives each pair its seed: `seed` plus red's place in its group, or else blue's.

    If similar members played the same episodes, they would share their sampling error, and the
    interval over them would leave it out.
    """
    places = {
        id(policy): place
        for group in groups
        for place, member in enumerate(group)
        for policy in member
        if len(group) > 1
    }
    return lambda red, blue: (seed + places.get(id(red), places.get(id(blue), 0))) % 2**64


def group_outcome(
    reds: Sequence[Member], blues: Sequence[Member], play: Callable[[Policy, Policy], Outcome]
) -> Outcome:
    """Average `play` over all pairs of two groups' members. In one group, each plays itself."""
    same = reds == blues
    pairs = [(a, a) for a in reds] if same else [(a, b) for a in reds for b in blues]
    outcomes = [play(a[0], b[1]) for a, b in pairs]
    if len(outcomes) == 1:
        return outcomes[0]
    rewards = np.array([each.reward_per_step for each in outcomes]).T
    if same:
        return mean_outcome(outcomes, [mean_interval(each) for each in rewards])
    matrices = rewards.reshape(2, len(reds), len(blues))
    return mean_outcome(outcomes, [between_groups_interval(each) for each in matrices])


@dataclass(frozen=True)
class Results:
    """Everything that a league played.

    Attributes:
        groups: Each entry's members, by name.
        scripts: The scripts that can play under the rules, by name.
        outcomes: The outcome of each pair, by `pair_key`.
        responses: By a policy's id and seat: what a best responder earns against it and what the
            policy then earns, or `None` if it cannot be solved.
    """

    groups: Mapping[str, Sequence[Member]]
    scripts: Mapping[str, Policy]
    outcomes: Mapping[tuple[int, int], Outcome]
    responses: Mapping[tuple[int, int], tuple[float, float] | None]

    def outcome(self, red: str, blue: str) -> Outcome:
        """Return the `group_outcome` of two entries."""
        return group_outcome(self.groups[red], self.groups[blue], partial(self._played, player=0))

    def standing(self, name: str, player: int) -> Standing:
        """Return an entry's figures when it has that seat."""
        group = self.groups[name]
        within = [[self._played(a[player], b[1 - player], player) for b in group] for a in group]
        members = [self._member(group[i][player], player, row, i) for i, row in enumerate(within)]
        rewards = np.array([[each.reward_per_step[player] for each in row] for row in within])
        return group_standing(members, rewards)

    def _member(self, policy: Policy, player: int, within: list[Outcome], index: int) -> Standing:
        """Return the figures of a group's member `index`, given its outcomes `within` the group."""
        other = 1 - player
        defect, cooperate = (self._played(policy, self.scripts[s], player) for s in YARDSTICKS)
        sources = {
            "self_play": (within[index], player),
            "vs_defect": (defect, player),
            "vs_cooperate": (cooperate, player),
            "cooperate_gets": (cooperate, other),
        }
        exploiter, best = "best response", self.responses[id(policy), player]
        if best is None:
            exploiter, found = self._best_opponent(policy, player)
            sources |= {"exploiter_gets": (found, other), "exploiter_leaves": (found, player)}
        figures: dict[str, Any] = dict.fromkeys(FIGURES)
        ci95 = dict.fromkeys(FIGURES, math.nan)
        for name, (outcome, seat) in sources.items():
            figures[name] = float(outcome.reward_per_step[seat])
            ci95[name] = float(outcome.ci95[seat])
        for part, value in zip(("gets", "leaves"), best or (), strict=False):
            for name in (f"best_response_{part}", f"exploiter_{part}"):
                figures[name], ci95[name] = value, 0.0
        if others := within[:index] + within[index + 1 :]:
            figures["cross_play"] = float(np.mean([e.reward_per_step[player] for e in others]))
        exact = all(each.exact for each in (*others, *(outcome for outcome, _ in sources.values())))
        return Standing(
            **figures, exact=exact, lower_bound=best is None, exploiter=exploiter, ci95=ci95
        )

    def _best_opponent(self, policy: Policy, player: int) -> tuple[str, Outcome]:
        """Return the name and the outcome of the member or script that earned most against it."""
        members = ((name, m[1 - player]) for name, group in self.groups.items() for m in group)
        opponents = (*members, *self.scripts.items())
        played = ((name, self._played(policy, other, player)) for name, other in opponents)
        return max(played, key=lambda each: each[1].reward_per_step[1 - player])

    def _played(self, policy: Policy, other: Policy, player: int) -> Outcome:
        return self.outcomes[pair_key(policy, other, player)]
