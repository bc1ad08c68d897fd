"""Each algorithm's settings, checked. The manual's page on learning explains them."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

from coin_envs._support.checks import check_int, check_name, check_number, unknown_name
from coin_envs.core.picks import PICK_CODES
from coin_envs.core.presets import SETTINGS as SETTINGS_OF_RULES
from coin_envs.solver.memories import MEMORIES, check_update

# The built-in networks, and the settings that give their sizes.
NETWORKS = {"mlp": ("hidden",), "gru": ("hidden",), "events": ("hidden", "state_size")}
# PPO's defaults against an opponent with memory, whose answer to a theft comes many steps later.
FAR_SIGHTED = {"discount": 0.96, "gae_lambda": 0.9}
# A memory that turns from 0 to 1 at the partner's first theft, which is a pick code's highest bit.
_EVER_ROBBED = (tuple(code >> 3 for code in range(PICK_CODES)), (1,) * PICK_CODES)
_USUAL_NAMES = {"learning_rate": "lr", "gamma": "discount", "lambda": "gae_lambda"}


def _check_network(name: str, network: Any) -> Any:
    if hasattr(network, "forward") and not isinstance(network, type):
        raise TypeError(
            f"network must make a module from (rules, outputs), and got a module that is already "
            f"made; give its class, as in network={type(network).__name__}"
        )
    return network if callable(network) else check_name(name, network, NETWORKS)


def _check_memory(name: str, memory: Any) -> Any:
    named = isinstance(memory, str)
    return check_name(name, memory, MEMORIES) if named else check_update(memory).tolist()


_COUNTS = ("num_envs", "horizon", "epochs", "minibatch", "restart_every", "snapshot_every")
_SHARES = ("discount", "gae_lambda", "trace_decay", "average_over", "past_share", "finish")
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "network": _check_network,
    "optimizer": lambda name, value: check_name(name, value, ("adam", "soap")),
    "memory": _check_memory,
    **dict.fromkeys(("hidden", "state_size"), partial(check_int, low=1, high=4096)),
    **dict.fromkeys((*_COUNTS, "updates", "opponent_updates"), partial(check_int, low=1)),
    **dict.fromkeys((*_SHARES, "exploring_starts"), partial(check_number, high=1)),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Checks each setting by its name. One without a check is a number from 0 to `largest`."""

    largest: ClassVar[dict[str, float]]

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            number = partial(check_number, high=self.largest.get(name, float("inf")))
            vars(self)[name] = _CHECKS.get(name, number)(name, value)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SampledSettings(Settings):
    """What the sampled learners share, with PPO's defaults. See also `defaults.py`."""

    largest: ClassVar[dict[str, float]] = {"lr": 1}

    network: Any = "mlp"
    hidden: int = 64
    state_size: int = 16
    num_envs: int = 512
    horizon: int = 32
    restart_every: int = 200
    optimizer: str = "adam"
    lr: float = 1e-2
    discount: float = 0.8
    gae_lambda: float = 0.5
    entropy: float = 0.03

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = () if callable(self.network) else NETWORKS[self.network]
        for name in ("hidden", "state_size"):
            if name not in sizes and getattr(self, name) != getattr(SampledSettings, name):
                network = getattr(self.network, "__name__", self.network)
                raise ValueError(f"{name} would have no effect on the network {network!r}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PpoSettings(SampledSettings):
    """The settings of `ppo`."""

    epochs: int = 1
    minibatch: int = 1024
    clip: float = 0.2


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShapingSettings(SampledSettings):
    """The settings of `adalign`, `loqa` and a user's own update."""

    network: Any = "events"
    num_envs: int = 256
    horizon: int = 20
    optimizer: str = "soap"
    lr: float = 0.02
    discount: float = 0.9
    gae_lambda: float = 0.3
    entropy: float = 0.025
    beta: float = 1.5
    goodwill: float = 0.5
    trace_decay: float = 1.0
    past_share: float = 0.5
    snapshot_every: int = 10
    average_over: float = 0.3

    def goodwill_at(self, progress: float) -> float:
        """The goodwill, which rises from 0 over the first half of the run.

        So the early selves steal, and the learner finds out how to answer a thief.
        """
        return self.goodwill * min(1, 2 * progress)

    def entropy_at(self, progress: float) -> float:
        """The weight of the entropy bonus, which falls linearly to a fifth over the run."""
        return self.entropy * (1 - 0.8 * progress)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExactSettings(Settings):
    """The settings of `exact_naive`, which all exact learners share."""

    largest: ClassVar[dict[str, float]] = {
        "lr": 1e3,
        "entropy": 1e3,
        "beta": 1e3,
        "opponent_lr": 1e6,
    }

    memory: Any = "debt"
    updates: int = 100
    lr: float = 1.0
    entropy: float = 0.002
    discount: float = 0.96
    exploring_starts: float = 0.0
    finish: float = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdAlignSettings(ExactSettings):
    """The settings of `exact_adalign`."""

    exploring_starts: float = 0.3
    finish: float = 0.4
    beta: float = 2.0
    trace_decay: float = 1.0
    past_share: float = 0.5


@dataclasses.dataclass(frozen=True, kw_only=True)
class LolaSettings(ExactSettings):
    """The settings of `exact_lola`."""

    opponent_lr: float = 30.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShaperSettings(ExactSettings):
    """The settings of `exact_shaper`."""

    memory: Any = _EVER_ROBBED
    updates: int = 60
    lr: float = 0.2
    entropy: float = 0.0
    opponent_updates: int = 16
    opponent_lr: float = 1.0


ALGORITHMS: dict[str, type[Settings]] = {
    "ppo": PpoSettings,
    "adalign": ShapingSettings,
    "loqa": ShapingSettings,
    "exact_adalign": AdAlignSettings,
    "exact_naive": ExactSettings,
    "exact_lola": LolaSettings,
    "exact_shaper": ShaperSettings,
}


def setting_names(algorithm: str) -> list[str]:
    """Return the names of an algorithm's settings."""
    return [field.name for field in dataclasses.fields(ALGORITHMS[algorithm])]


def make_settings(algorithm: str, given: Mapping[str, Any]) -> Any:
    """Return the algorithm's defaults with those changes, and refuse what it does not have."""
    names = setting_names(algorithm)
    for name in (name for name in given if name not in names):
        if name in SETTINGS_OF_RULES:
            raise ValueError(f"{name} is part of the rules, not of a learner's settings (--set)")
        if _USUAL_NAMES.get(name) in names:
            raise ValueError(f"unknown setting {name!r}; did you mean {_USUAL_NAMES[name]!r}?")
        if owners := [other for other in ALGORITHMS if name in setting_names(other)]:
            raise ValueError(
                f"{name} is a setting of {', '.join(owners)}; {algorithm} has {', '.join(names)}"
            )
        raise unknown_name("setting", name, [*names, *SETTINGS_OF_RULES])
    return ALGORITHMS[algorithm](**given)
