"""One small class for each kind of tensor, each filling it for a whole batch at once."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from coin_envs.inference.agents import AgentBatch, require_live
from coin_envs.inference.specs import TensorSpec, batch_layout, fits, row_shape
from coin_envs.inference.store import AgentStore

UserGenerator = Callable[[TensorSpec, AgentBatch], ArrayLike]
TORCH_STATES = ("h0", "c0", "h_0", "c_0")  # what torch's manual calls a recurrent layer's state


@dataclass
class Request:
    """What the generators share while they serve one batch."""

    agents: AgentBatch
    allowed: np.ndarray | None
    store: AgentStore
    empty: Callable[[TensorSpec, tuple[int, ...]], np.ndarray]  # may hold an earlier batch
    random: Callable[[], np.random.Generator]
    sensors_read: set[int]

    @cached_property
    def rows(self) -> np.ndarray:
        return self.store.find(self.agents)

    @cached_property
    def rng(self) -> np.random.Generator:
        return self.random()


class Generator(ABC):
    """Makes the tensor `spec`, writing every element of it."""

    def __init__(self, spec: TensorSpec) -> None:
        self.spec = spec

    @abstractmethod
    def generate(self, request: Request) -> np.ndarray: ...


class FilledGenerator(Generator):
    """A tensor of the declared shape, resized to the batch."""

    def __init__(self, spec: TensorSpec) -> None:
        super().__init__(spec)
        self.row = row_shape(spec)

    def empty(self, request: Request) -> np.ndarray:
        return request.empty(self.spec, (len(request.agents), *self.row))


class ActionMaskGenerator(FilledGenerator):
    """1 where an action is allowed."""

    def generate(self, request: Request) -> np.ndarray:
        out = self.empty(request)
        out[...] = 1 if request.allowed is None else request.allowed.reshape(out.shape)
        return out


class PreviousActionGenerator(FilledGenerator):
    """The last discrete action."""

    def generate(self, request: Request) -> np.ndarray:
        out = self.empty(request)
        out[...] = request.store.actions.take(request.rows, axis=0).reshape(out.shape)
        return out


class RandomNormalGenerator(FilledGenerator):
    """Standard normal draws, or their mean if `silent`."""

    silent = False

    def generate(self, request: Request) -> np.ndarray:
        out = self.empty(request)
        out[...] = 0 if self.silent else request.rng.standard_normal(out.shape, dtype=np.float32)
        return out


class BatchSizeGenerator(Generator):
    """The number of agents."""

    def generate(self, request: Request) -> np.ndarray:
        return _single(self.spec, len(request.agents))


class SequenceLengthGenerator(Generator):
    """1: a decision is one step."""

    def generate(self, request: Request) -> np.ndarray:
        return _single(self.spec, 1)


def _single(spec: TensorSpec, value: int) -> np.ndarray:
    return np.full((1,) * len(spec.shape or ()), value, spec.dtype)


class OutputGenerator(Generator):
    """Zeros, for a model to write into. `axis` is the batch's."""

    def __init__(self, spec: TensorSpec) -> None:
        super().__init__(spec)
        self.axis, self.row = batch_layout(spec)

    def shape(self, count: int) -> tuple[int, ...]:
        return (*self.row[: self.axis], count, *self.row[self.axis :])

    def generate(self, request: Request) -> np.ndarray:
        return np.zeros(self.shape(len(request.agents)), self.spec.dtype)


def paired_output(name: str) -> str | None:
    """Return `X_out` for `X_in`, `X_out_h` for `X_in_h`, `hn` for `h0`, and so on; else `None`."""
    if name in TORCH_STATES:
        return f"{name[:-1]}n"
    match = re.fullmatch(r"(.+)_in(_.+)?", name)
    return match and f"{match[1]}_out{match[2] or ''}"


class RecurrentGenerator(OutputGenerator):
    """One slice of the memory, which the model returns as `output`."""

    def __init__(self, spec: TensorSpec, output: str, start: int) -> None:
        super().__init__(spec)
        self.output = output
        self.size = math.prod(self.row)
        self.columns = slice(start, start + self.size)

    def generate(self, request: Request) -> np.ndarray:
        count, memory = len(request.agents), request.store.memory
        out = request.empty(self.spec, self.shape(count))
        if self.axis == 0 and self.size == memory.shape[1]:
            # The rows are in range; the default mode would gather into a second buffer first.
            memory.take(request.rows, axis=0, out=out.reshape(count, self.size), mode="clip")
        else:
            rows = memory[request.rows, self.columns].reshape(count, *self.row)
            np.moveaxis(out, self.axis, 0)[...] = rows
        return out

    def flatten(self, returned: ArrayLike, count: int) -> np.ndarray:
        """The model's new state as (B, size)."""
        array, shape = np.asarray(returned), self.shape(count)
        if np.squeeze(array).shape != tuple(length for length in shape if length != 1):
            raise ValueError(
                f"{self.output!r} has shape {array.shape}, but {self.spec.name!r} has {shape}"
            )
        rows = np.moveaxis(array.reshape(shape), self.axis, 0).reshape(count, self.size)
        return rows.astype(self.spec.dtype, copy=False)


class FunctionGenerator(Generator):
    """A user's own function of the spec and the agents."""

    def __init__(self, spec: TensorSpec, function: UserGenerator) -> None:
        super().__init__(spec)
        self.function = function

    def generate(self, request: Request) -> np.ndarray:
        agents, declared = request.agents, self.spec.shape
        # There is no telling which sensors the function reads.
        request.sensors_read.update(range(len(agents.sensors)))
        sensors = [_blanked(agents, index) for index in range(len(agents.sensors))]
        clean = AgentBatch(agents.ids, sensors, agents.done, request.allowed)
        out = np.array(self.function(self.spec, clean), self.spec.dtype, order="C")
        if declared is not None:
            per_agent = (len(agents), *declared[1:]) if declared[:1] in [(None,), (1,)] else None
            shared = declared[:1] != (None,) and fits(out.shape, declared)
            if not shared and not (per_agent and fits(out.shape, per_agent)):
                raise ValueError(
                    f"the generator of {self.spec.name!r} gave shape {out.shape} for "
                    f"{len(agents)} agents, but the input has shape {declared}"
                )
        return out


def _blanked(agents: AgentBatch, index: int) -> np.ndarray:
    sensor = agents.sensors[index].copy()
    sensor[agents.done] = 0
    require_live(agents, np.isfinite(sensor), f"sensor {index} holds NaN or infinity")
    return sensor
