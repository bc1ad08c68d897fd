"""The files that a run leaves, named and checked before it starts."""

from pathlib import Path

from coin_envs._support.checks import check_name
from coin_envs.core.boards import board_count
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.learn.result import TrainResult
from coin_envs.learn.sampled.settings import Settings
from coin_envs.policies.onnx.export import require_exporter
from coin_envs.policies.saving import save_policy
from coin_envs.solver.limits import MAX_BOARDS


def plan_files(
    folder: Path, rules: Rules, settings: Settings, both_learn: bool, file_format: str
) -> dict[str, Path]:
    """Where each part of the result will go. Raises if its policies could not be saved."""
    suffix = _suffix(rules, settings, check_name("format", file_format, ("auto", "npz", "onnx")))
    policies = {player: folder / f"{player}.{suffix}" for player in PLAYERS[: 1 + both_learn]}
    return {**policies, "history": folder / "history.csv", "curve": folder / "curve.png"}


def write_files(result: TrainResult, files: dict[str, Path]) -> None:
    """Write what `plan_files` named."""
    for player in result.learners:
        save_policy(getattr(result, player), files[player])
    result.to_csv(files["history"])
    result.plot().savefig(files["curve"], dpi=120)


def _suffix(rules: Rules, settings: Settings, wanted: str) -> str:
    recurrent = settings.network == "gru"
    if wanted != "onnx" and not recurrent and board_count(rules) <= MAX_BOARDS:
        return "npz"
    if wanted == "npz":
        reason = "a GRU's memory is not finite" if recurrent else "the board is too large"
        raise ValueError(f"the result cannot be saved as a table, since {reason}; use onnx")
    require_exporter()
    return "onnx"
