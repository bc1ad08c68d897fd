"""Export a dataset as one Parquet file."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from coin_envs._support.extras import require
from coin_envs._support.files import replacing
from coin_envs.core.rules import Rules, check_bool
from coin_envs.policies.play.episodes import episode_bytes

_VERSION = 1
_GROUP_BYTES = 2**24
_ROW_LIMIT = 2**28


class Dataset(Protocol):
    """What the export needs of an `EpisodeDataset`."""

    rules: Rules
    policies: tuple[str, ...] | None
    seed: int | None

    def _read(self, positions: np.ndarray) -> dict[str, Any]: ...

    def _batches(self, size: int) -> Iterator[np.ndarray]: ...


def export_parquet(data: Dataset, path: Path, overwrite: bool) -> None:
    """Write a row group at a time. A failure leaves what was at `path`."""
    arrow, parquet = require("pyarrow", "export"), require("pyarrow.parquet", "export")
    if not check_bool("overwrite", overwrite) and path.exists():
        raise ValueError(f"{path} exists; to replace it, use overwrite=True")
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: expected a file's name in a folder that exists")
    size = episode_bytes(data.rules, data.rules.max_steps)
    if size > _ROW_LIMIT:
        raise ValueError(f"an episode takes {size // 2**20:,} MiB, and a row's limit is 256 MiB")
    about = {
        "version": _VERSION,
        "rules": data.rules.to_dict(),
        "policies": data.policies,
        "seed": data.seed,
        "shapes": {name: array.shape[1:] for name, array in data._read(np.arange(0)).items()},
    }
    tables = (
        arrow.table(
            {name: _column(arrow, array) for name, array in data._read(episodes).items()},
            metadata={"coin_envs": json.dumps(about)},
        )
        for episodes in data._batches(_GROUP_BYTES // size)
    )
    first = next(tables)
    with replacing(path) as part, parquet.ParquetWriter(part, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _column(arrow: Any, array: np.ndarray) -> Any:
    # Flat lists: nested ones take five times the room and twice the time.
    values = arrow.array(array.ravel())
    if array.ndim == 1:
        return values
    return arrow.FixedSizeListArray.from_arrays(values, array[0].size)
