"""Functions and torch modules of the observation, as policies."""

import os
import pickle
import sys
from abc import abstractmethod
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.core.rules import Rules
from coin_envs.inference.torch_module import call_module, to_numpy
from coin_envs.policies.play.memory import map_arrays, repeat
from coin_envs.policies.play.rehearsal import hides_state
from coin_envs.policies.protocol import PlayerView, are_probabilities, check_shape, name_of
from coin_envs.policies.translation import BuiltPolicy

OUTPUTS = ("probs", "logits", "actions")


class ObservationPolicy(BuiltPolicy):
    """A policy that sees only the observation.

    Attributes:
        output: What its source returns: one of `OUTPUTS`, or `None` until the first call shows it.
        memory_size: The length of one game's memory, a float32 vector. It is 0 if there is none.
    """

    memory_size = 0
    _state_is_checked = False

    def __init__(self, source: Any, output: str | None) -> None:
        self.source, self.name, self.output = source, name_of(source), output

    @abstractmethod
    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        """Return the source's output for a batch of observations, and the new memory."""

    @abstractmethod
    def guess_output(self, raw: np.ndarray) -> str:
        """Return which of `OUTPUTS` the output `raw` is, when the user did not say."""

    @property
    def gives_actions(self) -> bool:  # type: ignore[override]
        return self.output == "actions"

    @property
    def memory_states(self) -> int | None:  # type: ignore[override]
        return None if self.memory_size or self.gives_actions else 1

    def needs_seat(self, rules: Rules) -> bool:
        return self.player is None and (self.rules or rules).obs_view == "shared"

    def check_state(self, rules: Rules) -> None:
        if not self._state_is_checked and hides_state(self, rules, self.source):
            raise ValueError(
                f"policy {self.name!r} keeps state of its own between calls, which would leak "
                "between seats and episodes; pass that state in and out as its memory: give a "
                "module memory_size and forward(obs, memory), or a function as_policy(memory=)"
            )
        self._state_is_checked = True

    def initial_memory(self, n: int) -> Any:
        return np.zeros((n, self.memory_size), np.float32) if self.memory_size else None

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        count, actions = len(view.obs), view.rules.num_actions
        raw, memory = self.forward(view.obs, memory)
        torch = sys.modules.get("torch")  # a function, too, may return a tensor
        raw = to_numpy(torch, raw) if torch and torch.is_tensor(raw) else np.asarray(raw)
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
    """A function `f(obs)` of observations (n, *obs_shape)."""

    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        raw = self.source(obs)
        if isinstance(raw, tuple):
            raise TypeError(
                f"policy {self.name!r} returned a tuple; it must return one array, or be given "
                "its memory with as_policy(..., memory=)"
            )
        return raw, None

    def guess_output(self, raw: np.ndarray) -> str:
        return "actions" if raw.dtype.kind in "iu" else "probs"

    def with_memory(self, initial: Any) -> "RecurrentFunctionPolicy":
        """Return the policy of the same function, when it also takes and returns a memory."""
        recurrent = RecurrentFunctionPolicy(self.source, self.output, initial)
        return recurrent.declared(self.rules, self.player)


class RecurrentFunctionPolicy(FunctionPolicy):
    """A function `f(obs, memory) -> (output, memory)`. `initial` is one game's first memory."""

    memory_states = None

    def __init__(self, source: Any, output: str | None, initial: Any) -> None:
        super().__init__(source, output)
        self._initial = map_arrays(_own_copy, initial)

    def initial_memory(self, n: int) -> Any:
        return repeat(self._initial, n)

    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        answer = self.source(obs, memory)
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise TypeError(
                f"policy {self.name!r} has a memory, so it must return (output, memory)"
            )

        def check(one: Any, new: Any) -> None:
            expected, got = (len(obs), *one.shape), getattr(new, "shape", type(new).__name__)
            if got != expected:
                raise ValueError(f"expected an array {expected} for {len(obs)} games, got {got}")

        try:
            map_arrays(check, self._initial, answer[1])
        except ValueError as error:
            raise ValueError(
                f"policy {self.name!r} must return (output, memory), with a memory like the one "
                f"that it was given: {error}"
            ) from None
        return answer[0], answer[1]


class ModulePolicy(ObservationPolicy):
    """A torch module. A recurrent one has `memory_size` and `forward(obs, memory)`."""

    def __init__(self, source: Any, output: str | None) -> None:
        super().__init__(source, output)
        nn = sys.modules["torch"].nn
        wrapped = isinstance(source, nn.DataParallel | nn.parallel.DistributedDataParallel)
        size = getattr(source.module if wrapped else source, "memory_size", None)
        self.memory_size = check_int("memory_size", size or 0, 0)

    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        inputs = (obs, memory) if self.memory_size else (obs,)
        try:
            # Copies, because a module may write to its inputs.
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
        return raw[0], raw[1].copy()  # the module may reuse that tensor in the other seat

    def guess_output(self, raw: np.ndarray) -> str:
        if raw.dtype.kind in "iu" and raw.shape[1:] in ((), (1,)):
            return "actions"
        if raw.ndim == 2 and are_probabilities(raw).all():
            raise ValueError(
                f"module {self.name!r} gives rows that sum to 1, but a module is taken to give "
                "logits; say what they are with as_policy(..., output='probs') or output='logits'"
            )
        return "logits"


def _use_one_torch_thread() -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


# A forked child has none of its parent's threads, and torch would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_use_one_torch_thread)
# Send a module to a process pool as plain bytes. Otherwise torch moves the caller's weights into
# shared memory, and keeps a file open for each of them.
ForkingPickler.register(ModulePolicy, lambda policy: (pickle.loads, (pickle.dumps(policy),)))


def _own_copy(part: Any) -> Any:
    """Check one array of an initial memory, and copy it so that later changes do not reach it."""
    if hasattr(part, "__array_namespace__") and not np.isscalar(part):
        return part.copy()
    if isinstance(part, int | float | np.generic):
        return np.array(part)
    raise TypeError(
        "memory= takes NumPy or JAX arrays and numbers, in any nest of tuples, lists and dicts; "
        f"got {type(part).__name__}"
    )


def _softmax(logits: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # NaN is refused later, with the policy's name
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
