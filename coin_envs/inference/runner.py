"""Decides for a batch of agents: makes the inputs, runs the model, and remembers its state."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from coin_envs.inference.actions import (
    CONTINUOUS,
    DISCRETE,
    ActionReader,
    Decision,
    MaskedChoiceError,
)
from coin_envs.inference.agents import AgentBatch, check_batch, check_branches
from coin_envs.inference.models import Model, onnx_model, torch_model
from coin_envs.inference.onnx_graph import Arrays, OnnxGraph
from coin_envs.inference.specs import SpecLike, TensorSpec
from coin_envs.inference.tensors import Overrides, TensorGenerator, role_of

# ML-Agents' exports leave a masked action a probability of 1e-7, which a long run does meet.
_REDRAWS = 10


class ModelRunner:
    """Runs a model for a changing set of agents, and keeps each one's memory and last action.

    Make one with `from_onnx` or `from_torch`. They wrap the `model`, and describe `seed`,
    `deterministic`, `channels_last` and `generators`.
    """

    def __init__(
        self,
        model: Model,
        seed: int,
        deterministic: bool,
        channels_last: bool | None,
        generators: Overrides | None,
    ) -> None:
        self._model = model
        self._tensors = TensorGenerator(
            model.inputs,
            seed=seed,
            branches=model.branches,
            channels_last=channels_last,
            generators=generators,
        )
        self._tensors._noisy &= not deterministic
        self._buffers: Arrays = {}
        takes_mask = any(role_of(s.name, generators) == "action_masks" for s in model.inputs)
        self._reader = ActionReader(model.version, model.branches, deterministic, takes_mask)
        recurrent = self._tensors._recurrent
        self._axes = {n: each.axis for each in recurrent for n in (each.spec.name, each.output)}
        self._wanted: list[str] | None = None
        self._widths: tuple[int, int] | None = None
        if model.outputs is not None:
            for each in recurrent:
                each.require_output(model.outputs)
            actions = self._reader.output_names(model.outputs)
            self._wanted = actions + [each.output for each in recurrent]
            for name in {DISCRETE, CONTINUOUS}.intersection(actions):
                if deterministic and model.samples and not self._samples_here(model.outputs[name]):
                    raise ValueError(
                        f"deterministic=True cannot reach {name!r}: the graph samples inside, "
                        f"and has no output 'deterministic_{name}'"
                    )

    @classmethod
    def from_onnx(
        cls,
        path: str | os.PathLike[str],
        *,
        seed: int = 0,
        deterministic: bool = False,
        branches: Iterable[int] | int | None = None,
        channels_last: bool | None = None,
        generators: Overrides | None = None,
        threads: int = 1,
    ) -> Self:
        """Load an ONNX file, to run on the CPU.

        Args:
            path: The file.
            seed: The seed of `epsilon` and of the runner's own sampling. A graph that samples
                inside follows `onnxruntime.set_seed`, called before this.
            deterministic: Whether to take the likeliest actions, and make `epsilon` zero.
            branches: The sizes of the discrete branches, where the model does not list them. By
                default there is one branch.
            channels_last: Whether to pass images on as height, width, channels. It can be left out
                for ML-Agents' files, and where an input's shape fits channels first only.
            generators: For an input's name, a function `(spec, agents) -> array`, or the built-in
                name to treat it as.
            threads: How many ONNX Runtime uses. With several, the runner does not survive `fork`.

        Raises:
            ValueError: The file is no ONNX model, has an input that no generator knows, or
                cannot be made deterministic.
        """
        model = onnx_model(OnnxGraph(path, threads=threads), check_branches(branches))
        if model.version is not None:  # ML-Agents made it
            channels_last = bool(channels_last)
        return cls(model, seed, deterministic, channels_last, generators)

    @classmethod
    def from_torch(
        cls,
        module: Any,
        inputs: Iterable[SpecLike] | None = None,
        *,
        seed: int = 0,
        deterministic: bool = False,
        branches: Iterable[int] | int | None = None,
        channels_last: bool | None = None,
        generators: Overrides | None = None,
    ) -> Self:
        """Wrap a module that takes its inputs by name and returns a dict of outputs by name.

        Args:
            module: A torch module. It runs in eval mode without gradients, and is left as it was.
            inputs: `TensorSpec`s or (name, shape, dtype) tuples. By default the inputs are the
                parameters of `forward`.
            seed, deterministic, branches, channels_last, generators: As for `from_onnx`.

        Raises:
            ValueError: No generator knows an input, or its size is unknown.
        """
        model = torch_model(module, inputs, check_branches(branches), generators)
        return cls(model, seed, deterministic, channels_last, generators)

    @property
    def num_agents(self) -> int:
        """How many agents have a stored memory or last action."""
        return self._tensors.num_agents

    def inputs(self, agents: AgentBatch) -> dict[str, np.ndarray]:
        """Return what `decide` would feed the model for `agents`, by name. Changes nothing."""
        return self._tensors.inputs(agents)

    def decide(self, agents: AgentBatch) -> Decision:
        """Run the model, store the live agents' state and forget the done agents.

        Args:
            agents: The B agents that need a decision.

        Returns:
            Their actions, in the order of `agents`.

        Raises:
            ValueError: The sensors or the mask do not fit the model, or it returned NaN. Every
                agent's state is then as it was.
        """
        if not len(check_batch(agents)):
            discrete, continuous = self._widths or self._find_widths(agents)
            return Decision(
                np.empty((0, discrete), np.int64), np.empty((0, continuous), np.float32)
            )
        outputs, decision = self._run_until_allowed(agents)
        self._tensors.update(agents, outputs, discrete=decision.discrete)
        self._widths = decision.discrete.shape[1], decision.continuous.shape[1]
        return decision

    def reset(self, ids: ArrayLike | None = None) -> None:
        """Forget the agents `ids`, or all agents. Unknown ids are ignored."""
        self._tensors.reset(ids)

    def _run_until_allowed(self, agents: AgentBatch) -> tuple[Arrays, Decision]:
        for _ in range(_REDRAWS):
            with suppress(MaskedChoiceError):
                return self._run(agents)
        return self._run(agents)

    def _run(self, agents: AgentBatch) -> tuple[Arrays, Decision]:
        feed = self._tensors._generate(agents, self._buffers)
        outputs = self._model.run(feed, len(agents), outputs=self._wanted, batch_axes=self._axes)
        return outputs, self._reader.read(agents, outputs, partial(self._tensors._random, 1))

    def _find_widths(self, empty: AgentBatch) -> tuple[int, int]:
        """The columns of a decision, before the model has made one."""
        declared, branches = self._model.outputs, self._model.branches
        if declared is None and any(sensor.ndim > 1 for sensor in empty.sensors):
            # A module declares nothing, so ask it about one agent that leaves no trace.
            blank = [np.zeros((1, *sensor.shape[1:])) for sensor in empty.sensors]
            _, decision = self._run(AgentBatch([0], blank, [True]))
            return decision.discrete.shape[1], decision.continuous.shape[1]
        widths = {DISCRETE: 0, CONTINUOUS: 0}
        for kind in widths:
            if declared and (name := self._reader.output_name(kind, declared)):
                spec = declared[name]
                columns = spec.shape[-1] if spec.shape and len(spec.shape) > 1 else 1
                widths[kind] = 1 if self._samples_here(spec) else columns or 0
        return len(branches) if branches else widths[DISCRETE], widths[CONTINUOUS]

    def _samples_here(self, output: TensorSpec) -> bool:
        return output.name.endswith(DISCRETE) and not self._reader.is_choice(output.dtype)
