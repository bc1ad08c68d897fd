"""The settings of the sampled learners, checked. This file needs no torch."""

import dataclasses
from typing import ClassVar

from coin_envs._support.checks import check_int, check_name, check_number

GROUPS = 8  # self-play cuts its games into this many equal groups
NETWORKS = ("mlp", "gru")
# PPO's defaults against an opponent with memory, whose answer to a theft comes many steps later.
FAR_SIGHTED = {"discount": 0.96, "gae_lambda": 0.9}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """PPO's settings. docs/learning.md explains each."""

    default_steps: ClassVar[int] = 2_000_000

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


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShapingSettings:
    """The settings of `adalign`, `loqa` and a user's own update. docs/learning.md explains each."""

    default_steps: ClassVar[int] = 5_000_000

    hidden: int = 64
    state_size: int = 16
    num_envs: int = 128
    horizon: int = 64
    snapshot_every: int = 10
    lr: float = 1e-2
    discount: float = 0.9
    gae_lambda: float = 0.3
    entropy: float = 0.025
    beta: float = 2.0
    trace_decay: float = 1.0
    average_over: float = 0.5

    def __post_init__(self) -> None:
        counts = ("horizon", "snapshot_every")
        shares = ("lr", "discount", "gae_lambda", "trace_decay", "average_over")
        vars(self).update(
            {name: check_int(name, getattr(self, name), 1) for name in counts},
            **{name: check_number(name, getattr(self, name), 1) for name in shares},
            hidden=check_int("hidden", self.hidden, 1, 4096),
            state_size=check_int("state_size", self.state_size, 1, 4096),
            num_envs=check_int("num_envs", self.num_envs, GROUPS),
            entropy=check_number("entropy", self.entropy),
            beta=check_number("beta", self.beta),
        )
        if self.num_envs % GROUPS:
            raise ValueError(f"num_envs must be a multiple of {GROUPS}, got {self.num_envs}")

    def entropy_at(self, progress: float) -> float:
        """The weight of the entropy bonus, which falls linearly to a fifth over the run."""
        return self.entropy * (1 - 0.8 * progress)
