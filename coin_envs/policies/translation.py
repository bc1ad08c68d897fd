"""Let a policy that was made for one version of the game, or one seat, play in another."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np

from coin_envs.core.presets import describe
from coin_envs.core.rules import SEATS, Rules
from coin_envs.core.table import Table
from coin_envs.policies.play.rehearsal import ignores_its_seat
from coin_envs.policies.play.views import LazyView, observe_as
from coin_envs.policies.protocol import PlayerView, Policy, check_shape, name_of

# The fields in which a game may differ from the one that a policy was made for. A difference in
# any other, also in one that is added later, is refused. That includes `edges` and `pickup`: no
# observation shows them, and they change what a move does and how a coin is taken.
_MAY_DIFFER = frozenset(
    {"max_steps", "moves", "noise", "start", "spawn", "next_owner", "tie", "payoffs"}
    | {"shared_reward", "obs_view", "obs_layout", "obs_flat", "obs_dtype", "obs_others"}
    | {"penalty_per", "growth"}
)
_ALIKE_IN_EVERY_SEAT = ("own", "egocentric")  # the views that do not show the viewer's color


class BuiltPolicy(Policy):
    """The base of this package's policies. It translates between their rules and a game's.

    Attributes:
        name: What to call the policy in messages and tables.
        rules: The rules that it was made for, or `None` to play any game as it is.
        player: The seat that it was made for, or `None` to play either seat as it is.
        source: The function, module or file behind it. Policies with one source are one agent.
        gives_actions: Whether it chooses actions itself, so that its probabilities are unknown.
    """

    name: str
    rules: Rules | None = None
    player: int | None = None
    source: Any = None
    gives_actions = False

    def __repr__(self) -> str:
        made_for = "" if self.rules is None else f" for {describe(self.rules)}"
        return f"<policy {self.name!r}{made_for}>"

    @abstractmethod
    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        """Do what `act` does, for a view in the policy's own rules and seat."""

    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        """Decide on the next step of n games, whose rules or seat may differ from the policy's.

        Args:
            view: What the player knows in each game.
            memory: What `initial_memory`, or the last call for these games, returned.

        Returns:
            The probabilities of the game's actions, float (n, actions), and the new memory.

        Raises:
            ValueError: The policy cannot play under the view's rules.
        """
        rules, own = view.rules, self.rules or view.rules
        self.check_game(rules)
        if own == rules and (self.player is None or self.player == view.player):
            return self.act_untranslated(view, memory)
        probs, memory = self.act_untranslated(self._translate(view, own), memory)
        probs = check_shape(self, probs, len(probs), own.num_actions)
        return match_moves(probs, own, rules), memory

    def check_game(self, rules: Rules) -> None:
        """Raise `ValueError` if the policy cannot play a game under `rules`."""
        own = self.rules
        if self.player is not None and self.player >= rules.players:
            raise self.misfit(f"{SEATS[self.player]}'s seat, which {describe(rules)} lacks")
        if own is None or own is rules:
            return
        if type(own) is not type(rules):
            raise self.misfit(f"{describe(own)}, another game than {describe(rules)}")
        for name in vars(own):
            if name not in _MAY_DIFFER and getattr(own, name) != getattr(rules, name):
                raise self.misfit(f"{name}={getattr(own, name)!r}, not {getattr(rules, name)!r}")
        if missing := [move for move in own.moves if move not in rules.moves]:
            raise self.misfit(f"a game with the move {missing[0]!r}, which this one lacks")

    def check_state(self, rules: Rules) -> None:
        """Raise `ValueError` if, in a game under `rules`, it keeps state outside its memory."""

    def misfit(self, made_for: str) -> ValueError:
        """Return the error for a game that the policy cannot play, since it was `made_for` this."""
        return ValueError(f"policy {self.name!r} was made for {made_for}")

    def needs_seat(self, rules: Rules) -> bool:
        """Return whether, under `rules`, it can neither see nor was told which player it is."""
        return False

    def table(self, rules: Rules, player: int) -> Table | None:
        """Return the policy's table for `rules` and the seat `player`, if it already has one."""
        return None

    def declared(self, rules: Rules | None, player: int | None) -> Self:
        """Return a copy that is known to be made for `rules` and the seat `player`."""
        if rules is not None and self.rules not in (None, rules):
            raise self.misfit(f"{describe(self.rules or rules)}; leave out rules= to translate it")
        if player is not None and self.player not in (None, player):
            raise self.misfit(
                f"{SEATS[self.player or 0]}'s seat; leave out player= to translate it"
            )
        policy = copy.copy(self)
        policy.rules = rules or self.rules
        policy.player = self.player if player is None else player
        return policy

    def _translate(self, view: PlayerView, own: Rules) -> PlayerView:
        """Return the same games as the policy would see them in its `own` rules and seat."""

        def seat() -> int:
            return view.player if self.player is None else self.player

        def obs() -> np.ndarray:
            if own == view.rules and own.obs_view in _ALIKE_IN_EVERY_SEAT:
                return view.obs
            return observe_as(view, own, seat())

        def last_action() -> np.ndarray:
            if missing := [move for move in view.rules.moves if move not in own.moves]:
                raise self.misfit(f"a game without {missing[0]!r}, and reads last_action")
            return np.array([*map(own.moves.index, view.rules.moves), -1])[view.last_action]

        passed = {field.name: partial(getattr, view, field.name) for field in fields(PlayerView)}
        changed = {"rules": own, "player": seat, "obs": obs, "last_action": last_action}
        return LazyView(**{**passed, **changed})


class DeclaredPolicy(BuiltPolicy):
    """A user's own policy object, together with the rules and the seat that it was made for."""

    def __init__(self, policy: Policy) -> None:
        self.source, self.name = policy, name_of(policy)
        self.memory_states = getattr(policy, "memory_states", None)

    def initial_memory(self, n: int) -> Any:
        return self.source.initial_memory(n)

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        return self.source.act(view, memory)


class PairPolicy(BuiltPolicy):
    """A policy for each of two or more seats, as one. The last plays any further seats too."""

    def __init__(self, name: str, *seats: BuiltPolicy) -> None:
        self.name, self.seats, self.red, self.blue = name, seats, seats[0], seats[1]
        self.rules = next((each.rules for each in seats if each.rules), None)

    @property
    def gives_actions(self) -> bool:  # type: ignore[override]
        return any(each.gives_actions for each in self.seats)

    @property
    def memory_states(self) -> int | None:  # type: ignore[override]
        counts = [each.memory_states or 0 for each in self.seats]
        return max(counts) if all(counts) else None

    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        return self.act_untranslated(view, memory)  # each of the two translates for itself

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        policy = in_seat(self, view.player)
        if memory is None:  # `initial_memory` is not told the seat, so the memory starts here
            memory = policy.initial_memory(len(view.t))
        return policy.act(view, memory)

    def declared(self, rules: Rules | None, player: int | None) -> Any:
        """Naming a seat chooses that seat's policy, which then plays them all."""
        if player is not None:
            return as_built(in_seat(self, player)).declared(rules, player)
        return PairPolicy(self.name, *(each.declared(rules, None) for each in self.seats))


def as_built(policy: Policy) -> BuiltPolicy:
    """Wrap a user's own policy object, and return any of this package's as it is."""
    return policy if isinstance(policy, BuiltPolicy) else DeclaredPolicy(policy)


def in_seat(policy: Policy, player: int) -> Policy:
    """Return what plays the seat `player`: a pair's half, or else the policy itself."""
    if isinstance(policy, PairPolicy):
        return in_seat(policy.seats[min(player, len(policy.seats) - 1)], player)
    return policy


def parts_of(policy: Policy) -> list[Policy]:
    """Return each different policy that plays one of the seats."""
    seated = (in_seat(policy, player) for player in range(len(SEATS)))
    return list({id(each): each for each in seated}.values())


def own_rules(policy: Policy) -> Rules | None:
    """Return the rules that a policy was made for, if they are known."""
    return policy.rules if isinstance(policy, BuiltPolicy) else None


def match_moves(probs: np.ndarray, own: Rules, rules: Rules) -> np.ndarray:
    """Reorder probabilities (..., actions) from the moves of `own` to those of `rules`, by name."""
    if own.moves == rules.moves:
        return probs
    matched = np.zeros((*probs.shape[:-1], rules.num_actions))
    matched[..., [rules.moves.index(move) for move in own.moves]] = probs
    return matched


def check_game(policy: Policy, rules: Rules) -> None:
    """Raise `ValueError` if the policy is known not to fit a game under `rules`."""
    for part in map(as_built, parts_of(policy)):
        part.check_game(rules)
        part.check_state(rules)


def check_seats(policies: Sequence[Policy], rules: Rules) -> None:
    """Raise `ValueError` unless these can play each other under `rules`, one in each seat."""
    for policy in policies:
        check_game(policy, rules)
    for first, second in {(id(a), id(b)): (a, b) for a, b in combinations(policies, 2)}.values():
        if is_seatless(first, second, rules):
            raise ValueError(
                f"policy {name_of(first)!r} sits in both seats, but a shared-view observation does "
                "not say who is looking; name the seat that it was made for: "
                "as_policy(..., player='red')"
            )


def is_seatless(first: Policy, second: Policy, rules: Rules) -> bool:
    """Return whether these are one agent that cannot tell which player it is.

    Under the shared view all players get the same observation, so it would play one seat wrongly.
    """
    a, b = as_built(first), as_built(second)
    if all(isinstance(each, DeclaredPolicy) and each.player is None for each in (a, b)):
        return ignores_its_seat(a.source, b.source, b.rules or rules)
    return a.needs_seat(rules) and b.needs_seat(rules) and a.source == b.source


def table_at_hand(policy: Policy, rules: Rules, player: int) -> Table | None:
    """Return the table of a script or a `TablePolicy`, and `None` for any other policy."""
    return as_built(in_seat(policy, player)).table(rules, player)
