"""A dataset's folder while it is written: one writer, a journal, and the manifest last.

Wherever the process dies, the folder holds a complete dataset with its manifest, or no manifest.
"""

import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coin_envs._support.files import FilePath, replacing
from coin_envs.datasets.manifest import (
    JOURNAL,
    KIND,
    MANIFEST,
    VERSION,
    Manifest,
    naming_damage,
    read_header,
    read_shard,
)
from coin_envs.datasets.shards import PART, SHARD_FILE, Shard

TO_OVERWRITE = "overwrite=True (--force on the command line)"
_LOCK = ".coin-envs.lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Folder:
    """A locked folder. It touches no file but those with a dataset's own names."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def unfinished(self) -> tuple[dict[str, Any], dict[int, Shard]]:
        """The settings of a recording that stopped, and its finished shards by index."""
        path = self.path / JOURNAL
        if not path.exists():
            return {}, {}
        first, *lines = path.read_bytes().split(b"\n")
        header = read_header(path, first)
        with naming_damage(path):
            entries = map(json.loads, lines[:-1])  # what follows the last newline was torn
            shards = {entry["index"]: read_shard(entry["index"], entry) for entry in entries}
            return dict(header["settings"]), shards

    def begin(self, settings: dict[str, Any], kept: dict[int, Shard]) -> None:
        """Mark the folder as unfinished, and remove the manifest and all shards but `kept`."""
        header = json.dumps({"format": KIND, "version": VERSION, "settings": settings}) + "\n"
        self._put(JOURNAL, header + "".join(_line(*each) for each in kept.items()))
        (self.path / MANIFEST).unlink(missing_ok=True)
        names = {name for shard in kept.values() for name in shard.sha256}
        for path in self.path.iterdir():
            if SHARD_FILE.fullmatch(path.name) and path.name not in names:
                path.unlink()

    def publish(self, shard: Shard) -> None:
        """Give a written shard's files their names."""
        for name in shard.sha256:
            (self.path / (name + PART)).replace(self.path / name)

    def note(self, index: int, shard: Shard) -> None:
        """Enter a published shard in the journal, so that a resumed recording keeps it."""
        with open(self.path / JOURNAL, "a", encoding="ascii") as journal:
            journal.write(_line(index, shard))

    def finish(self, manifest: Manifest) -> None:
        """Make the dataset complete."""
        self._put(MANIFEST, manifest.text())
        (self.path / JOURNAL).unlink()

    def remove_parts(self) -> None:
        """Remove half-written files."""
        for path in self.path.iterdir():
            if path.suffix == PART and _is_own(path.name):
                path.unlink()

    def _put(self, name: str, text: str) -> None:
        with replacing(self.path / name, partial=self.path / (name + PART)) as part:
            part.write_text(text, encoding="ascii")


@contextmanager
def claim(path: FilePath, overwrite: bool) -> Iterator[Folder]:
    """Make and lock the folder, unless that would put something there at risk."""
    from filelock import FileLock, Timeout

    folder = Folder(Path(path).expanduser().absolute())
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
    # A file of someone else's may bear one of these two names. It is never replaced.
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
