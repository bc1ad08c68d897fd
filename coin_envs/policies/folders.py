"""The folder that `train` wrote as a policy, and the folders that it wrote for several seeds."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from coin_envs._support.checks import check_int, check_version
from coin_envs._support.files import user_path
from coin_envs.core.presets import describe
from coin_envs.core.rules import SEATS
from coin_envs.policies.scripts import is_script
from coin_envs.policies.translation import BuiltPolicy, PairPolicy

RECORD, FORMAT = "run.json", 1


def folder_at(obj: Any) -> Path | None:
    """Return the folder that `obj` names, if it names one. A script's name means the script."""
    if not isinstance(obj, str | os.PathLike) or obj == "" or is_script(obj):
        return None
    return user_path(obj) if os.path.isdir(user_path(obj)) else None


def seed_paths(folder: Path) -> list[Path]:
    """Return the folders `seed-0`, `seed-1`, ... in a folder, in the order of their seeds."""
    runs = [p for p in folder.glob("seed-*") if re.fullmatch(r"seed-[0-9]+", p.name) and p.is_dir()]
    return sorted(runs, key=lambda run: int(run.name.removeprefix("seed-")))


def seed_folders(obj: Any) -> list[Path]:
    """Return the runs in a folder of seeds, and an empty list if `obj` is anything else.

    Raises:
        ValueError: The runs differ in more than their seeds, or the folder has a run of its own.
    """
    folder = folder_at(obj)
    if folder is None or not (runs := seed_paths(folder)):
        return []
    if file := _file(folder, "red"):
        raise ValueError(
            f"{folder} holds both a run of its own and runs for seeds, so it is not clear which "
            f"is meant; name {file} or a seed's folder, or move one of them away"
        )
    first, *others = (record and record["run"] for record in map(read_record, runs))
    for run, other in zip(runs[1:], others, strict=True):
        if found := difference(other, first, "seed"):
            raise ValueError(
                f"{run} is not of one group with {runs[0]}: {found}; name the runs singly"
            )
    return runs


def load_folder(folder: Path, load: Callable[[Path], Any]) -> BuiltPolicy:
    """Return the policy in a run's folder. If only red learned, red's file plays every seat.

    Args:
        folder: Holds `red.npz` or `red.onnx`, and perhaps such a file for each further seat.
        load: Makes a policy of one such file.

    Raises:
        ValueError: The folder does not hold exactly one whole run.
    """
    if runs := seed_folders(folder):
        raise ValueError(
            f"{folder} holds a run for each seed, which is a group in a league but not one "
            f"policy; choose one of {', '.join(map(str, runs))}"
        )
    files, name = policy_files(folder), folder.resolve().name
    policies = [*map(load, files)]
    made_for = [describe(p.rules) if p.rules else "unstated rules" for p in policies]
    for file, policy, its_rules in zip(files, policies, made_for, strict=True):
        if policy.rules != policies[0].rules:
            raise ValueError(
                f"{files[0]} was made for {made_for[0]} and {file} for {its_rules}, so they "
                "are not from one run; name one of the files"
            )
        policy.name = name
    return PairPolicy(name, *policies) if len(policies) > 1 else policies[0]


def policy_files(folder: Path) -> list[Path]:
    """Return the file of each seat that learned. Refuse a run that is not whole."""
    record = read_record(folder)
    if record is None:  # a checkpoint, a folder made by hand, or one from before `run.json`
        found = {seat: file for seat in SEATS if (file := _file(folder, seat))}
        for seat in SEATS[: len(found) or 1]:  # a gap would move the later files to wrong seats
            if seat not in found:
                raise ValueError(
                    f"cannot load the folder {folder}: it has no {seat}.npz or {seat}.onnx"
                )
        return list(found.values())
    if not record["finished"]:
        so_far = f", and {folder / 'so_far'} plays" if (folder / "so_far").is_dir() else ""
        raise ValueError(
            f"{folder} holds an unfinished run; the same train call finishes it{so_far}"
        )
    files = [folder / name for name in record["run"]["files"]]
    for file in files:
        if not file.is_file() or checksum(file) != record["sha256"].get(file.name):
            fate = "is not the file that the run wrote" if file.is_file() else "is missing"
            raise ValueError(f"{folder} is not a whole run: {file.name} {fate}")
    return files


def read_record(folder: Path) -> dict[str, Any] | None:
    """Return what a folder's `run.json` holds, or `None` if there is no such file."""
    path = folder / RECORD
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        if record["format"] != "coin_envs.run":
            raise ValueError(f"it holds a {record['format']}")
        if check_int("its version", record["version"], 1) <= FORMAT:
            files = record["run"]["files"]
            if not (files and all(re.fullmatch(r"[a-z0-9_]+\.(npz|onnx)", name) for name in files)):
                raise ValueError(f"it names the policies {files}")
            record |= {"finished": record["finished"] is True, "sha256": dict(record["sha256"])}
    except (KeyError, TypeError, ValueError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a run's record, or is damaged: {reason}") from None
    check_version(path, record["version"], FORMAT)
    return record


def difference(found: Any, wanted: Any, *ignored: str) -> str | None:
    """Say in what the run that was `found` differs from the `wanted` one, if it does."""
    if found is None or wanted is None:
        return None if found is wanted else f"only one of the two has a {RECORD}"
    for name in (name for name in wanted | found if name not in ignored):
        old, new = found.get(name), wanted.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            if inner := difference(old, new):
                return f"in its {name}, {inner}"
        elif old != new:
            return f"{name} is {json.dumps(old)}, not {json.dumps(new)}"
    return None


def checksum(file: Path) -> str:
    """Return the SHA-256 of a file."""
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _file(folder: Path, player: str) -> Path | None:
    found = [path for end in ("npz", "onnx") if (path := folder / f"{player}.{end}").is_file()]
    if len(found) > 1:
        raise ValueError(f"{folder} holds both {player}.npz and {player}.onnx; name one of them")
    return found[0] if found else None
