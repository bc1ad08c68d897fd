"""The folder that `train` wrote as a policy, and the folders that it wrote for several seeds."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from coin_envs._support.files import user_path
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.policies.protocol import PlayerView
from coin_envs.policies.scripts import is_script
from coin_envs.policies.translation import BuiltPolicy


class PairPolicy(BuiltPolicy):
    """Two policies as one: `red` plays red's seat, and `blue` plays blue's."""

    def __init__(self, name: str, red: BuiltPolicy, blue: BuiltPolicy) -> None:
        self.name, self.red, self.blue, self.rules = name, red, blue, red.rules

    @property
    def gives_actions(self) -> bool:  # type: ignore[override]
        return self.red.gives_actions or self.blue.gives_actions

    @property
    def memory_states(self) -> int | None:  # type: ignore[override]
        red, blue = self.red.memory_states, self.blue.memory_states
        return None if red is None or blue is None else max(red, blue)

    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        return self.act_untranslated(view, memory)  # each of the two translates for itself

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        policy = self._seat(view.player)
        if memory is None:  # `initial_memory` is not told the seat, so the memory starts here
            memory = policy.initial_memory(view.positions.shape[1])
        return policy.act(view, memory)

    def check_game(self, rules: Rules) -> None:
        self.red.check_game(rules)
        self.blue.check_game(rules)

    def table(self, rules: Rules, player: int) -> Table | None:
        return self._seat(player).table(rules, player)

    def declared(self, rules: Rules | None, player: int | None) -> Any:
        """Naming a seat chooses that seat's policy, which then plays both."""
        if player is not None:
            return self._seat(player).declared(rules, player)
        red, blue = self.red.declared(rules, None), self.blue.declared(rules, None)
        return PairPolicy(self.name, red, blue)

    def _seat(self, player: int) -> BuiltPolicy:
        return self.blue if player else self.red


def folder_at(obj: Any) -> Path | None:
    """Return the folder that `obj` names, if it names one. A script's name means the script."""
    if not isinstance(obj, str | os.PathLike) or obj == "" or is_script(obj):
        return None
    return user_path(obj) if os.path.isdir(user_path(obj)) else None


def seed_folders(obj: Any) -> list[Path]:
    """Return the runs `seed-0`, `seed-1`, ... in the folder `obj`, in the order of their seeds.

    The list is empty if `obj` is anything else than such a folder.
    """
    folder = folder_at(obj)
    if folder is None:
        return []
    runs = [p for p in folder.iterdir() if re.fullmatch(r"seed-[0-9]+", p.name) and p.is_dir()]
    if runs and (file := _file(folder, "red")):
        raise ValueError(
            f"{folder} holds both a run of its own and runs for seeds, so it is not clear which "
            f"is meant; name {file} or a seed's folder, or move one of them away"
        )
    return sorted(runs, key=lambda run: int(run.name.removeprefix("seed-")))


def load_folder(folder: Path, load: Callable[[Path], Any]) -> BuiltPolicy:
    """Return the policy in a run's folder. If only red learned, red's file plays both seats.

    Args:
        folder: Holds `red.npz` or `red.onnx`, and perhaps such a file for blue.
        load: Makes a policy of one such file.

    Raises:
        ValueError: The folder does not hold exactly one run.
    """
    if runs := seed_folders(folder):
        raise ValueError(
            f"{folder} holds a run for each seed, which is a group in a league but not one "
            f"policy; choose one of {', '.join(map(str, runs))}"
        )
    red_file, blue_file = _file(folder, "red"), _file(folder, "blue")
    if red_file is None:
        raise ValueError(f"cannot load the folder {folder}: it has no red.npz or red.onnx")
    red, name = load(red_file), folder.resolve().name
    if blue_file is None:
        red.name = name
        return red
    blue = load(blue_file)
    if red.rules != blue.rules:
        made_for = [describe(p.rules) if p.rules else "unstated rules" for p in (red, blue)]
        raise ValueError(
            f"{red_file} was made for {made_for[0]} and {blue_file} for {made_for[1]}, so they "
            "are not from one run; name one of the files"
        )
    red.name = blue.name = name
    return PairPolicy(name, red, blue)


def _file(folder: Path, player: str) -> Path | None:
    found = [path for end in ("npz", "onnx") if (path := folder / f"{player}.{end}").is_file()]
    if len(found) > 1:
        raise ValueError(f"{folder} holds both {player}.npz and {player}.onnx; name one of them")
    return found[0] if found else None
