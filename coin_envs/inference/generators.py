"""One small class for each kind of tensor, each filling it for a whole batch at once."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from coin_envs.inference.agents import AgentBatch, require_live
from coin_envs.inference.specs import TensorSpec, batch_layout, fits, row_shape

UserGenerator = Callable[[TensorSpec, AgentBatch], ArrayLike]
TORCH_STATES = ("h0", "c0", "h_0", "c_0")  # what torch's manual calls a recurrent layer's state
_IMAGE_NDIM = 4  # batch, height, width, channels


@dataclass
class Request:
    """What the generators share while they serve one batch."""

    agents: AgentBatch
    rows: np.ndarray  # (B,) each agent's row of `memory` and of `actions`
    memory: np.ndarray
    actions: np.ndarray
    allowed: np.ndarray | None = None
    noise: np.random.Generator | None = None  # without it, `epsilon` is zero
    channels_last: bool | None = None
    buffers: dict[str, np.ndarray] = field(default_factory=dict)  # may hold an earlier batch
    sensors_read: set[int] = field(default_factory=set)

    def empty(self, spec: TensorSpec, shape: tuple[int, ...]) -> np.ndarray:
        size, buffer = math.prod(shape), self.buffers.get(spec.name)
        if buffer is None or len(buffer) < size:
            buffer = self.buffers[spec.name] = np.empty(size, spec.dtype)
        return buffer[:size].reshape(shape)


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

    @abstractmethod
    def values(self, request: Request) -> np.ndarray | int:
        """Return a row for each agent, or one number for every element."""

    def generate(self, request: Request) -> np.ndarray:
        out = request.empty(self.spec, (len(request.agents), *self.row))
        values = self.values(request)
        out[...] = values if isinstance(values, int) else values.reshape(out.shape)
        return out


class ActionMaskGenerator(FilledGenerator):
    """1 where an action is allowed."""

    def values(self, request: Request) -> np.ndarray | int:
        return 1 if request.allowed is None else request.allowed


class PreviousActionGenerator(FilledGenerator):
    """The last discrete action."""

    def values(self, request: Request) -> np.ndarray:
        return request.actions.take(request.rows, axis=0)


class RandomNormalGenerator(FilledGenerator):
    """Standard normal draws."""

    def values(self, request: Request) -> np.ndarray | int:
        shape = (len(request.agents), *self.row)
        return request.noise.standard_normal(shape, dtype=np.float32) if request.noise else 0


class BatchSizeGenerator(Generator):
    """The number of agents."""

    def generate(self, request: Request) -> np.ndarray:
        return np.full((1,) * len(self.spec.shape or ()), len(request.agents), self.spec.dtype)


class SequenceLengthGenerator(Generator):
    """1: a decision is one step."""

    def generate(self, request: Request) -> np.ndarray:
        return np.ones((1,) * len(self.spec.shape or ()), self.spec.dtype)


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
        count, memory = len(request.agents), request.memory
        out = request.empty(self.spec, self.shape(count))
        if self.axis == 0 and self.size == memory.shape[1] and out.dtype == memory.dtype:
            # The rows are in range; the default mode would gather into a second buffer first.
            memory.take(request.rows, axis=0, out=out.reshape(count, self.size), mode="clip")
        else:
            rows = memory[request.rows, self.columns].reshape(count, *self.row)
            np.moveaxis(out, self.axis, 0)[...] = rows
        return out

    def require_output(self, names: Iterable[str]) -> None:
        """Raise unless `names` holds the output that pairs with this input."""
        if self.output not in names:
            raise ValueError(
                f"the input {self.spec.name!r} is recurrent by its name, but there is no output "
                f"{self.output!r} (or say what makes it: generators={{{self.spec.name!r}: ...}})"
            )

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


class SensorGenerator(Generator):
    """Copies sensors into an input, with zeros for done agents."""

    @abstractmethod
    def select(self, request: Request) -> dict[int, np.ndarray]:
        """The sensors that go side by side into the input, by index, in the input's layout."""

    def generate(self, request: Request) -> np.ndarray:
        agents, declared = request.agents, self.spec.shape
        if not len(agents) and declared:
            # An empty list of observations has no shape to check.
            return np.zeros((0, *(length or 0 for length in declared[1:])), self.spec.dtype)
        parts = self.select(request)
        request.sensors_read.update(parts)
        out = request.empty(self.spec, self._shape(agents.sensors, parts))
        start = 0
        for index, part in parts.items():
            target = out
            if len(parts) > 1:
                target = out[:, start : start + part.shape[1]]
                start += part.shape[1]
            with np.errstate(over="ignore", invalid="ignore"):
                target[...] = part
            # Looking after the cast also finds a finite value that the input's dtype cannot hold.
            if target.dtype.kind == "f":
                good, problem = np.isfinite(target), "NaN or infinity"
            else:
                good, problem = target == part, "a value that changes"
            where = f"as the {target.dtype} input {self.spec.name!r}"
            require_live(agents, good, f"sensor {index} holds {problem} {where}")
        out[agents.done] = 0
        return out

    def _shape(
        self, sensors: tuple[np.ndarray, ...], parts: dict[int, np.ndarray]
    ) -> tuple[int, ...]:
        declared = self.spec.shape
        given = f"the sensors have shapes {[sensor.shape[1:] for sensor in sensors]}"
        if not parts:
            raise ValueError(f"no sensor for the input {self.spec.name!r}: {given}")
        shapes = [part.shape for part in parts.values()]
        shape = shapes[0] if len(parts) == 1 else (shapes[0][0], sum(s[1] for s in shapes))
        if declared is not None and not fits(shape[1:], declared[1:]):
            hint = ""
            if declared in [sensor.shape[1:] for sensor in sensors]:
                hint = "; a declared shape starts with the batch axis, None"
            elif len(shape) == _IMAGE_NDIM:
                hint = "; give images as (height, width, channels), and check channels_last"
            raise ValueError(
                f"the input {self.spec.name!r} of shape {declared} takes {declared[1:]} from "
                f"each agent, but would get {shape[1:]}: {given}{hint}"
            )
        return shape


class VectorObservationGenerator(SensorGenerator):
    """The one-dimensional sensors, in order. One number for each agent counts as length 1."""

    def select(self, request: Request) -> dict[int, np.ndarray]:
        sensors = enumerate(request.agents.sensors)
        return {i: s if s.ndim == 2 else s[:, None] for i, s in sensors if s.ndim <= 2}


class ObservationGenerator(SensorGenerator):
    """Sensor `index`, of any rank."""

    images_only = False

    def __init__(self, spec: TensorSpec, index: int) -> None:
        super().__init__(spec)
        self.index = index

    def select(self, request: Request) -> dict[int, np.ndarray]:
        sensors, declared = request.agents.sensors, self.spec.shape
        found = [i for i, s in enumerate(sensors) if s.ndim == _IMAGE_NDIM or not self.images_only]
        if self.index >= len(found):
            return {}
        sensor = sensors[chosen := found[self.index]]
        if sensor.ndim == _IMAGE_NDIM and not request.channels_last:
            fits_as_is = declared is None or fits(sensor.shape[1:], declared[1:])
            if request.channels_last is None and fits_as_is:
                raise ValueError(
                    f"say how {self.spec.name!r} takes images: channels_last=True for (height, "
                    "width, channels), or channels_last=False for channels first"
                )
            sensor = sensor.transpose(0, 3, 1, 2)
        return {chosen: sensor}


class VisualObservationGenerator(ObservationGenerator):
    """Image `index`, counting only the sensors of rank 3."""

    images_only = True


BY_NAME: dict[str, type[Generator]] = {
    "vector_observation": VectorObservationGenerator,
    "action_masks": ActionMaskGenerator,
    "prev_action": PreviousActionGenerator,
    "epsilon": RandomNormalGenerator,
    "batch_size": BatchSizeGenerator,
    "sequence_length": SequenceLengthGenerator,
}
BY_PREFIX = {"obs": ObservationGenerator, "visual_observation": VisualObservationGenerator}
