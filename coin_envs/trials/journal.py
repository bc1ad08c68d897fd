"""A study's events on disk, as JSON Lines with one writer."""

import json
import os
import reprlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from coin_envs._support.files import FilePath, user_path
from coin_envs.trials.values import shorten

_KIND = "coin_envs.trials"
_FORMATS = (1, 2)  # 2 is written only for a space with a long range


class Journal:
    """An open journal. `events` are those that it held when it was opened."""

    def __init__(self, file: BinaryIO, path: Path, study: dict[str, Any]) -> None:
        self.events: list[dict[str, Any]] = []
        self._file, self._path, self._crc = file, path, 0
        version = 2 if '{"$range":' in json.dumps(study) else 1
        self._header = {"journal": _KIND, "format": version, **study}
        file.seek(0)
        end, last = 0, b""
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            if not self._accept(number, line, first=not last):
                break
            end, last = file.tell(), line
        # Change the file only now, when every line has been checked.
        file.seek(end)
        file.truncate()
        if not last:
            self._write(_line(self._header))
        elif not last.endswith(b"\n"):
            self._write(b"\n")

    def append(self, event: dict[str, Any]) -> None:
        """Write `event` so that it survives a kill, and a trial's end also a power cut."""
        self._crc = zlib.crc32(_line(event), self._crc)
        self._write(_line({**event, "crc": self._crc}))
        if event["event"] == "end":
            os.fsync(self._file.fileno())

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()

    def _accept(self, number: int, line: bytes, *, first: bool) -> bool:
        """Check and keep one line. Return false if a crash cut it short."""
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        torn = record is None and not line.endswith(b"\n")
        if first:
            # Some other one-line file must not pass for a torn header.
            if torn and _line(self._header).startswith(line):
                return False
            self._check_header(record)
        elif torn:
            return False
        else:
            stored = record.pop("crc", None) if isinstance(record, dict) else None
            self._crc = zlib.crc32(_line(record), self._crc)
            if stored != self._crc:
                raise self._refusal(f"is damaged at line {number}")
            self.events.append(record)
        return True

    def _check_header(self, header: Any) -> None:
        if not isinstance(header, dict) or header.get("journal") != _KIND:
            raise self._refusal("is not a trial journal, or is damaged at line 1")
        if header.get("format") not in _FORMATS:
            raise self._refusal(
                f"has format {header.get('format')!r}, but this release reads 1 and 2"
            )
        short = reprlib.Repr()
        short.maxlevel = 4
        for key, ours in self._header.items():
            if key == "format" or (key == "sampling" and key not in header):
                continue  # the first release wrote no "sampling"
            theirs, ours = shorten(header.get(key)), shorten(ours)
            if json.dumps(theirs) != json.dumps(ours):
                theirs, ours = _first_difference(theirs, ours)
                raise self._refusal(
                    f"is another study's journal: its {key} has {short.repr(theirs)} "
                    f"where this call has {short.repr(ours)}"
                )

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(f"{self._path} {reason}; the file was left as it is")


@contextmanager
def open_journal(path: FilePath, study: dict[str, Any]) -> Iterator[Journal]:
    """Lock and open the journal of `study`, or begin it."""
    from filelock import FileLock, Timeout

    path = user_path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder; journal= is the path of a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path.resolve()}.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        raise ValueError(f"{path} is in use: another run is writing to this journal") from None
    with held, open(path, "a+b") as file:
        yield Journal(file, path, study)


def _line(record: Any) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _first_difference(theirs: Any, ours: Any) -> tuple[Any, Any]:
    """Of two spaces, the first entries that differ; of anything else, the two themselves."""
    if isinstance(theirs, list) and isinstance(ours, list):
        pairs = zip([*theirs, None], [*ours, None], strict=False)
        return next(((a, b) for a, b in pairs if a != b), (theirs, ours))
    return theirs, ours
