"""Functions and torch modules of the observation, as policies."""

from abc import abstractmethod
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.core.rules import Rules
from coin_envs.inference.torch_module import call_module
from coin_envs.policies.protocol import PlayerView, are_probabilities, check_shape, name_of
from coin_envs.policies.translation import BuiltPolicy

OUTPUTS = ("probs", "logits", "actions")


class ObservationPolicy(BuiltPolicy):
    """A policy that sees only the observation. `output` is one of `OUTPUTS`, or not yet known."""

    memory_size = 0

    def __init__(self, source: Any, output: str | None) -> None:
        self.source, self.name, self.output = source, name_of(source), output

    @abstractmethod
    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        """The raw output for a batch of observations, and the new memory."""

    @abstractmethod
    def guess_output(self, raw: np.ndarray) -> str:
        """What `raw` is, where the user did not say."""

    @property
    def gives_actions(self) -> bool:  # type: ignore[override]
        return self.output == "actions"

    @property
    def memory_states(self) -> int | None:  # type: ignore[override]
        return None if self.memory_size or self.gives_actions else 1

    def needs_seat(self, game: Rules) -> bool:
        return self.player is None and (self.rules or game).obs_view == "shared"

    def initial_memory(self, n: int) -> Any:
        return np.zeros((n, self.memory_size), np.float32) if self.memory_size else None

    def act_at_home(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        count, actions = len(view.obs), view.rules.num_actions
        raw, memory = self.forward(view.obs, memory)
        raw = np.asarray(raw)
        self.output = self.output or self.guess_output(raw)
        if self.gives_actions:
            return np.eye(actions)[self._check_actions(raw, count, actions)], memory
        rows = check_shape(self, raw, count, actions)
        return _softmax(rows) if self.output == "logits" else rows, memory

    def _check_actions(self, raw: np.ndarray, count: int, actions: int) -> np.ndarray:
        if raw.dtype.kind not in "iu" or raw.shape not in ((count,), (count, 1)):
            raise ValueError(
                f"policy {self.name!r} gave {raw.dtype} {raw.shape}; actions must be integers "
                f"{(count,)} (for rows of probabilities, use output='probs')"
            )
        if (wrong := raw[(raw < 0) | (raw >= actions)]).size:
            raise ValueError(
                f"policy {self.name!r} gave action {wrong[0]}; expected 0 to {actions - 1}"
            )
        return raw.reshape(count)


class FunctionPolicy(ObservationPolicy):
    """A function of observations (n, *obs_shape)."""

    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        raw = self.source(obs)
        if isinstance(raw, tuple):
            raise TypeError(f"policy {self.name!r} returned a tuple; it must return one array")
        return raw, None

    def guess_output(self, raw: np.ndarray) -> str:
        return "actions" if raw.dtype.kind in "iu" else "probs"


class ModulePolicy(ObservationPolicy):
    """A torch module. A recurrent one has `memory_size` and `forward(obs, memory)`."""

    def __init__(self, source: Any, output: str | None) -> None:
        super().__init__(source, output)
        self.memory_size = check_int("memory_size", getattr(source, "memory_size", None) or 0, 0)

    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        inputs = (obs, memory) if self.memory_size else (obs,)
        try:
            raw = call_module(self.source, *(np.array(each, np.float32) for each in inputs))
        except RuntimeError as error:
            raise ValueError(
                f"policy {self.name!r} failed on observations of shape {obs.shape}; if it was made "
                f"for another version, say which with as_policy(..., rules=): {error}"
            ) from error
        if not self.memory_size:
            if isinstance(raw, tuple | dict):
                raise TypeError(f"module {self.name!r} must return one tensor, or set memory_size")
            return raw, None
        if not (isinstance(raw, tuple) and len(raw) == 2 and np.shape(raw[1]) == memory.shape):
            raise ValueError(f"module {self.name!r} must return (logits, memory {memory.shape})")
        return raw[0], raw[1].copy()

    def guess_output(self, raw: np.ndarray) -> str:
        if raw.ndim == 2 and are_probabilities(raw).all():
            raise ValueError(
                f"module {self.name!r} gives rows that sum to 1, but a module is taken to give "
                "logits; say what they are with as_policy(..., output='probs') or output='logits'"
            )
        return "actions" if raw.dtype.kind in "iu" and raw.ndim == 1 else "logits"


def _softmax(logits: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # NaN is refused later, with the policy's name
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
