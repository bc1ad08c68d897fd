"""A study on disk, as JSON Lines with one writer, and the header that says which study it is."""

import itertools
import json
import math
import os
import re
import reprlib
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from coin_envs._support.checks import check_int, check_version
from coin_envs._support.files import FilePath, user_path
from coin_envs._support.fingerprints import fingerprint, function_name, unbind
from coin_envs.trials.searchers import IndexedSearch, is_distribution, length, space_of, unwrapped
from coin_envs.trials.trial import describe

_KIND, _FORMAT = "coin_envs.trials", 2
_LONG_RANGE = 100
_BOUNDS = ("lower", "upper", "categories", "sampler", "low", "high", "choices", "log", "step")
# The folders of an absolute path. In quotes, they may hold spaces.
_FOLDERS = re.compile(
    r"""(?<=["'])(?:[A-Z]:)?[/\\][^"'\n]*[/\\]|(?<=[\s(=])(?:/|[A-Z]:\\)[^\s"']+[/\\]"""
)
# For each journal: the header that this process's last call had when it ended, and when it began.
_LAST_CALL: dict[Path, tuple[dict[str, Any], dict[str, Any]]] = {}


class Journal:
    """An open journal.

    Attributes:
        events: Those that it held when it was opened.
        space_compared: Whether the searcher's space could be compared with the journal's.
    """

    def __init__(self, file: BinaryIO, path: Path, study: dict[str, Any]) -> None:
        self.events: list[dict[str, Any]] = []
        self.space_compared = True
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
        event = encode(event)
        if event.get("error"):
            event["error"] = _FOLDERS.sub("", event["error"])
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
                raise self.refusal(f"is damaged at line {number}")
            self.events.append(record)
        return True

    def _check_header(self, header: Any) -> None:
        if not isinstance(header, dict) or header.get("journal") != _KIND:
            raise self.refusal("is not a trial journal, or is damaged at line 1")
        check_version(self._path, check_int("a journal's format", header.get("format"), 1), _FORMAT)
        self.space_compared = None not in (header.get("space"), self._header["space"])
        skipped = {"format"} if self.space_compared else {"format", "space", "sampling", "objects"}
        for key, ours in self._header.items():
            if key in skipped or key not in header:  # older journals have fewer entries
                continue
            if difference := _difference(key, _shorten(header[key]), _shorten(ours)):
                raise self.refusal(f"is another study's journal: {difference}")

    def refusal(self, reason: str) -> ValueError:
        """Return an error that names the file."""
        return ValueError(f"{self._path} {reason}; the file was left as it is")


@contextmanager
def open_journal(path: FilePath, header: Callable[[], dict[str, Any]]) -> Iterator[Journal]:
    """Lock and open a journal, or begin it. `header()` describes the study as it is now."""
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
        # An objective may change what it holds, such as a cache. That makes it no other objective.
        now, (ended, began) = header(), _LAST_CALL.get(path.resolve(), ({}, {}))
        study = began if now == ended else now
        journal = Journal(file, path, study)
        try:
            yield journal
        finally:
            _LAST_CALL[path.resolve()] = header(), study


def _line(record: Any) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _difference(key: str, theirs: Any, ours: Any) -> str | None:
    """Say how an entry of the journal's header differs from this call's, if it does."""
    if key == "module" and "__main__" in (theirs, ours):  # a script may be run or be imported
        return None
    if key in ("arguments", "variables", "objects"):
        # A mended objective may use more variables, or fewer.
        names = theirs.keys() & ours.keys() if key == "variables" else theirs.keys() | ours.keys()
        changed = sorted(name for name in names if theirs.get(name) != ours.get(name))
        whose = "space" if key == "objects" else "objective"
        return f"its {whose} has another {changed[0]!r}" if changed else None
    if json.dumps(theirs) == json.dumps(ours):
        return None
    if isinstance(theirs, list) and isinstance(ours, list):
        pairs = itertools.zip_longest(theirs, ours)
        theirs, ours = next(((a, b) for a, b in pairs if a != b), (theirs, ours))
    short, what = reprlib.Repr(), "objective's module" if key == "module" else key
    short.maxlevel, short.maxstring = 4, 80
    return f"its {what} has {short.repr(theirs)} where this call has {short.repr(ours)}"


def study_header(objective: Any, searcher: Any, scheduler: Any) -> dict[str, Any]:
    """Describe a study's parts as JSON. Raises `TypeError` if its space cannot be compared."""
    inner, space = unwrapped(searcher), space_of(searcher)
    sampling: list[Any] = []
    objects: dict[str, str] = {}

    def outline(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return [[encode(key), outline(item, name or str(key))] for key, item in value.items()]
        if isinstance(value, list):
            return [outline(item, name) for item in value]
        if (
            isinstance(value, range)
            and isinstance(inner, IndexedSearch)
            and value is inner._space[name]
        ):
            return _shorten(value)
        if not is_distribution(value) and holds_objects(value):
            try:
                objects[name] = fingerprint([objects.get(name), value], strict=True)
            except TypeError as error:
                raise TypeError(f"a journal must compare {name!r} in the space: {error}") from None
        if not any(hasattr(value, field) for field in ("sampler", "low", "choices")):
            return encode(value)
        fields = {field: getattr(value, field) for field in _BOUNDS if hasattr(value, field)}
        if "sampler" in fields:
            sampling.append(_sampler_settings(fields["sampler"]))
            fields["sampler"] = type(fields["sampler"]).__name__.lstrip("_")
        return {"type": type(value).__name__, **{k: outline(v, name) for k, v in fields.items()}}

    function, arguments, variables = unbind(objective)
    return {
        "searcher": type(inner).__name__,
        "space": outline(space, ""),
        "seed": getattr(inner, "_seed", None) if isinstance(inner, IndexedSearch) else None,
        "scheduler": None if scheduler is None else type(scheduler).__name__,
        "sampling": sampling,
        "objects": objects,
        "objective": function_name(function),
        "module": getattr(function, "__module__", None),
        "arguments": {name: fingerprint(value) for name, value in arguments.items()},
        "variables": {name: fingerprint(value) for name, value in variables.items()},
    }


def _sampler_settings(sampler: Any) -> dict[str, Any]:
    """A sampler's rounding step, base, mean and deviation, with those of a sampler inside it."""
    names = [name for name in ("q", "base", "mean", "sd") if hasattr(sampler, name)]
    found = {name: encode(getattr(sampler, name)) for name in names}
    if (inner := getattr(sampler, "sampler", None)) is not None:
        found |= {"sampler": type(inner).__name__.lstrip("_"), **_sampler_settings(inner)}
    return found


def holds_objects(value: Any) -> bool:
    """Return whether `encode` keeps only the text of some part of `value`."""
    return '{"$text":' in json.dumps(encode(value))


def _shorten(value: Any) -> Any:
    """Write each long run of evenly spaced integers as {"$range": [start, stop, step]}."""
    if isinstance(value, dict):
        return {key: _shorten(item) for key, item in value.items()}
    if not isinstance(value, list | range):
        return value
    if length(value) > _LONG_RANGE and type(value[0]) is type(value[1]) is int:
        step = value[1] - value[0]
        run = range(value[0], value[0] + step * length(value), step or 1)
        if isinstance(value, range) or value == list(run):
            return {"$range": [run.start, run.stop, step]}
    return [_shorten(item) for item in value]


def encode(value: Any) -> Any:
    """`value` as strict JSON. What JSON lacks becomes an object with one key that starts with $."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": encode(list(value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"$array": [value.dtype.str, list(value.shape), encode(value.ravel().tolist())]}
    if not isinstance(value, Mapping):
        return {"$text": describe(value)}
    if all(isinstance(key, str) and not key.startswith("$") for key in value):
        return {key: encode(item) for key, item in value.items()}
    return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}


def decode(value: Any) -> Any:
    """The inverse of `encode`, except that other objects come back as their text."""
    match value:
        case list():
            return [decode(item) for item in value]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(decode(items))
        case {"$array": [dtype, shape, items]}:
            return np.array(decode(items), dtype).reshape(shape)
        case {"$text": text}:
            return text
        case {"$dict": pairs}:
            return dict(decode(pairs))
        case dict():
            return {key: decode(item) for key, item in value.items()}
    return value
