"""The manifest: the JSON file that makes a folder of shards a complete dataset."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coin_envs._support.checks import check_int, check_version
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, is_two_player_grid
from coin_envs.datasets.shards import FIELDS, PREFIX, Shard, file_name

MANIFEST = "manifest.json"
JOURNAL = "unfinished.jsonl"
KIND = "coin_envs.dataset"
VERSION = 3


@dataclasses.dataclass(frozen=True)
class Manifest:
    """What a dataset holds.

    Attributes:
        rules: The rules of its episodes.
        policies: The name of each seat's policy, or `None` if `write` made it.
        seed: The recording's seed, or `None` if `write` made it.
        shards: Its shards, in order.
        prefix: What its files' names may begin with while it replaces another dataset.
    """

    rules: Rules
    policies: tuple[str, ...] | None
    seed: int | None
    shards: tuple[Shard, ...]
    prefix: str = ""

    def text(self) -> str:
        """Return the contents of the file."""
        entries = {
            **format_entries(self.rules, self.prefix),
            "rules": self.rules.to_dict(),
            "policies": self.policies,
            "seed": self.seed,
            "episodes": sum(shard.episodes for shard in self.shards),
            "shards": [vars(shard) for shard in self.shards],
        }
        return json.dumps({**entries, "sha256": _seal(entries)}, indent=1) + "\n"


def format_entries(rules: Rules, prefix: str) -> dict[str, Any]:
    """Return the first entries of a manifest or a journal, in the oldest format that can hold it.

    Format 2 added the prefix, and format 3 more players and the room.
    """
    if not is_two_player_grid(rules):
        return {"format": KIND, "version": 3, "prefix": prefix}
    return {"format": KIND, **({"version": 2, "prefix": prefix} if prefix else {"version": 1})}


def read_manifest(folder: Path) -> tuple[Manifest, str]:
    """Return the manifest of a complete dataset, and the checksum that it carries."""
    path = folder / MANIFEST
    if not path.is_file():
        raise _no_manifest(folder)
    entries = read_header(path, path.read_bytes())
    with naming_damage(path):
        shards = tuple(read_shard(index, entry) for index, entry in enumerate(entries["shards"]))
        total = check_int("episodes", entries["episodes"], 1)
        if total != sum(shard.episodes for shard in shards):
            raise ValueError(f"its shards do not add up to {total:,} episodes")
        # With edited payoffs or a larger grid, the files would still open and give wrong values.
        if entries["sha256"] != _seal(entries):
            raise ValueError("its rules, seed or shards were changed after it was written")
        policies = entries["policies"] and tuple(entries["policies"])
        rules = make_rules(**entries["rules"])
        manifest = Manifest(rules, policies, entries["seed"], shards, entries["prefix"])
    return manifest, entries["sha256"]


def read_header(path: Path, text: bytes) -> dict[str, Any]:
    """Parse a manifest, or a journal's first line, and check its format. "prefix" is always set."""
    with naming_damage(path):
        entries = json.loads(text)
        if not isinstance(entries, dict) or entries.get("format") != KIND:
            raise ValueError(f"its format is not {KIND!r}")
        version = check_int("version", entries["version"], 1)
    check_version(path, version, VERSION)
    with naming_damage(path):
        prefix = entries["prefix"] if version > 1 else ""
        if not re.fullmatch(PREFIX, prefix):
            raise ValueError(f"{prefix!r} is not a prefix of shards")
    return {**entries, "prefix": prefix}


def read_shard(index: int, entry: Any) -> Shard:
    """Check a shard's entry. Its index fixes its files' names, so none can leave the folder."""
    names, sha256 = [file_name(index, field) for field in FIELDS], dict(entry["sha256"])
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
        raise ValueError(f"{path} is damaged, or does not belong to a dataset: {reason}") from None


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
        return ValueError(f"{folder} is not a complete dataset: {folder / MANIFEST} is missing")
    return FileNotFoundError(f"there is no dataset at {folder}")
