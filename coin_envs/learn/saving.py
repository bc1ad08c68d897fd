"""Write a run's policies to files."""

from pathlib import Path

import numpy as np

from coin_envs._support.checks import check_name
from coin_envs._support.extras import require
from coin_envs._support.files import replacing
from coin_envs.core.boards import board_count
from coin_envs.core.rules import is_two_player_grid
from coin_envs.learn.plan import Plan
from coin_envs.policies.loading import as_policy
from coin_envs.policies.networks import ModulePolicy
from coin_envs.policies.onnx.export import require_exporter
from coin_envs.policies.onnx.policy import header
from coin_envs.policies.play.rehearsal import replay
from coin_envs.policies.protocol import Policy
from coin_envs.policies.saving import save_policy
from coin_envs.solver.limits import MAX_BOARDS

SUFFIXES = ("npz", "onnx")


def policy_suffix(policy: Policy, plan: Plan, wanted: str) -> str:
    """Return "npz" or "onnx", or raise if such a policy could not be saved as `wanted`."""
    wanted = check_name("format", wanted, ("auto", *SUFFIXES))
    if plan.exact and wanted == "onnx":
        raise ValueError(
            f"{plan.methods[0].name} learns a table, not a network; use the format npz"
        )
    recurrent = policy.memory_states is None
    solvable = is_two_player_grid(plan.rules) and board_count(plan.rules) <= MAX_BOARDS
    if wanted != "onnx" and not recurrent and solvable:
        return "npz"
    if wanted == "npz":
        reason = "a network's memory is not finite" if recurrent else "the game is too large"
        raise ValueError(f"the result cannot be saved as a table, since {reason}; use onnx")
    require_exporter()
    return "onnx"


class PolicyWriter:
    """Does what `save_policy` does, but traces a network only once.

    Tracing for ONNX takes seconds, and a run's checkpoints and seats differ only in their weights.
    """

    def __init__(self) -> None:
        self._traced: list[bytes] = []

    def save(self, policy: Policy, path: Path) -> None:
        """Write a policy that knows its rules and its seat."""
        if path.suffix != ".onnx" or not isinstance(policy, ModulePolicy):
            save_policy(policy, path)
        elif not any(_save_with_graph(graph, policy, path) for graph in self._traced):
            save_policy(policy, path)
            self._traced.append(path.read_bytes())


def _save_with_graph(graph: bytes, policy: ModulePolicy, path: Path) -> bool:
    """Write a traced graph with the policy's weights, and return whether it plays like the policy.

    It does not if it is another network's, or if the exporter has merged weights into constants.
    """
    assert policy.rules is not None and policy.player is not None
    onnx = require("onnx", "onnx")
    model = onnx.load_from_string(graph)
    slots = {each.name: each for each in model.graph.initializer}
    for name, weight in policy.source.state_dict(prefix="network.").items():
        if name not in slots or tuple(slots[name].dims) != weight.shape:
            return False
        slots[name].CopyFrom(onnx.numpy_helper.from_array(weight.numpy(), name))
    onnx.helper.set_model_props(model, header(policy.rules, policy.player))
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
    ours, theirs = (replay(each, policy.rules, policy.player) for each in (policy, as_policy(path)))
    return all(np.allclose(a, b, atol=1e-4) for a, b in zip(ours, theirs, strict=True))
