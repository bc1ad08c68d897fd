"""The manifest: the JSON file that makes a folder of shards a complete dataset."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coin_envs._support.checks import check_int
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.datasets.shards import DTYPES, Shard, file_name

MANIFEST = "manifest.json"
JOURNAL = "unfinished.jsonl"
KIND = "coin_envs.dataset"
VERSION = 1


@dataclasses.dataclass(frozen=True)
class Manifest:
    """`policies` (red's name, blue's) and `seed` are `None` if the episodes came from `write`."""

    rules: Rules
    policies: tuple[str, str] | None
    seed: int | None
    shards: tuple[Shard, ...]

    def text(self) -> str:
        """The contents of the file."""
        entries = {
            "format": KIND,
            "version": VERSION,
            "rules": self.rules.to_dict(),
            "policies": self.policies,
            "seed": self.seed,
            "episodes": sum(shard.episodes for shard in self.shards),
            "shards": [vars(shard) for shard in self.shards],
        }
        return json.dumps({**entries, "sha256": _seal(entries)}, indent=1) + "\n"


def read_manifest(folder: Path) -> tuple[Manifest, str]:
    """The manifest of a complete dataset, and its own checksum."""
    path = folder / MANIFEST
    if not path.is_file():
        raise _no_manifest(folder)
    entries = read_header(path, path.read_bytes())
    with naming_damage(path):
        shards = tuple(read_shard(index, entry) for index, entry in enumerate(entries["shards"]))
        total = check_int("episodes", entries["episodes"], 1)
        if total != sum(shard.episodes for shard in shards):
            raise ValueError(f"its shards do not add up to {total:,} episodes")
        # Other payoffs, or a larger grid, would fit the files and misread them.
        if entries["sha256"] != _seal(entries):
            raise ValueError("its rules, seed or shards were changed after it was written")
        policies = entries["policies"] and tuple(entries["policies"])
        manifest = Manifest(make_rules(**entries["rules"]), policies, entries["seed"], shards)
    return manifest, entries["sha256"]


def read_header(path: Path, text: bytes) -> dict[str, Any]:
    """The entries of a manifest or of a journal's first line, in a version that can be read."""
    with naming_damage(path):
        entries = json.loads(text)
        if not isinstance(entries, dict) or entries.get("format") != KIND:
            raise ValueError(f"its format is not {KIND!r}")
        version = check_int("version", entries["version"], 1)
    if version > VERSION:
        raise ValueError(
            f"{path} has format {version}, and this release reads up to {VERSION}; "
            "upgrade coin-envs"
        )
    return entries


def read_shard(index: int, entry: Any) -> Shard:
    """A shard's entry. Its files' names are fixed by its index, so none leads out of the folder."""
    names, sha256 = [file_name(index, field) for field in DTYPES], dict(entry["sha256"])
    if sorted(sha256) != sorted(names):
        raise ValueError(f"shard {index} must have the files {names}, not {list(sha256)}")
    return Shard(check_int("a shard's episodes", entry["episodes"], 1), sha256)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file's JSON into an error that names the file."""
    try:
        yield
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is no dataset's: {reason}") from None


def _seal(entries: dict[str, Any]) -> str:
    sealed = json.dumps([entries[key] for key in ("rules", "seed", "shards")], sort_keys=True)
    return hashlib.sha256(sealed.encode()).hexdigest()


def _no_manifest(folder: Path) -> Exception:
    if (folder / JOURNAL).exists():
        return ValueError(
            f"{folder} is unfinished: it has no {MANIFEST} yet. If its recording has stopped, "
            "the same call resumes it"
        )
    if folder.is_file():
        return ValueError(f"{folder} is a file; expected a dataset's folder")
    if folder.is_dir():
        return ValueError(f"{folder} is no complete dataset: {folder / MANIFEST} is missing")
    return FileNotFoundError(f"there is no dataset at {folder}")
