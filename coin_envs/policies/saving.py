"""`save_policy`: write a policy to a file."""

import os
from typing import Any

from coin_envs._support.files import FilePath, user_path
from coin_envs.core.presets import RulesLike
from coin_envs.policies.loading import TablePolicy, as_policy, rules_to_save
from coin_envs.policies.onnx.export import export_onnx
from coin_envs.policies.tables.file import SavedTables, write_tables


def save_policy(policy: Any, path: FilePath, *, rules: RulesLike | None = None) -> None:
    """Save a policy with its rules, for `as_policy` to load. A failure leaves what was at `path`.

    Args:
        policy: Anything that `as_policy` takes.
        path: The file to write. With the suffix `.npz` the policy is saved as a table, so it must
            be solvable. With `.onnx` it must be a torch module, and `export_onnx` writes it.
        rules: The rules to save it for: by default its own.

    Raises:
        ValueError: Neither the caller nor the policy names the rules, the suffix is another one, or
            the policy cannot be saved in that format.
        OSError: The file cannot be written.
    """
    suffix = user_path(path).suffix.lower()
    if suffix == ".onnx":
        return export_onnx(policy, path, rules=rules)
    if suffix != ".npz":
        raise ValueError(f"a policy is saved as .npz or .onnx, got {os.fspath(path)!r}")
    policy = as_policy(policy)
    table = TablePolicy.from_policy(policy, rules=rules_to_save(policy, rules))
    write_tables(SavedTables(table.rules, table.player, table._seatless, table._tables), path)
