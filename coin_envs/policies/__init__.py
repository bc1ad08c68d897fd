"""Policies: the protocol, the scripts, tables, and functions and networks made into policies."""

from coin_envs.policies.loading import TablePolicy, as_policy
from coin_envs.policies.onnx.export import export_onnx
from coin_envs.policies.protocol import PlayerView, Policy
from coin_envs.policies.saving import save_policy

__all__ = ["PlayerView", "Policy", "TablePolicy", "as_policy", "export_onnx", "save_policy"]
