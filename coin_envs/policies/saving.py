"""`save_policy`: write a policy to a file."""

import os
from typing import Any

from coin_envs._support.files import FilePath, user_path
from coin_envs.core.rules import Rules
from coin_envs.policies.onnx.export import export_onnx
from coin_envs.policies.tables.policy import TablePolicy, save_table


def save_policy(policy: Any, path: FilePath, *, rules: str | Rules | None = None) -> None:
    """Save a policy with its rules, for `as_policy` to load. A failure leaves what was at `path`.

    Args:
        policy: Anything that `as_policy` takes.
        path: The file to write. With the suffix `.npz` the policy is saved as a table, so it must
            be solvable. With `.onnx` it must be a torch module, and `export_onnx` writes it.
        rules: The rules to save it for: by default its own, or else "default".

    Raises:
        ValueError: The suffix is another one, or the policy cannot be saved in that format.
        OSError: The file cannot be written.
    """
    suffix = user_path(path).suffix.lower()
    if suffix == ".onnx":
        return export_onnx(policy, path, rules=rules)
    if suffix != ".npz":
        raise ValueError(f"a policy is saved as .npz or .onnx, got {os.fspath(path)!r}")
    save_table(TablePolicy.from_policy(policy, rules=rules), path)
