"""Work out which of an ONNX graph's tensors hold the observation, the memory and the answer."""

import math
import re
from dataclasses import replace

import numpy as np

from coin_envs.core.rules import Rules
from coin_envs.inference.actions import CONTINUOUS, DISCRETE
from coin_envs.inference.agents import AgentBatch
from coin_envs.inference.generators import BY_NAME, RecurrentGenerator, Request, paired_output
from coin_envs.inference.models import onnx_model
from coin_envs.inference.onnx_graph import OnnxGraph
from coin_envs.inference.specs import TensorSpec, fits, row_shape

# The inputs that are filled in here, as ML-Agents does.
_FILLED = ("action_masks", "prev_action", "batch_size", "sequence_length")
_IMAGES = ("obs_0", "visual_observation_0")  # ML-Agents' inputs, which have channels first
# The names that the output of a recurrent input X may have, beside that of `paired_output`.
_NEW_STATES = ("{}_out", "{}n", "{}_n", "new_{}", "next_{}", "{}_new", "{}_next")
# The outputs to play, in order of preference, and what each name says that it holds.
_ANSWERS = {
    "probs": "probs",
    "probabilities": "probs",
    "logits": "logits",
    DISCRETE: "logits",
    f"deterministic_{DISCRETE}": "logits",
    "actions": None,
    "action": None,
}


class Wiring:
    """A graph as a function of observations and memory. Errors name the tensor that does not fit.

    Attributes:
        output: What the answer holds, as `as_policy` names it, if the graph says so.
        memory_size: The length of one game's memory: the recurrent inputs side by side, and then
            the last action if the graph takes it.
    """

    def __init__(self, graph: OnnxGraph) -> None:
        self.graph = graph
        self._recurrent = self._find_recurrent()
        self._obs, self._answer = self._find_obs(), self._find_answer()
        self._filled = [BY_NAME[n](graph.inputs[n]) for n in _FILLED if n in graph.inputs]
        model = onnx_model(graph, None)
        self._from_ml_agents = model.version is not None
        self._branches = model.branches or ()
        self._chooses = model.version == 3 and self._answer.name.endswith(DISCRETE)
        chooses = self._chooses or self._answer.dtype.kind in "iu"
        self.output = "actions" if chooses else _ANSWERS.get(self._answer.name)
        self.takes_last_action = "prev_action" in graph.inputs
        self.memory_size = sum(each.size for each in self._recurrent) + self.takes_last_action

    def check(self, rules: Rules) -> None:
        """Raise unless the graph takes the observations of `rules` and has its actions."""
        declared, count = self._obs.shape, rules.num_actions
        rearranged = self._transposes(rules) or self._takes_sequence(rules)
        if declared and not (rearranged or fits(rules.obs_shape, declared[1:])):
            flat = declared[1:] == (math.prod(rules.obs_shape),)
            raise self._misfit(
                f"its input {self._obs.name!r} has shape {declared}, but a batch of observations "
                f"has {(None, *rules.obs_shape)}; say what it was made for with "
                f"as_policy(..., rules={'make_rules(obs_flat=True)' if flat else '...'})"
            )
        fits_as_is = not declared or fits(rules.obs_shape, declared[1:])
        if self._transposes(rules) and fits_as_is and not self._from_ml_agents:
            raise self._misfit(
                f"its input {self._obs.name!r} could take channels first or last; for first, say "
                "as_policy(..., rules=) with obs_layout='chw', and for last, name the input 'obs'"
            )
        if declared and declared[0] not in (None, 1):
            raise self._misfit(
                f"its input {self._obs.name!r} only takes batches of {declared[0]}; "
                "export it with a free batch axis"
            )
        if self._branches not in ((), (count,)):
            raise self._misfit(
                f"{DISCRETE!r} has the branches {self._branches}, but the game has one of {count}"
            )
        for name, width in (("action_masks", count), ("prev_action", 1)):
            spec = self.graph.inputs.get(name)
            if spec is not None and math.prod(row_shape(spec)) != width:
                raise self._misfit(f"its input {name!r} has shape {spec.shape}, not {width} wide")

    def arrange(self, obs: np.ndarray, rules: Rules) -> np.ndarray:
        """Return observations (n, *rules.obs_shape) with the axes that the graph expects."""
        if self._takes_sequence(rules):
            # A graph that has the sequence before the batch fails on this, unless n is 1. It is
            # then run once for each game, and there the two orders are the same.
            return obs[:, None]
        return obs.transpose(0, 3, 1, 2) if self._transposes(rules) else obs

    def run(self, obs: np.ndarray, memory: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the answer to arranged observations, and the new memory (n, memory_size)."""
        count, states = len(obs), self._recurrent
        old = np.empty((count, 0)) if memory is None else memory
        games = np.arange(count)
        request = Request(AgentBatch(games, []), games, old, old[:, -1:])
        feed = {each.spec.name: each.generate(request) for each in (*states, *self._filled)}
        outputs = self.graph.run(
            {self._obs.name: np.ascontiguousarray(obs, self._obs.dtype), **feed},
            count,
            outputs=[self._answer.name, *(each.output for each in states)],
            batch_axes={n: each.axis for each in states for n in (each.spec.name, each.output)},
        )
        new = np.zeros((count, self.memory_size), np.float32)
        for each in states:
            new[:, each.columns] = each.flatten(outputs[each.output], count)
        answer = outputs[self._answer.name]
        if answer.ndim == 3 and answer.shape[1] == 1:  # a sequence of one step
            answer = answer[:, 0]
        if self._chooses and (answer == np.round(answer)).all():  # ML-Agents may give floats
            answer = answer.astype(np.int64)
        return answer, new

    def _transposes(self, rules: Rules) -> bool:
        if self._obs.name not in _IMAGES or rules.obs_flat or rules.obs_layout == "chw":
            return False
        declared = self._obs.shape
        return not declared or fits(replace(rules, obs_layout="chw").obs_shape, declared[1:])

    def _takes_sequence(self, rules: Rules) -> bool:
        """Return whether a recurrent graph's observation has an axis for time beside the batch."""
        declared = self._obs.shape or ()
        return bool(self._recurrent) and fits((1, 1, *rules.obs_shape), declared)

    def _find_recurrent(self) -> list[RecurrentGenerator]:
        inputs, outputs = self.graph.inputs, list(self.graph.outputs)
        pairs = {name: paired_output(name) for name in inputs if len(inputs) > 1}
        if list(inputs)[1:] == ["memory"] and len(outputs) == 2:
            pairs["memory"] = outputs[1]  # a recurrent module, under the exporter's own names
        unknown = [
            name for name in inputs if name not in _FILLED and pairs.get(name) not in outputs
        ]
        if len(unknown) > 1:  # one of them is the observation
            pairs |= {name: _new_state(name, outputs) for name in unknown}
        found: list[RecurrentGenerator] = []
        for name, output in pairs.items():
            if output is not None and output in outputs:
                found.append(RecurrentGenerator(inputs[name], output, sum(f.size for f in found)))
        return found

    def _find_obs(self) -> TensorSpec:
        known = {*_FILLED, *(each.spec.name for each in self._recurrent)}
        rest = [name for name in self.graph.inputs if name not in known]
        if len(rest) != 1:
            raise self._misfit(
                f"one input must be left for the observation, but it has {rest or 'none'}; the "
                f"others may be {', '.join(_FILLED)}, or memory with an output to match, such as "
                "X_in with X_out or h0 with hn"
            )
        return self.graph.inputs[rest[0]]

    def _find_answer(self) -> TensorSpec:
        outputs, states = self.graph.outputs, {each.output for each in self._recurrent}
        if CONTINUOUS in outputs:
            raise self._misfit(f"it gives {CONTINUOUS!r}, and the game has none")
        rest = [name for name in outputs if name not in states]
        named = rest if len(rest) == 1 else [name for name in _ANSWERS if name in rest]
        integers = [name for name in rest if outputs[name].dtype.kind in "iu"]
        if not named and len(integers) == 1:  # such as actions, beside values and log-probabilities
            named = integers
        if not named:
            raise self._misfit(
                f"it is not clear which of its outputs {rest} to play; "
                "name one 'logits', 'probs' or 'actions'"
            )
        return outputs[named[0]]

    def _misfit(self, reason: str) -> ValueError:
        return ValueError(f"{self.graph.path} cannot play: {reason}")


def _new_state(name: str, outputs: list[str]) -> str | None:
    """Return the output that holds the next value of the input `name`: `hn` for `h0`, and so on."""
    stem = re.sub(r"_?0$", "", name)
    candidates = (pattern.format(each) for each in (name, stem) for pattern in _NEW_STATES)
    return next((candidate for candidate in candidates if candidate in outputs), None)
