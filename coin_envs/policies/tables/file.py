"""The `.npz` file of a `TablePolicy`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coin_envs._support.archives import load_archive, save_archive
from coin_envs._support.checks import check_int
from coin_envs._support.files import FilePath
from coin_envs.core.boards import board_count
from coin_envs.core.picks import PICK_CODES
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, check_bool, check_player
from coin_envs.core.table import Table
from coin_envs.policies.protocol import SUM_TOLERANCE

_FORMAT = 1
_ENTRIES = ("rules", "player", "seatless", "probs", "update", "start", "horizon")


class SavedTables(NamedTuple):
    """What a file holds.

    Attributes:
        rules: The rules that the tables were made for.
        player: The seat that they were made for, if one was named.
        seatless: Whether they come from a shared-view agent whose seat was not named.
        tables: One table for both seats, or red's and blue's, with equally many memory states.
    """

    rules: Rules
    player: int | None
    seatless: bool
    tables: tuple[Table, ...]


def write_tables(saved: SavedTables, path: FilePath) -> None:
    """Write a file, after putting its contents through the checks that reading will make."""
    tables = saved.tables
    header = {
        "rules": saved.rules.to_dict(),
        "player": saved.player,
        "seatless": saved.seatless,
        "start": [int(table.start) for table in tables],
        "horizon": [table.horizon for table in tables],
    }
    # If only one seat's table depends on the time, the other's is repeated for every step.
    probs = np.stack(np.broadcast_arrays(*(table.probs for table in tables)))
    arrays = {"probs": probs, "update": np.stack([table.update for table in tables])}
    try:
        _parse(header | arrays)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot save this table as {path}: {error}") from None
    save_archive(path, "policy", _FORMAT, header, arrays)


def read_tables(path: Path) -> SavedTables:
    """Read a file. Kernels use its contents as indices, so all of it is checked."""
    entries = load_archive(path, "policy", _FORMAT, _ENTRIES)
    try:
        return _parse(entries)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _parse(entries: dict[str, Any]) -> SavedTables:
    fields, player, seatless, *columns = (entries[name] for name in _ENTRIES)
    rules = make_rules(**fields)
    tables = tuple(_table(rules, *parts) for parts in zip(*columns, strict=True))
    check_int("the number of tables", len(tables), 1, 2)
    player = None if player is None else check_player(player)
    return SavedTables(rules, player, check_bool("seatless", seatless), tables)


def _table(rules: Rules, probs: Any, update: Any, start: Any, horizon: Any) -> Table:
    probs, memories = np.asarray(probs, np.float64), len(update)
    times = len(probs)
    if probs.shape != (times, memories, board_count(rules), rules.num_actions) or not times:
        raise ValueError(
            f"its probabilities have shape {probs.shape}, which does not fit its rules"
        )
    if not ((probs >= 0).all() and (np.abs(probs.sum(axis=-1) - 1) <= SUM_TOLERANCE).all()):
        raise ValueError("it holds rows that are no probabilities")
    if np.shape(update) != (memories, PICK_CODES) or not np.isin(update, range(memories)).all():
        raise ValueError("its memory update leads outside its memory states")
    if horizon is None and times > 1 and (probs == probs[0]).all():
        probs, times = probs[:1], 1  # the table that was repeated for every step
    if horizon is not None or times > 1:
        horizon = check_int("horizon", horizon, 1, times if times > 1 else None)
    start = check_int("start", start, 0, memories - 1)
    return Table(probs, np.asarray(update, np.int64), start, horizon=horizon)
