"""The settings of the exact learners. `docs/exact.md` says what each means."""

from dataclasses import dataclass
from typing import Any

from coin_envs._support.checks import check_int, check_name, check_number
from coin_envs.solver.memories import MEMORIES, check_update


@dataclass(frozen=True, kw_only=True)
class NaiveSettings:
    """The settings of `exact_naive`, which all exact learners share."""

    memory: Any = "debt"
    updates: int = 100
    lr: float = 1.0
    entropy: float = 0.002
    discount: float = 0.96
    exploring_starts: float = 0.0
    finish: float = 0.0

    def __post_init__(self) -> None:
        named = isinstance(self.memory, str)
        vars(self).update(
            memory=(
                check_name("memory", self.memory, MEMORIES)
                if named
                else check_update(self.memory).tolist()
            ),
            updates=check_int("updates", self.updates, 1),
            lr=check_number("lr", self.lr, 1000),
            entropy=check_number("entropy", self.entropy, 1000),
            discount=check_number("discount", self.discount, 1),
            exploring_starts=check_number("exploring_starts", self.exploring_starts, 1),
            finish=check_number("finish", self.finish, 1),
        )


@dataclass(frozen=True, kw_only=True)
class AdAlignSettings(NaiveSettings):
    """The settings of `exact_adalign`."""

    exploring_starts: float = 0.3
    finish: float = 0.4
    beta: float = 2.0
    trace_decay: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(
            beta=check_number("beta", self.beta, 1000),
            trace_decay=check_number("trace_decay", self.trace_decay, 1),
        )


@dataclass(frozen=True, kw_only=True)
class LolaSettings(NaiveSettings):
    """The settings of `exact_lola`."""

    opponent_lr: float = 30.0

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(opponent_lr=check_number("opponent_lr", self.opponent_lr, 1e6))


ALGORITHMS = {
    "exact_adalign": AdAlignSettings,
    "exact_naive": NaiveSettings,
    "exact_lola": LolaSettings,
}
