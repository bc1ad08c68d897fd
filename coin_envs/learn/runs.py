"""A run's folder, from which a run that was stopped goes on.

Every file is replaced in one step. `run.json` is written first, to say that the run is unfinished,
and again last, to say that it is finished. `policies/folders.py` reads it.
"""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from coin_envs._support.files import replacing
from coin_envs._version import __version__
from coin_envs.core.rules import SEATS
from coin_envs.learn.plan import Row, Weights
from coin_envs.learn.result import TrainResult, write_history
from coin_envs.learn.saving import SUFFIXES, PolicyWriter
from coin_envs.policies import folders
from coin_envs.policies.protocol import Policy

_STATE, _HISTORY, _CURVE = "state.npz", "history.csv", "curve.png"
_CHECKPOINTS, _SO_FAR, _LOCK = "checkpoints", "so_far", ".lock"
_POLICIES = tuple(f"{player}.{suffix}" for player in SEATS for suffix in SUFFIXES)
_FILES = (_STATE, _HISTORY, _CURVE, *_POLICIES)
_SHORTEST_GAP = 2.0  # seconds between two saves
_GAP_PER_SAVE = 100  # the gap is at least this many times as long as the last save took


@dataclass(kw_only=True)
class Progress:
    """How far a run has come.

    Attributes:
        history: Its rows so far.
        checkpoints: The steps or updates, and the weights, of each one so far.
        seconds: The time spent playing and learning.
        state: The trainer's state, while the run is under way.
        weights: The result's weights, once the training is over.
    """

    history: list[Row] = field(default_factory=list)
    checkpoints: list[tuple[int, list[Weights]]] = field(default_factory=list)
    seconds: float = 0.0
    state: Any = None
    weights: list[Weights] | None = None


class RunFolder:
    """The folder of one run.

    Args:
        path: The folder, which need not exist.
        run: What `describe_plan` returned, and under "files" the names of the policies' files.
    """

    def __init__(self, path: Path, run: dict[str, Any]) -> None:
        self.shown, self.path, self.run = path, path.absolute(), run
        self._writer, self._due = PolicyWriter(), 0.0

    @property
    def files(self) -> dict[str, Path]:
        """Where the parts of the result go."""
        policies = dict(zip(SEATS, self.run["files"], strict=False))
        named = {**policies, "history": _HISTORY, "curve": _CURVE}
        return {part: self.shown / name for part, name in named.items()}

    @property
    def finished(self) -> bool:
        """Whether the folder holds a finished run."""
        record = folders.read_record(self.path)
        return record is not None and record["finished"]

    @property
    def begun(self) -> bool:
        """Whether any training has been saved."""
        return (self.path / _STATE).exists()

    def check(self, force: bool) -> None:
        """Refuse a folder that holds another run, unless `force` allows to replace that."""
        if seeds := folders.seed_paths(self.path):
            raise ValueError(f"{self.shown} holds runs for seeds, such as {seeds[0].name}")
        if force:
            return
        advice = "choose another folder or delete this one, as --force does"
        record = folders.read_record(self.shown)
        if record is None:
            if found := [name for name in _FILES if (self.path / name).exists()] or self._copies():
                raise ValueError(f"{self.shown} already holds {Path(found[0]).name}; {advice}")
        elif difference := folders.difference(record["run"], self.run):
            raise ValueError(f"{self.shown} holds another run: {difference}; {advice}")
        elif record["finished"]:
            folders.policy_files(self.shown)  # which refuses one that is no longer whole
            if not self.begun:
                raise ValueError(f"{self.shown} has lost its {_STATE}; {advice}")

    def claim(self, force: bool) -> None:
        """Mark the folder as this run's. With `force`, the run starts from its beginning."""
        if not force and self.finished:
            return
        self.path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self.check(force)  # again, since another run may have come first
            if force or not self.begun:
                (self.path / _STATE).unlink(missing_ok=True)
                self._write_record(None)
                for name in _FILES:
                    (self.path / name).unlink(missing_ok=True)
                self._remove(self._copies())

    def release(self) -> None:
        """Undo `claim`, for a run that failed before anything was saved."""
        with suppress(OSError, ValueError):
            with self._locked():
                (self.path / folders.RECORD).unlink()
                self._remove(self._copies())
            (self.path / _LOCK).unlink(missing_ok=True)
            self.path.rmdir()

    @contextmanager
    def opened(self) -> Iterator[Progress]:
        """Keep other runs out of a folder that was claimed, and yield what was last saved."""
        if folders.read_record(self.path) is None:
            raise ValueError(f"{self.path} is gone; the workers must share the caller's disk")
        if self.finished:
            self.check(force=False)
            yield self._load()
            return
        with self._locked():
            self.check(force=False)
            for left in self.path.glob(".partial-*"):  # by a run that was killed
                shutil.rmtree(left) if left.is_dir() else left.unlink()
            self._due = time.monotonic() + _SHORTEST_GAP
            yield self._load() if self.begun else Progress()

    def save_if_due(self, progress: Progress) -> None:
        """Save, if enough time has passed since the last save."""
        if time.monotonic() >= self._due:
            self.save(progress)

    def save(self, progress: Progress) -> None:
        """Write the history, and the state to go on from."""
        began = time.monotonic()
        arrays: dict[str, np.ndarray] = {}

        def set_aside(array: np.ndarray) -> dict[str, str]:
            arrays[name := str(len(arrays))] = array
            return {"$array": name}

        text = json.dumps({"run": self.run, "progress": vars(progress)}, default=set_aside)
        with replacing(self.path / _STATE) as partial, partial.open("wb") as file:
            np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)  # type: ignore[arg-type]
        write_history(progress.history, self.path / _HISTORY)
        now = time.monotonic()
        self._due = now + max(_SHORTEST_GAP, _GAP_PER_SAVE * (now - began))

    def save_copy(self, count: int | None, policies: Sequence[Policy]) -> None:
        """Write the policies of a checkpoint, or with `None` the latest, into a subfolder."""
        target = self.path / (_SO_FAR if count is None else f"{_CHECKPOINTS}/{count}")
        partial = self.path / ".partial-copy"
        partial.mkdir(exist_ok=True)
        self._save_policies(policies, partial)
        if target.exists():
            self._remove([target])
        target.parent.mkdir(exist_ok=True)
        partial.rename(target)

    def finish(self, result: TrainResult) -> None:
        """Write the result's files, and then mark the run as finished."""
        from coin_envs._support.figures import save_figure

        self._save_policies(result.seats[: len(result.learners)], self.path)
        result.to_csv(self.path / _HISTORY)
        save_figure(result.plot(), self.path / _CURVE)
        self._remove(list(self.path.glob(_SO_FAR)))
        self._write_record({name: folders.checksum(self.path / name) for name in self.run["files"]})

    def _load(self) -> Progress:
        path = self.path / _STATE
        try:
            with np.load(path, allow_pickle=False) as file:
                saved = json.loads(
                    file["header"].tobytes(),
                    object_hook=lambda each: file[each["$array"]] if "$array" in each else each,
                )
            if difference := folders.difference(saved["run"], self.run):
                raise ValueError(f"it is from another run: {difference}")
            return Progress(**saved["progress"])
        except Exception as error:  # on damaged input, zipfile and NumPy raise many kinds
            raise ValueError(f"cannot go on from {path}: {error}") from None

    def _write_record(self, checksums: dict[str, str] | None) -> None:
        record = {
            "format": "coin_envs.run",
            "version": folders.FORMAT,
            "release": __version__,
            "finished": checksums is not None,
            "sha256": checksums or {},
            "run": self.run,
        }
        with replacing(self.path / folders.RECORD) as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n", "utf-8")

    def _save_policies(self, policies: Sequence[Policy], folder: Path) -> None:
        for policy, name in zip(policies, self.run["files"], strict=True):
            self._writer.save(policy, folder / name)

    def _copies(self) -> list[Path]:
        """The folders that `save_copy` may have written."""
        checkpoints = self.path.glob(f"{_CHECKPOINTS}/*")
        return [*self.path.glob(_SO_FAR), *(each for each in checkpoints if each.name.isdecimal())]

    def _remove(self, copies: Sequence[Path]) -> None:
        """Delete the policies in those folders, and the folders unless they hold anything else."""
        for folder in copies:
            for name in _POLICIES:  # red's goes first, so that the rest cannot be taken for a run
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            held = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise ValueError(f"{self.shown} is in use: another run is writing there") from None
        with held:
            yield


def check_other_seeds(parent: Path, runs: Sequence[RunFolder]) -> None:
    """Refuse a folder for seeds that holds anything that a league would mix up with these runs."""
    if found := [name for name in (folders.RECORD, *_POLICIES) if (parent / name).exists()]:
        raise ValueError(f"{parent} holds a run of its own ({found[0]}); choose another folder")
    for other in folders.seed_paths(parent):
        if other not in [run.shown for run in runs] and any(other.iterdir()):
            record = folders.read_record(other)
            if difference := folders.difference(record and record["run"], runs[0].run, "seed"):
                raise ValueError(
                    f"{other} holds a run that is not of this group: {difference}; move it away, "
                    "or choose another folder"
                )
