"""The learner's settings, checked."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from coin_envs._support.checks import check_int, check_name, check_number, unknown_name
from coin_envs.core.presets import SETTINGS as SETTINGS_OF_RULES

NETWORKS = ("mlp", "gru")
_USUAL_NAMES = {"learning_rate": "lr", "gamma": "discount", "lambda": "gae_lambda"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What `train` takes as keywords; its docstring says what each means."""

    network: str = "mlp"
    hidden: int = 64
    num_envs: int = 512
    horizon: int = 32
    epochs: int = 1
    minibatch: int = 1024
    lr: float = 1e-2
    discount: float = 0.8
    gae_lambda: float = 0.5
    entropy: float = 0.03
    clip: float = 0.2

    def __post_init__(self) -> None:
        counts = ("num_envs", "horizon", "epochs", "minibatch")
        vars(self).update(
            {name: check_int(name, getattr(self, name), 1) for name in counts},
            network=check_name("network", self.network, NETWORKS),
            hidden=check_int("hidden", self.hidden, 1, 4096),
            lr=check_number("lr", self.lr, 1),
            discount=check_number("discount", self.discount, 1),
            gae_lambda=check_number("gae_lambda", self.gae_lambda, 1),
            entropy=check_number("entropy", self.entropy),
            clip=check_number("clip", self.clip),
        )


NAMES = tuple(field.name for field in dataclasses.fields(Settings))


def make_settings(given: Mapping[str, Any]) -> Settings:
    """The defaults, with those changes."""
    for name in given:
        if name in SETTINGS_OF_RULES:
            raise ValueError(
                f"{name} is part of the rules: use rules=make_rules({name}=...), or --set"
            )
        if name in _USUAL_NAMES:
            raise ValueError(f"unknown setting {name!r}; did you mean {_USUAL_NAMES[name]!r}?")
        if name not in NAMES:
            raise unknown_name("setting", name, NAMES)
    return Settings(**given)
