"""What the environments share: their arguments, spaces, infos, seeds and settable attributes."""

import dataclasses
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

from coin_envs._support.checks import unknown_name
from coin_envs.core.picks import own_and_other, pick_statistics
from coin_envs.core.presets import SETTINGS, RulesLike, describe, make_rules, with_asymmetry
from coin_envs.core.rules import SEATS, Rules, check_bool, check_player
from coin_envs.core.streams import check_seed
from coin_envs.core.variant import obs_high
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.loading import as_policy
from coin_envs.policies.play.seats import Seat
from coin_envs.policies.protocol import Policy
from coin_envs.policies.translation import check_seats, in_seat
from coin_envs.render.renderer import Renderer

_UNKNOWN_SEED = -1  # Gymnasium's `np_random_seed` when no seed would replay the games

# The attributes that stand for a field of the rules, and that field.
FIELD_OF = {
    **{name: name for name in SETTINGS},
    "max_cycles": "max_steps",
    "max_episode_steps": "max_steps",
}
# Arguments that only a constructor takes.
FIXED = frozenset({"player", "full_info", "num_envs", "threads", "autoreset_mode", "seed"})
# What describes the observations and the actions. Only a user's subclass, which may change those,
# can replace these.
SPACES = frozenset(
    {"observation_space", "action_space", "observation_spaces", "action_spaces", "state_space"}
    | {"single_observation_space", "single_action_space", "possible_agents"}
)


class UnexpectedKeywordError(TypeError, ValueError):
    """An unknown keyword argument.

    TorchRL tries `frameskip=`, and leaves it out after a `TypeError` in Python's own words. For
    other callers this is the `ValueError` that `make_rules` raises for an unknown field.
    """


def observation_space(rules: Rules) -> Box:
    """Return the space of one player's observation of one game."""
    return Box(0, obs_high(rules), rules.obs_shape, np.dtype(rules.obs_dtype).type)


def action_space(rules: Rules) -> Discrete:
    """Return the space of one player's action in one game."""
    return Discrete(rules.num_actions)


def full_infos(tracked: TrackedBatch, player: int) -> dict[str, np.ndarray]:
    """Return a player's last picks, and its counts and rates so far, as new arrays (N,)."""
    took_own, took_other = own_and_other(tracked.took)
    own, other = tracked.counts(player)
    speed, share = pick_statistics(own, other, tracked.t)
    return {
        "took_own": took_own[player],
        "took_other": took_other[player],
        "own_picks": own,
        "other_picks": other,
        "pick_speed": speed,
        "pick_own_color": share,
    }


def full_info_of_one(tracked: TrackedBatch, player: int) -> dict[str, Any]:
    """Return `full_infos` for a single game, as NumPy scalars."""
    return {key: values[0] for key, values in full_infos(tracked, player).items()}


def continue_streams(old: TrackedBatch, new: TrackedBatch) -> None:
    """Let the next episodes of `old`'s games be played in `new`, which must then be restarted."""
    if old.started:
        new.read()[new.rows.t :] = old.read()[old.rows.t :]  # the boards may differ in size
        new.started = True


class LiveEnv:
    """The base of every environment. Assigning a setting either takes effect or raises.

    `_tracked` holds the games that are being played. New rules get a batch of their own, `_next`,
    to which a reset moves by calling `_switch`. So a batch never changes its rules.
    """

    _asymmetric = False
    _spaces: Sequence[Callable[[Rules], Any]] = (observation_space, action_space)  # they stay
    _fixed = FIXED | {"opponent"}
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _has_users_generator = False

    def _set_up(
        self, rules: Rules, render_mode: str | None, count: int = 1, threads: int | None = None
    ) -> None:
        self._threads = threads
        self._tracked = self._next = TrackedBatch(rules, count, threads)
        self._renderer = Renderer(render_mode, rules)

    def __getattr__(self, name: str) -> Any:
        if name == "asymmetric":
            return len(set(self.rules.payoffs)) > 1
        if name == "both_players_can_pick_the_same_coin":
            return self.rules.tie == "both"
        if name in FIELD_OF:
            return getattr(self.rules, FIELD_OF[name])
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in FIELD_OF:
            self._change_rules(self._read_rules(self._next.rules, {FIELD_OF[name]: value}))
        elif name in self._fixed or (name in SPACES and self._keeps_space(name)):
            raise AttributeError(
                f"{name} cannot be set on this environment; make a new one with the settings "
                "that you want"
            )
        else:
            object.__setattr__(self, name, value)

    @property
    def rules(self) -> Rules:
        """The rules of the running episode, or of the next one if none is running.

        Rules that are assigned hold from the next reset. They must keep the spaces as they are.
        """
        return (self._tracked if self._is_running() else self._next).rules

    @rules.setter
    def rules(self, rules: RulesLike) -> None:
        self._change_rules(self._read_rules(rules, {}))

    @property
    def render_mode(self) -> str | None:
        """What `render` gives: "ansi", "rgb_array", "human" or `None`. It can be assigned."""
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        previous, self._renderer = self._renderer, Renderer(mode, self._tracked.rules)
        previous.close()

    @property
    def np_random(self) -> np.random.Generator:
        """A generator for wrappers, which `reset(seed=)` seeds. The game does not draw from it.

        If you assign a generator, every reset without a seed takes its seed from that one.
        """
        if self._np_random is None:
            self._np_random = np.random.default_rng(self.np_random_seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise TypeError(f"np_random must be a numpy.random.Generator, got {generator!r}")
        self._np_random, self._np_random_seed = generator, _UNKNOWN_SEED
        self._has_users_generator = True

    @property
    def np_random_seed(self) -> int:
        """The seed with which `reset` replays the games so far, or -1 if there is none."""
        if self._np_random_seed is None:
            self._np_random_seed = secrets.randbits(63)  # leaves room for a vector's seed + i
        return self._np_random_seed

    def _draw(self, game: int = 0) -> Any:
        self._tracked.check_started()
        return self._renderer.render(self._tracked.boards[:, game])

    def _keep_seed(self, seed: int) -> int:
        self._np_random_seed = seed = check_seed(seed)
        self._np_random, self._has_users_generator = np.random.default_rng(seed), False
        return seed

    def _keep_no_seed(self) -> None:
        """Report that no single seed replays the games. `np_random` stays as it is."""
        self._np_random, self._np_random_seed = self.np_random, _UNKNOWN_SEED

    def _game_seed(self, seed: int | None) -> int | None:
        """Return the seed that a reset gives the games, or `None` to go on to the next episode."""
        if seed is not None:
            return self._keep_seed(seed)
        if self._has_users_generator:
            return int(self.np_random.integers(2**63))
        return None if self._tracked.started else self.np_random_seed

    def _keeps_space(self, name: str) -> bool:
        is_ours = type(self).__module__.startswith("coin_envs.")
        return is_ours and getattr(self, name, None) not in (None, [])

    def _is_running(self) -> bool:
        tracked = self._tracked
        return tracked.started and bool(tracked.t.min() < tracked.rules.max_steps)

    def _read_rules(self, rules: RulesLike, fields: Mapping[str, Any]) -> Rules:
        for name in fields:
            if name not in SETTINGS:
                hint = unknown_name("field", name, SETTINGS)
                raise UnexpectedKeywordError(f"got an unexpected keyword argument {name!r}: {hint}")
        return make_rules(rules, **(with_asymmetry(fields) if self._asymmetric else fields))

    def _change_rules(self, rules: Rules) -> None:
        tracked = self._tracked
        for space in self._spaces:
            if space(rules) != space(tracked.rules):
                raise ValueError(
                    f"these rules would change the {space.__name__} from {space(tracked.rules)} "
                    f"to {space(rules)}; make a new environment for them"
                )
        if rules.players != tracked.rules.players:
            raise ValueError(
                f"these rules would change the number of players from {tracked.rules.players} to "
                f"{rules.players}; make a new environment for them"
            )
        same = rules == tracked.rules
        self._prepare(tracked if same else TrackedBatch(rules, tracked.count, self._threads))

    def _prepare(self, tracked: TrackedBatch) -> None:
        """Make `tracked` the batch of the next episode."""
        self._next = tracked

    def _switch(self) -> None:
        """Put what was assigned into effect. The caller then starts the next episode."""
        if self._next is not self._tracked:
            continue_streams(self._tracked, self._next)
            self._tracked = self._next
            self.render_mode = self.render_mode  # a renderer for the new rules


class OneSeatEnv(LiveEnv):
    """The base of the Gymnasium environments, in which policies play the other seats."""

    _fixed = FIXED
    _spec: EnvSpec | None = None

    def _take_seat(self, player: str | int, opponent: Any, full_info: bool) -> None:
        self._player = check_player(player, self._next.rules.players)
        self._full_info = check_bool("full_info", full_info)
        self.opponent = opponent
        self._seats = self._next_seats

    @property
    def player(self) -> str:
        """Your seat, such as "red"."""
        return SEATS[self._player]

    @property
    def opponent(self) -> Any:
        """The others' policy, or a tuple of them. A new one plays from the next reset."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: Any) -> None:
        many = type(opponent) in (list, tuple)
        opponent = tuple(opponent) if many else opponent  # a change to a list would be ignored
        policies = [as_policy(each) for each in (opponent if many else [opponent])]
        self._next_seats = self._seat_others(policies, self._next)
        self._opponent = opponent
        self._update_spec(opponent=opponent)

    @property
    def spec(self) -> EnvSpec | None:
        """How to make this environment again. Its `max_episode_steps` is the episode's length."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        steps = self._length(self._next.rules)
        self._spec = spec and dataclasses.replace(spec, max_episode_steps=steps)

    def _seat_others(self, policies: list[Policy], tracked: TrackedBatch) -> list[Seat]:
        """Put the policies in the other seats, in order. The last fills the remaining ones."""
        rules = tracked.rules
        others = [seat for seat in range(rules.players) if seat != self._player]
        if not 1 <= len(policies) <= len(others):
            raise ValueError(
                f"{describe(rules)} has {len(others)} seat(s) beside yours, but opponent= gives "
                f"{len(policies)} policies"
            )
        policies = list(map(in_seat, policies + policies[-1:] * len(others), others))
        check_seats(policies, rules)
        return [Seat(policy, tracked, seat) for policy, seat in zip(policies, others, strict=True)]

    def _length(self, rules: Rules) -> int:
        return rules.max_steps

    def _update_spec(self, **options: Any) -> None:
        if self._spec is not None:
            kept = {key: value for key, value in self._spec.kwargs.items() if key not in FIELD_OF}
            kwargs = {**kept, "rules": self._next.rules.to_dict(), **options}
            self.spec = dataclasses.replace(self._spec, kwargs=kwargs)

    def _prepare(self, tracked: TrackedBatch) -> None:
        # The seats come first, because they raise if an opponent cannot play the new rules.
        self._next_seats = self._seat_others([seat.policy for seat in self._next_seats], tracked)
        super()._prepare(tracked)
        self._update_spec()

    def _switch(self) -> None:
        super()._switch()
        self._seats = self._next_seats
