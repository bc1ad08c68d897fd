"""Make a policy of a script's name, an ONNX file, a function or a module."""

import os
import sys
from typing import Any

from coin_envs._support.checks import check_name
from coin_envs._support.files import FilePath, user_path
from coin_envs.policies.networks import FunctionPolicy, ModulePolicy, RecurrentFunctionPolicy
from coin_envs.policies.onnx.policy import OnnxPolicy
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.scripts import ALIASES, SCRIPTS, Script


def convert(obj: Any, output: str | None) -> Policy:
    """Make a policy of anything that `as_policy` takes, except the path of a table or folder."""
    if isinstance(obj, str | os.PathLike):
        return _load(obj, output)
    if isinstance(obj, type):
        raise TypeError(f"expected a policy, got the class {obj.__name__}; make an instance of it")
    if hasattr(obj, "act") and hasattr(obj, "initial_memory"):
        return obj
    torch = sys.modules.get("torch")  # whoever has a module has imported torch
    if torch is not None and isinstance(obj, torch.nn.Module):
        return ModulePolicy(obj, output)
    if callable(obj):
        return FunctionPolicy(obj, output)
    raise TypeError(
        "a policy is a script's name, a path, a function, a torch module, or an object with "
        f"act and initial_memory; got {type(obj).__name__}"
    )


def with_memory(policy: Policy, initial: Any) -> Policy:
    """Return the policy of a function as one that also takes and returns a memory."""
    if type(policy) is not FunctionPolicy:
        raise TypeError(
            f"memory= is for a function f(obs, memory), and {name_of(policy)!r} is none; "
            "a recurrent torch module sets memory_size instead"
        )
    recurrent = RecurrentFunctionPolicy(policy.source, policy.output, initial)
    return recurrent.declared(policy.rules, policy.player)


def _load(name: FilePath, output: str | None) -> Policy:
    path = user_path(name)
    if path.suffix.lower() == ".onnx":
        return OnnxPolicy(path, output)
    if path.suffix or not isinstance(name, str) or len(path.parts) > 1:
        raise ValueError(
            f"cannot load {os.fspath(name)!r}: a saved policy is .npz or .onnx, or a folder that "
            "train wrote" + ("" if path.exists() else ", and nothing is at that path")
        )
    script = check_name("policy", name, (*SCRIPTS, *ALIASES))
    return Script(ALIASES.get(script, script))
