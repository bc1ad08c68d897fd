"""Let a policy that was made for one version or seat play in another, or refuse."""

import copy
from abc import abstractmethod
from dataclasses import fields
from functools import partial
from typing import Any, Self

import numpy as np

from coin_envs.core.presets import describe
from coin_envs.core.rules import FIELDS, PLAYERS, Rules
from coin_envs.core.table import Table
from coin_envs.policies.protocol import PlayerView, Policy, check_shape, name_of
from coin_envs.policies.views import LazyView, observe, own_board

# The fields in which a game may differ from the one that a policy was made for. A difference in
# any other, also in one that is added later, is refused.
_MAY_DIFFER = frozenset(
    {"max_steps", "moves", "start", "spawn", "tie", "payoffs", "shared_reward"}
    | {"obs_view", "obs_layout", "obs_flat", "obs_dtype"}
)


class BuiltPolicy(Policy):
    """A policy of this package. `rules` and `player` say what it was made for, if that is known.

    Attributes:
        source: The function, module or file behind it, by which it is known in both seats.
        gives_actions: Whether it chooses by itself, so that its probabilities are unknown.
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
    def act_at_home(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        """`act`, on a view in the policy's own rules and seat."""

    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        game = view.rules
        home = self.rules or game
        seat = view.player if self.player is None else self.player
        self.check_game(game)
        if (home, seat) == (game, view.player):
            return self.act_at_home(view, memory)
        probs, memory = self.act_at_home(self._translate(view, home, seat), memory)
        probs = check_shape(self, probs, len(probs), home.num_actions)
        return match_moves(probs, home, game), memory

    def check_game(self, game: Rules) -> None:
        """Raise if the policy cannot play under `game`."""
        if self.rules is None:
            return
        for name in FIELDS:
            if name not in _MAY_DIFFER and getattr(self.rules, name) != getattr(game, name):
                raise self.misfit(f"{name}={getattr(self.rules, name)}, not {getattr(game, name)}")
        if missing := [move for move in self.rules.moves if move not in game.moves]:
            raise self.misfit(f"a game with the move {missing[0]!r}, which this one lacks")

    def misfit(self, made_for: str) -> ValueError:
        """The error for a game that the policy was not made for."""
        return ValueError(f"policy {self.name!r} was made for {made_for}")

    def needs_seat(self, game: Rules) -> bool:
        """Whether it cannot tell which player it is, and was not told which it was made to be."""
        return False

    def table(self, game: Rules, player: int) -> Table | None:
        """The policy as a table in that game and seat, if it has one at hand."""
        return None

    def declared(self, rules: Rules | None, player: int | None) -> Self:
        """A copy that is known to be made for those rules and that seat."""
        if rules is not None and self.rules not in (None, rules):
            raise self.misfit(f"{describe(self.rules or rules)}; leave out rules= to translate it")
        if player is not None and self.player not in (None, player):
            raise self.misfit(f"{PLAYERS[1 - player]}'s seat; leave out player= to translate it")
        policy = copy.copy(self)
        policy.rules = rules or self.rules
        policy.player = self.player if player is None else player
        return policy

    def _translate(self, view: PlayerView, home: Rules, seat: int) -> PlayerView:
        def last_action() -> np.ndarray:
            if missing := [move for move in view.rules.moves if move not in home.moves]:
                raise self.misfit(f"a game without {missing[0]!r}, and reads last_action")
            return np.array([*map(home.moves.index, view.rules.moves), -1])[view.last_action]

        passed = {field.name: partial(getattr, view, field.name) for field in fields(PlayerView)}
        changed = {
            "rules": home,
            "player": seat,
            "obs": lambda: observe(home, own_board(view).seen_by(seat), seat),
            "last_action": last_action,
        }
        return LazyView(**{**passed, **changed})


class DeclaredPolicy(BuiltPolicy):
    """A user's own policy object, together with what it was made for."""

    def __init__(self, policy: Policy) -> None:
        self.source, self.name = policy, name_of(policy)
        self.memory_states = getattr(policy, "memory_states", None)

    def initial_memory(self, n: int) -> Any:
        return self.source.initial_memory(n)

    def act_at_home(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        return self.source.act(view, memory)


def match_moves(probs: np.ndarray, home: Rules, game: Rules) -> np.ndarray:
    """Probabilities (..., home's actions) as (..., game's actions), matched by name."""
    if home.moves == game.moves:
        return probs
    matched = np.zeros((*probs.shape[:-1], game.num_actions))
    matched[..., [game.moves.index(move) for move in home.moves]] = probs
    return matched


def check_game(policy: Policy, game: Rules) -> None:
    """Raise if the policy is known not to fit the game."""
    if isinstance(policy, BuiltPolicy):
        policy.check_game(game)


def check_pair(red: Policy, blue: Policy, game: Rules) -> None:
    """Raise unless these two can play each other under `game`."""
    check_game(red, game)
    check_game(blue, game)
    if not (isinstance(red, BuiltPolicy) and isinstance(blue, BuiltPolicy)):
        return
    if red.needs_seat(game) and blue.needs_seat(game) and red.source == blue.source:
        raise ValueError(
            f"policy {red.name!r} sits in both seats, but a shared-view observation does not say "
            "who is looking; name the seat that it was made for: as_policy(..., player='red')"
        )


def table_at_hand(policy: Policy, game: Rules, player: int) -> Table | None:
    """The table of a script or of a `TablePolicy`."""
    return policy.table(game, player) if isinstance(policy, BuiltPolicy) else None
