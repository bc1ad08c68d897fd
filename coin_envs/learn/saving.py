"""The files that a run leaves. They are named and checked before it starts."""

from pathlib import Path
from typing import Any

from coin_envs._support.checks import check_name
from coin_envs._support.figures import save_figure
from coin_envs.core.boards import board_count
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.learn.exact.settings import ALGORITHMS as EXACT_ALGORITHMS
from coin_envs.learn.result import TrainResult
from coin_envs.policies.onnx.export import require_exporter
from coin_envs.policies.saving import save_policy
from coin_envs.solver.limits import MAX_BOARDS

SUFFIXES = ("npz", "onnx")


def policy_suffix(rules: Rules, algorithm: str, settings: Any, wanted: str) -> str:
    """Return "npz" or "onnx", or raise if the policies could not be saved as `wanted`."""
    wanted = check_name("format", wanted, ("auto", *SUFFIXES))
    if algorithm in EXACT_ALGORITHMS:
        if wanted == "onnx":
            raise ValueError(f"{algorithm} learns a table, not a network; use the format npz")
        return "npz"
    recurrent = algorithm != "ppo" or settings.network == "gru"
    if wanted != "onnx" and not recurrent and board_count(rules) <= MAX_BOARDS:
        return "npz"
    if wanted == "npz":
        reason = "a GRU's memory is not finite" if recurrent else "the board is too large"
        raise ValueError(f"the result cannot be saved as a table, since {reason}; use onnx")
    require_exporter()
    return "onnx"


def plan_files(folder: Path, suffix: str, both_learn: bool) -> dict[str, Path]:
    """Return where each part of the result will go."""
    policies = {player: folder / f"{player}.{suffix}" for player in PLAYERS[: 1 + both_learn]}
    return {**policies, "history": folder / "history.csv", "curve": folder / "curve.png"}


def write_files(result: TrainResult, files: dict[str, Path]) -> None:
    """Write what `plan_files` named, and make its folder if need be."""
    files["history"].parent.mkdir(parents=True, exist_ok=True)
    for player in result.learners:
        save_policy(getattr(result, player), files[player])
    result.to_csv(files["history"])
    save_figure(result.plot(), files["curve"])
