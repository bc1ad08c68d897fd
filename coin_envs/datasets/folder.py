"""A dataset's folder while it is written: one writer, a journal, and the manifest last.

A dataset that is being replaced stays readable until the new one is. That takes four steps:

1. The new shards are written beside the old ones, with a prefix such as `new-1a2b3c4d.`.
2. A manifest that names this prefix takes the old one's place. Now the new dataset opens.
3. The new files lose their prefix, and so replace the old files.
4. The manifest is written again, without the prefix.

Between steps 2 and 4, a reader looks for each file under both names. So the work may stop anywhere,
for example because Windows refuses to replace a file that a reader has mapped into memory.
"""

import dataclasses
import errno
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from coin_envs._support.files import FilePath, replacing, sync, user_path
from coin_envs.core.rules import Rules
from coin_envs.datasets.manifest import (
    JOURNAL,
    MANIFEST,
    Manifest,
    format_entries,
    naming_damage,
    read_header,
    read_shard,
)
from coin_envs.datasets.shards import PART, SHARD_FILE, Shard

TO_OVERWRITE = "overwrite=True (--force on the command line)"
_LOCK = ".coin-envs.lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Folder:
    """A locked folder. Only files with a dataset's own names are ever changed or removed.

    Attributes:
        path: The folder.
        prefix: What the names of the new shards' files begin with, until `finish`.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.prefix = path, ""

    def unfinished(self) -> tuple[dict[str, Any], dict[int, Shard]]:
        """Return the settings of a recording that stopped, and its finished shards by index.

        This also sets `prefix` to that recording's.
        """
        path = self.path / JOURNAL
        if not path.exists():
            return {}, {}
        first, *lines = path.read_bytes().split(b"\n")
        header = read_header(path, first)
        self.prefix = header["prefix"]
        with naming_damage(path):
            # Whatever follows the last newline was cut short by a crash.
            entries = (json.loads(line) for line in lines[:-1] if line.strip())
            shards = {entry["index"]: read_shard(entry["index"], entry) for entry in entries}
            return dict(header["settings"]), shards

    def begin(self, rules: Rules, settings: dict[str, Any], kept: dict[int, Shard]) -> None:
        """Start a journal that lists `kept`, and remove the other unfinished shards."""
        manifest = self.path / MANIFEST
        in_use = set()
        if manifest.exists():
            in_use = {"", read_header(manifest, manifest.read_bytes())["prefix"]}
        if not kept:
            self.prefix = f"new-{secrets.token_hex(4)}." if in_use else ""
        header = json.dumps({**format_entries(rules, self.prefix), "settings": settings}) + "\n"
        self._put(JOURNAL, header + "".join(_line(*each) for each in kept.items()))
        names = {self.prefix + name for shard in kept.values() for name in shard.sha256}
        self._remove_shards(names, in_use)

    def publish(self, shard: Shard) -> None:
        """Rename a shard's temporary files, now that they are complete."""
        for name in shard.sha256:
            (self.path / (name + PART)).replace(self.path / (self.prefix + name))

    def note(self, index: int, shard: Shard) -> None:
        """Enter a published shard in the journal, so that a resumed recording keeps it."""
        with open(self.path / JOURNAL, "a", encoding="ascii") as journal:
            journal.write(_line(index, shard))

    def finish(self, manifest: Manifest) -> None:
        """Force the shards to disk, write their manifest, and remove the dataset it replaces."""
        names = [name for shard in manifest.shards for name in shard.sha256]
        # A file is missing under the prefix if an earlier call stopped after it had renamed it.
        present = [name for name in names if (self.path / (self.prefix + name)).exists()]
        for name in present:
            sync(self.path / (self.prefix + name))
        self._put(MANIFEST, dataclasses.replace(manifest, prefix=self.prefix).text())
        # The new dataset is complete. The rest only tidies up, so a failure costs only disk space.
        with suppress(OSError):
            (self.path / JOURNAL).unlink()
        self._remove_shards({*names, *(self.prefix + name for name in names)}, set())
        if self.prefix:
            with suppress(OSError):
                for name in present:
                    (self.path / (self.prefix + name)).replace(self.path / name)
                self._put(MANIFEST, manifest.text())

    def remove_parts(self) -> None:
        """Remove half-written files."""
        for path in self.path.iterdir():
            if path.suffix == PART and _is_own(path.name):
                path.unlink()

    def _remove_shards(self, keep_names: set[str], keep_prefixes: set[str]) -> None:
        for path in self.path.iterdir():
            match = SHARD_FILE.fullmatch(path.name)
            if match and path.name not in keep_names and match["prefix"] not in keep_prefixes:
                with suppress(OSError):  # a later writer removes a file that is in use now
                    path.unlink()

    def _put(self, name: str, text: str) -> None:
        """Write a file whole. On the disk, it follows earlier renames and precedes later ones."""
        self._sync_names()
        with replacing(self.path / name, partial=self.path / (name + PART)) as part:
            part.write_text(text, encoding="ascii")
        self._sync_names()

    def _sync_names(self) -> None:
        with suppress(OSError):  # Windows and some network file systems cannot sync a folder
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def claim(path: FilePath, overwrite: bool) -> Iterator[Folder]:
    """Make and lock the folder. Refuse one that holds files, unless `overwrite` allows them."""
    from filelock import FileLock, Timeout

    folder = Folder(user_path(path).absolute())
    _check_free(folder.path, overwrite)  # before the lock, which would leave a file there
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"{folder.path} is in use: another run is writing there") from None
    with held:
        _check_free(folder.path, overwrite)
        folder.remove_parts()
        try:
            yield folder
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            advice = f"{error.strerror}; make room and repeat the call"
            raise OSError(error.errno, advice, str(folder.path)) from error
        finally:
            folder.remove_parts()


def _check_free(folder: Path, overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ValueError(f"{folder} is a file; a dataset needs a folder")
    names = {path.name for path in folder.iterdir()}
    # Another program's file may have one of these two names. Such a file is never replaced.
    if MANIFEST in names:
        read_header(folder / MANIFEST, (folder / MANIFEST).read_bytes())
    if JOURNAL in names:
        read_header(folder / JOURNAL, (folder / JOURNAL).read_bytes().partition(b"\n")[0])
    if overwrite:
        return
    if MANIFEST in names:
        raise ValueError(f"{folder} already holds a dataset; to replace it, use {TO_OVERWRITE}")
    if JOURNAL in names:
        return
    for name in sorted(names):
        if not (name.startswith(".") or (name.endswith(PART) and _is_own(name))):
            raise ValueError(
                f"{folder} is not empty: it holds {name!r}. Choose a new folder, or use "
                f"{TO_OVERWRITE}, which removes nothing but a dataset's own files"
            )


def _is_own(name: str) -> bool:
    name = name.removesuffix(PART)
    return name in (MANIFEST, JOURNAL) or SHARD_FILE.fullmatch(name) is not None


def _line(index: int, shard: Shard) -> str:
    return json.dumps({"index": index, **vars(shard)}) + "\n"
