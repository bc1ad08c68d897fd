"""Turn the outcomes of the pairs that a league played into its entries' figures."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coin_envs.analysis.intervals import (
    between_groups_interval,
    cross_play_interval,
    mean_interval,
)
from coin_envs.analysis.leagues.entries import Member
from coin_envs.analysis.leagues.standings import STANDING_FIGURES, Standing, group_standing
from coin_envs.analysis.outcome import Outcome, mean_outcome
from coin_envs.analysis.sampling import Lineup
from coin_envs.core.rules import Rules

YARDSTICKS = ("defect", "cooperate")  # every member meets these
# The attacks from which an exploiter's figure can come, strongest first.
BEST_RESPONSE, SEARCH, OPPONENTS = "best response", "search", "scripts and entries"


class Attack(NamedTuple):
    """An exploiter's name, what it earns and leaves, their 95% intervals, and how it was found."""

    name: str
    gets: float
    leaves: float
    ci95: tuple[float, float]
    kind: str


def lineup_of(red: Member, blue: Member, rules: Rules, seed: int) -> Lineup:
    """Seat `red`, with `blue` in every other seat.

    Red's place in its group, or else blue's, is added to the seed. If similar members played the
    same episodes, they would share their sampling error, and the interval over them would omit it.
    """
    policies = red.seats[0], *blue.seats[1 : rules.players]
    return Lineup(policies, (seed + _place(red, blue)) % 2**64)


def _place(red: Member, blue: Member) -> int:
    return (blue.place or 0) if red.place is None else red.place


def seated(member: Member, other: Member, player: int) -> tuple[Member, Member]:
    """Return red and blue, when `member` has the seat `player`."""
    return (other, member) if player else (member, other)


def seat_when_faced(player: int, rules: Rules) -> int:
    """Return where a member with standings in the seat `player` sits for the "gets" figures.

    With more than two players, one opponent sits in red's seat among copies of the member.
    """
    return player if rules.players == 2 else 1


def pair_key(red: Member, blue: Member) -> tuple[int, ...]:
    """Identify a pair by all that its outcome depends on."""
    return id(red.seats[0]), *map(id, blue.seats[1:]), _place(red, blue)


def group_outcome(
    reds: Sequence[Member], blues: Sequence[Member], play: Callable[[Member, Member], Outcome]
) -> Outcome:
    """Average `play` over all pairs of two groups' members. In one group, each plays itself."""
    same = reds is blues
    pairs = [(a, a) for a in reds] if same else [(a, b) for a in reds for b in blues]
    outcomes = [play(*pair) for pair in pairs]
    if len(outcomes) == 1:
        return outcomes[0]
    rewards = np.array([each.reward_per_step for each in outcomes]).T
    if same:
        return mean_outcome(outcomes, [mean_interval(each) for each in rewards])
    matrices = rewards.reshape(-1, len(reds), len(blues))
    return mean_outcome(outcomes, [between_groups_interval(each) for each in matrices])


@dataclass(frozen=True)
class Results:
    """Everything that a league played.

    Attributes:
        rules: The game's rules.
        groups: Each entry's members, by name.
        scripts: The scripts that can play under the rules, by name.
        outcomes: The outcome of each pair, by `pair_key`.
        attacks: By a policy's id and seat: its best response, the result of a search, or `None`.
    """

    rules: Rules
    groups: Mapping[str, Sequence[Member]]
    scripts: Mapping[str, Member]
    outcomes: Mapping[tuple[int, ...], Outcome]
    attacks: Mapping[tuple[int, int], Attack | None]

    def outcome(self, red: str, blue: str) -> Outcome:
        """Return the `group_outcome` of two entries."""
        return group_outcome(self.groups[red], self.groups[blue], self._played)

    def mean_of_all_pairs(self, red: str, blue: str) -> Outcome:
        """Return the same, but within a group let each member meet every member."""
        return group_outcome(self.groups[red], list(self.groups[blue]), self._played)

    def standing(self, name: str, player: int) -> Standing:
        """Return an entry's figures when it has that seat."""
        group = self.groups[name]
        within = [[self._played(a, b, player) for b in group] for a in group]
        members = [self._member(group[i], player, row, i) for i, row in enumerate(within)]
        rewards = np.array([[each.reward_per_step[player] for each in row] for row in within])
        return group_standing(members, cross_play_interval(rewards))

    def _member(self, member: Member, player: int, within: list[Outcome], index: int) -> Standing:
        """Return the figures of a group's member `index`, given its outcomes `within` the group."""
        defect, cooperate = (self._played(member, self.scripts[s], player) for s in YARDSTICKS)
        faced = seat_when_faced(player, self.rules)
        sources = {
            "self_play": (within[index], player),
            "vs_defect": (defect, player),
            "vs_cooperate": (cooperate, player),
            "cooperate_gets": (self._played(member, self.scripts["cooperate"], faced), 1 - faced),
        }
        figures: dict[str, Any] = dict.fromkeys(STANDING_FIGURES)
        ci95 = dict.fromkeys(STANDING_FIGURES, math.nan)
        for name, (outcome, seat) in sources.items():
            figures[name] = float(outcome.reward_per_step[seat])
            ci95[name] = float(outcome.ci95[seat])
        attack = self._strongest_attack(member, player)
        solved = attack.kind == BEST_RESPONSE
        for prefix in ("exploiter", "best_response") if solved else ("exploiter",):
            figures |= {f"{prefix}_gets": attack.gets, f"{prefix}_leaves": attack.leaves}
            ci95 |= {f"{prefix}_gets": attack.ci95[0], f"{prefix}_leaves": attack.ci95[1]}
        if others := within[:index] + within[index + 1 :]:
            figures["cross_play"] = float(np.mean([e.reward_per_step[player] for e in others]))
        exact = all(each.exact for each in (*within, defect, cooperate)) and attack.ci95[0] == 0
        figures |= {"lower_bound": not solved, "exploiter": attack.name, "attack": attack.kind}
        return Standing(**figures, exact=exact, ci95=ci95)

    def _strongest_attack(self, member: Member, player: int) -> Attack:
        """Return the best response, or else the best of a search, the members and the scripts."""
        found = self.attacks[id(member.seats[player]), player]
        if found is not None and found.kind == BEST_RESPONSE:
            return found
        player = seat_when_faced(player, self.rules)
        attacks, order = [found] if found else [], [1 - player, player]
        members = ((name, each) for name, group in self.groups.items() for each in group)
        for name, other in (*members, *self.scripts.items()):
            outcome = self._played(member, other, player)
            (gets, leaves), ci95 = outcome.reward_per_step[order].tolist(), outcome.ci95[order]
            attacks.append(Attack(name, gets, leaves, tuple(ci95.tolist()), OPPONENTS))
        best = max(attacks, key=lambda attack: attack.gets)
        return best._replace(kind=SEARCH) if found else best

    def _played(self, member: Member, other: Member, player: int = 0) -> Outcome:
        return self.outcomes[pair_key(*seated(member, other, player))]
