"""`save_policy`: write a policy to a file."""

import os
from pathlib import Path
from typing import Any

from coin_envs._support.files import FilePath
from coin_envs.core.rules import Rules
from coin_envs.policies.onnx.export import export_onnx
from coin_envs.policies.table import TablePolicy, save_table


def save_policy(policy: Any, path: FilePath, *, rules: str | Rules | None = None) -> None:
    """Save a policy with its rules, for `as_policy` to load.

    A solvable policy is saved as a table (`.npz`), and a network as `export_onnx` does (`.onnx`).
    `rules` is the game to save it for: by default its own, or else "default".
    """
    if Path(path).suffix.lower() == ".onnx":
        return export_onnx(policy, path, rules=rules)
    if Path(path).suffix.lower() != ".npz":
        raise ValueError(f"a policy is saved as .npz or .onnx, got {os.fspath(path)!r}")
    save_table(TablePolicy.from_policy(policy, rules=rules), path)
