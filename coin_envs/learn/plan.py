"""`Plan`: all that decides a run's result, checked before anything is trained or written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from coin_envs._support.checks import check_int, check_name
from coin_envs.core.presets import SETTINGS as SETTINGS_OF_RULES
from coin_envs.core.presets import RulesLike
from coin_envs.core.rules import SEATS, Rules, check_two_player_grid, seat_names
from coin_envs.core.streams import check_seed
from coin_envs.learn.defaults import default_settings, default_steps
from coin_envs.learn.settings import (
    ALGORITHMS,
    FAR_SIGHTED,
    ExactSettings,
    make_settings,
    setting_names,
)
from coin_envs.policies.loading import as_policy, settle_rules
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.translation import check_game, in_seat

Row = dict[str, float]  # of a history
Weights = dict[str, np.ndarray]  # of one network or table

_SHARED = ("num_envs", "horizon", "restart_every", "updates")  # two learners play the same games


@dataclass(frozen=True)
class Method:
    """An algorithm with its settings. `update` is a user's own function, if there is one."""

    name: str
    settings: Any
    update: Callable[..., Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The arguments of `train`. `methods` holds one, or red's and blue's."""

    rules: Rules
    methods: tuple[Method, ...]
    opponent: Policy | None
    steps: int | None
    reward: Callable[[Any], Any] | None = None
    checkpoints: int = 0
    seed: int = 0
    device: str = "cpu"
    threads: int = 1

    @property
    def exact(self) -> bool:
        """Whether the learners train tables on exact expectations."""
        return isinstance(self.methods[0].settings, ExactSettings)

    @property
    def self_play(self) -> bool:
        """Whether one method trains all seats."""
        return len(self.methods) == 1 and self.opponent is None

    @property
    def learners(self) -> tuple[str, ...]:
        """The players that learn."""
        return seat_names(self.rules) if self.opponent is None else SEATS[:1]

    @property
    def largest_payoff(self) -> float:
        """What rewards are divided by, so that the same settings suit any scale."""
        return float(np.abs(self.rules.payoffs).max()) or 1.0

    def policy_name(self, seat: int) -> str:
        """Return what to call the policy that is learned for a seat."""
        return f"{self.methods[min(seat, len(self.methods) - 1)].name}_{SEATS[seat]}"


class Trainer(Protocol):
    """A run under way, of sampled or of exact learners.

    Attributes:
        updates: The number of updates in the whole run.
        done: The number so far.
    """

    updates: int
    done: int

    def update(self) -> list[Row]:
        """Make the next update, and return the new rows of the history."""

    def count(self, updates: int) -> int:
        """Return the run's length after that many updates, in the history's steps or updates."""

    def weights(self) -> list[Weights]:
        """Return a copy of what each learning seat would be given if the run ended now."""

    def policies(self, weights: list[Weights]) -> list[Policy]:
        """Make a policy for each learning seat from what `weights` returned."""

    def state(self) -> Any:
        """Return all that the rest of the run depends on, or `None` in the middle of an episode.

        It is a nest of dicts, lists, JSON values and arrays, which later updates do not change.
        """

    def restore(self, state: Any) -> None:
        """Go back to a `state`."""


def make_plan(
    rules: RulesLike | None,
    settings: Mapping[str, Any] = {},
    /,
    *,
    algorithm: Any = "ppo",
    blue_settings: Mapping[str, Any] | None = None,
    opponent: Any = None,
    steps: int | None = None,
    reward: Any = None,
    checkpoints: int | None = None,
    seed: int = 0,
    device: Any = "cpu",
    threads: int = 1,
    **keywords: Any,
) -> Plan:
    """Check the arguments of `train`. Other `keywords` are fields of the rules, or `settings`."""
    fields = {name: value for name, value in keywords.items() if name in SETTINGS_OF_RULES}
    given = [
        {**settings, **{name: value for name, value in keywords.items() if name not in fields}}
    ]
    blue = None if opponent is None else in_seat(as_policy(opponent), 1)
    rules = settle_rules([] if blue is None else [blue], rules, fields)
    if blue is not None:
        check_game(blue, rules)
    if isinstance(algorithm, tuple | list):
        if len(algorithm) != 2:
            raise ValueError(f"a pair of algorithms is red's and blue's; got {len(algorithm)}")
        if blue is not None:
            raise ValueError("blue is either an opponent or the second of two algorithms, not both")
        given.append(dict(blue_settings or {}))
    elif blue_settings:
        raise ValueError("blue's own settings need a pair of algorithms, such as ('ppo', 'ppo')")
    methods = _methods(algorithm if len(given) > 1 else [algorithm], given, blue, rules)

    if isinstance(methods[0].settings, ExactSettings):
        why = "it solves the game exactly, and this one has too many boards; use adalign or ppo"
        check_two_player_grid(rules, methods[0].name, why)
        _refuse_sampling_options(methods[0].name, steps, reward, device)
    else:
        default = max(default_steps(method.settings, rules) for method in methods)
        steps = check_int("steps", default if steps is None else steps, 1)
    if not (reward is None or callable(reward)):
        raise TypeError(f"reward must be a function, such as prosocial(0.5); got {reward!r}")
    return Plan(
        rules=rules,
        methods=methods,
        opponent=blue,
        steps=steps,
        reward=reward,
        checkpoints=check_int("checkpoints", 0 if checkpoints is None else checkpoints, 0),
        seed=check_seed(seed),
        device=str(device).lower(),
        threads=check_int("threads", threads, 1, 1024),
    )


def _methods(
    algorithms: Any, given: list[dict[str, Any]], opponent: Policy | None, rules: Rules
) -> tuple[Method, ...]:
    """Each algorithm with the given settings, and the defaults that suit the game."""
    # A user's own update has the settings of adalign.
    kinds = [
        "adalign" if callable(a) else check_name("algorithm", a, ALGORITHMS) for a in algorithms
    ]
    if len({issubclass(ALGORITHMS[kind], ExactSettings) for kind in kinds}) > 1:
        raise ValueError("a pair of algorithms must be both sampled or both exact")
    fitted = [default_settings(ALGORITHMS[kind], rules) for kind in kinds]
    plain = [make_settings(k, f | g) for k, f, g in zip(kinds, fitted, given, strict=True)]
    shared = {name: value for name, value in vars(plain[0]).items() if name in _SHARED}
    for name in shared:
        if len(values := {each[name] for each in given if name in each}) > 1:
            raise ValueError(f"two learners share {name}, and were given {sorted(values)}")
        shared[name] = values.pop() if values else shared[name]

    methods = []
    for seat, (algorithm, kind) in enumerate(zip(algorithms, kinds, strict=True)):
        defaults, partner = fitted[seat] | shared, plain[1 - seat] if len(plain) > 1 else None
        if "past_share" in setting_names(kind) and not (partner is None and opponent is None):
            if given[seat].get("past_share"):
                raise ValueError("past_share is a setting of self-play, and this is no self-play")
            defaults["past_share"] = 0
        if kind == "ppo" and _may_retaliate(partner, opponent):
            defaults |= FAR_SIGHTED
        settings = make_settings(kind, defaults | given[seat])
        if callable(algorithm):  # a `functools.partial` has no name of its own
            methods.append(
                Method(name_of(getattr(algorithm, "func", algorithm)), settings, algorithm)
            )
        else:
            methods.append(Method(kind, settings))
    return tuple(methods)


def _may_retaliate(partner: Any, opponent: Policy | None) -> bool:
    """Whether the other learner, or the opponent, may have memory. What does not say so may."""
    if opponent is None:
        return partner is not None and partner.network != "mlp"
    if getattr(opponent, "gives_actions", False):  # it has no `memory_states`, memory or not
        return opponent.initial_memory(1) is not None
    return getattr(opponent, "memory_states", None) != 1


def _refuse_sampling_options(algorithm: str, steps: Any, reward: Any, device: Any) -> None:
    if steps is not None:
        raise ValueError(f"{algorithm} samples no steps; its length is the setting updates")
    if reward is not None:
        raise ValueError(f"{algorithm} samples no rewards to shape; change the rules' payoffs")
    if str(device).lower() != "cpu":
        raise ValueError(f"{algorithm} runs on the CPU, not on {device!r}")
