"""Chooses a generator for each of a model's inputs, and keeps the agents' state between steps."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coin_envs._support.checks import check_int, unknown_name
from coin_envs.inference import generators as kinds
from coin_envs.inference.agents import (
    AgentBatch,
    AgentStore,
    allowed_actions,
    as_ids,
    check_batch,
    check_branches,
    require_live,
)
from coin_envs.inference.generators import Generator, Request, UserGenerator, paired_output
from coin_envs.inference.specs import SpecLike, TensorSpec, as_specs

Overrides = Mapping[str, str | UserGenerator]

_NUMBERED = re.compile(rf"({'|'.join(kinds.BY_PREFIX)})_([0-9]+)")


def is_known(name: str) -> bool:
    """Whether a built-in generator makes the input `name`."""
    return name in kinds.BY_NAME or bool(_NUMBERED.fullmatch(name) or paired_output(name))


def role_of(name: str, generators: Overrides | None) -> str:
    """The built-in name that the input `name` stands for."""
    role = (generators or {}).get(name, name)
    return role if isinstance(role, str) else name


class TensorGenerator:
    """Makes a model's named tensors for a batch of agents; it needs no model.

    Args:
        inputs: `TensorSpec`s or (name, shape, dtype) tuples. The name chooses the generator.
        outputs: The same, for the buffers that `outputs()` makes.
        seed: The seed of `epsilon`.
        branches: The sizes of the discrete branches. By default there is one branch.
        channels_last: Whether to pass images on as height, width, channels. It can be left out
            where an input's shape fits channels first only.
        generators: For an input's name, a function `(spec, agents) -> array`, or the built-in
            name to treat it as.
    """

    def __init__(
        self,
        inputs: Iterable[SpecLike],
        *,
        outputs: Iterable[SpecLike] = (),
        seed: int = 0,
        branches: Iterable[int] | int | None = None,
        channels_last: bool | None = None,
        generators: Overrides | None = None,
    ) -> None:
        specs, overrides = as_specs(inputs), dict(generators or {})
        for name in overrides.keys() - {spec.name for spec in specs}:
            raise unknown_name("input in generators=", name, [spec.name for spec in specs])
        self._seed = check_int("seed", seed, 0, 2**64 - 1)
        self._branches = check_branches(branches)
        self._recurrent: list[kinds.RecurrentGenerator] = []
        self._inputs = [self._choose(spec, overrides.get(spec.name, spec.name)) for spec in specs]
        self._outputs = [kinds.OutputGenerator(spec) for spec in as_specs(outputs)]
        for name, width in self._widths(kinds.ActionMaskGenerator).items():
            self._branches = (width,) if self._branches is None else self._branches
            if sum(self._branches) != width:
                raise ValueError(
                    f"branches {self._branches} do not add up to the {width} columns of {name!r}"
                )
        self._store = AgentStore(
            sum(each.size for each in self._recurrent),
            np.result_type(*(each.spec.dtype for each in self._recurrent), bool),
            max(self._widths(kinds.PreviousActionGenerator).values(), default=0),
        )
        self._noisy = bool(self._widths(kinds.RandomNormalGenerator))
        self._channels_last = channels_last
        self._steps = 0

    @property
    def num_agents(self) -> int:
        """How many agents have a stored memory or last action."""
        return len(self._store)

    def inputs(self, agents: AgentBatch) -> dict[str, np.ndarray]:
        """Return a new array of each input for `agents`, by name. Changes nothing."""
        return self._generate(agents, {})

    def outputs(self, agents: AgentBatch) -> dict[str, np.ndarray]:
        """Return a new array of zeros for each output, sized for the number of `agents`."""
        request = self._request(agents, {})
        return {each.spec.name: each.generate(request) for each in self._outputs}

    def update(
        self,
        agents: AgentBatch,
        outputs: Mapping[str, ArrayLike],
        *,
        discrete: ArrayLike | None = None,
    ) -> None:
        """End a step: store the live agents' state, forget the done, and move `epsilon` on.

        Args:
            agents: The B agents that the model ran for.
            outputs: Holds `X_out` for each recurrent input `X_in`, in that input's shape.
            discrete: Their actions, (B, branches) integers, which become the next `prev_action`.
        """
        if not len(check_batch(agents)):
            return
        memory, actions = self._new_memory(agents, outputs), self._new_actions(agents, discrete)
        if memory.size or actions.size:
            self._store.write(agents, memory, actions)
        self._steps += 1

    def reset(self, ids: ArrayLike | None = None) -> None:
        """Forget the agents `ids`, or all agents. Unknown ids are ignored."""
        if isinstance(ids, Iterable) and not hasattr(ids, "shape"):
            ids = list(ids)  # type: ignore[assignment]
        self._store.forget(None if ids is None else as_ids(np.atleast_1d(ids)))

    def _choose(self, spec: TensorSpec, role: Any) -> Generator:
        if callable(role):
            return kinds.FunctionGenerator(spec, role)
        if not isinstance(role, str):
            raise TypeError(
                f"the generator of {spec.name!r} must be a function or a name, got {role!r}"
            )
        if role in kinds.BY_NAME:
            return kinds.BY_NAME[role](spec)
        if match := _NUMBERED.fullmatch(role):
            return kinds.BY_PREFIX[match[1]](spec, int(match[2]))
        if output := paired_output(role):
            start = sum(each.size for each in self._recurrent)
            self._recurrent.append(kinds.RecurrentGenerator(spec, output, start))
            return self._recurrent[-1]
        known = [*kinds.BY_NAME, "obs_0", "visual_observation_0", "recurrent_in"]
        hint = str(unknown_name("input", role, known))
        raise ValueError(f"{hint} (or say what makes it: generators={{{spec.name!r}: ...}})")

    def _widths(self, kind: type[kinds.FilledGenerator]) -> dict[str, int]:
        return {g.spec.name: math.prod(g.row) for g in self._inputs if isinstance(g, kind)}

    def _random(self, stream: int) -> np.random.Generator:
        """Return a generator seeded by the step's number, so that `inputs` uses up no draws."""
        key = (self._steps, stream)
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))

    def _request(self, agents: AgentBatch, buffers: dict[str, np.ndarray]) -> Request:
        allowed, store = allowed_actions(check_batch(agents), self._branches), self._store
        noise = self._random(0) if self._noisy else None
        state = store.find(agents), store.memory, store.actions
        return Request(agents, *state, allowed, noise, self._channels_last, buffers)

    def _generate(self, agents: AgentBatch, buffers: dict[str, np.ndarray]) -> dict[str, Any]:
        """Return the inputs, written into `buffers`, which grow as needed."""
        request = self._request(agents, buffers)
        feed = {each.spec.name: each.generate(request) for each in self._inputs}
        for index, sensor in enumerate(agents.sensors):
            if len(agents) and index not in request.sensors_read:
                raise ValueError(
                    f"sensor {index}, of shape {sensor.shape[1:]}, goes into no input; "
                    f"the inputs are {', '.join(feed)}"
                )
        return feed

    def _new_memory(self, agents: AgentBatch, outputs: Mapping[str, ArrayLike]) -> np.ndarray:
        parts = []
        for each in self._recurrent:
            each.require_output(outputs)
            parts.append(each.flatten(outputs[each.output], len(agents)))
            require_live(agents, np.isfinite(parts[-1]), f"{each.output!r} holds NaN or infinity")
        return parts[0] if len(parts) == 1 else np.hstack(parts or [np.empty((len(agents), 0))])

    def _new_actions(self, agents: AgentBatch, discrete: ArrayLike | None) -> np.ndarray:
        shape = (len(agents), self._store.actions.shape[1])
        if not shape[1]:
            return np.empty(shape, np.int64)
        actions = np.asarray(discrete)
        if actions.dtype.kind not in "iu":
            raise TypeError(f"'prev_action' needs discrete actions: integers of shape {shape}")
        if actions.shape != shape:
            raise ValueError(
                f"'prev_action' has shape {shape}, but the discrete actions have {actions.shape}; "
                "branches= gives the sizes of the branches"
            )
        return actions
