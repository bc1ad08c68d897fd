"""`write`: check episodes that were played elsewhere against the rules, and store them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs._support.files import FilePath
from coin_envs.core.boards import is_possible, is_possible_start, pack_board
from coin_envs.core.observation import read_boards
from coin_envs.core.picks import pack_steps
from coin_envs.core.presets import differences, make_rules
from coin_envs.core.replay import check_steps
from coin_envs.core.rules import Rules, check_bool, check_two_player_grid
from coin_envs.core.transition import ABSENT, Board, Picks
from coin_envs.datasets.folder import TO_OVERWRITE, claim
from coin_envs.datasets.items import ARRAYS
from coin_envs.datasets.manifest import Manifest
from coin_envs.datasets.reading import EpisodeDataset
from coin_envs.datasets.shards import write_shard
from coin_envs.policies.play.episodes import Episodes, Trace, episode_bytes
from coin_envs.policies.protocol import SUM_TOLERANCE

_CHECK_BYTES = 2**23  # of episodes that are checked at once
_REWARD_ROUNDING = 1e-6  # of the largest payoff: a trainer may have summed in float64

_Require = Callable[[np.ndarray, str], None]


def write(
    path: FilePath,
    episodes: Episodes | Iterable[Episodes],
    *,
    shard_size: int = 100_000,
    overwrite: bool = False,
) -> EpisodeDataset:
    """Store episodes that you played yourself as a dataset.

    Every step is checked against the episodes' rules. If one fails, nothing is stored. The rules
    must be those of two players on a grid; `record` stores the other games.

    Args:
        path: The dataset's folder. It must be new or empty, unless `overwrite` is true.
        episodes: An `Episodes`, or an iterable of them that all have the same rules.
        shard_size: The most episodes in one shard.
        overwrite: Whether to replace a dataset or an unfinished recording. A dataset stays
            readable until the new one is complete, so `episodes` may be read from it.

    Returns:
        The finished dataset, opened.

    Raises:
        TypeError: If `episodes` are not `Episodes`, or an array has the wrong kind of values.
        ValueError: If a step is impossible under the rules; the message names the episode and the
            step. Also if the folder is in use, or holds something that this call may not replace.
    """
    size = check_int("shard_size", shard_size, 1)
    source = episodes if isinstance(episodes, Iterable) else [episodes]
    with claim(path, check_bool("overwrite", overwrite)) as folder:
        if not overwrite and folder.unfinished()[1]:
            raise ValueError(
                f"{folder.path} holds an unfinished recording; to replace it, use {TO_OVERWRITE}"
            )
        batches = map(_check_type, source)
        first = next(batches, None)
        if first is None:
            raise ValueError("there are no episodes to write")
        rules = make_rules(first.rules)
        why = "it reads boards from observations, and checks them, only for two on a grid"
        check_two_player_grid(rules, "datasets.write", f"{why}; use datasets.record")
        pieces = _pieces(rules, itertools.chain([first], batches), size)
        shards = tuple(
            write_shard(folder.path, index, rules, map(itemgetter(1), group))
            for index, group in itertools.groupby(pieces, itemgetter(0))
        )
        if not shards:
            raise ValueError("there are no episodes to write")
        folder.begin(rules, {}, {})
        for shard in shards:
            folder.publish(shard)
        folder.finish(Manifest(rules, None, None, shards))
        return EpisodeDataset(folder.path)


def _check_type(batch: object) -> Episodes:
    if not isinstance(batch, Episodes):
        raise TypeError(
            f"write takes coin_envs.Episodes or an iterable of them, got {type(batch).__name__}"
        )
    return batch


def _pieces(
    rules: Rules, batches: Iterable[Episodes], shard_size: int
) -> Iterator[tuple[int, Trace]]:
    """Checked traces, each within one shard, and that shard's index."""
    most, done = max(1, _CHECK_BYTES // episode_bytes(rules, rules.max_steps)), 0
    for batch in batches:
        if changed := differences(make_rules(batch.rules), rules):
            raise ValueError(f"a dataset has one set of rules, but episode {done} has {changed}")
        arrays, start = _checked_arrays(rules, batch), 0
        while start < len(batch):
            count = min(most, len(batch) - start, shard_size - done % shard_size)
            piece = {name: array[start : start + count] for name, array in arrays.items()}
            yield done // shard_size, _compact(rules, piece, done)
            start, done = start + count, done + count


def _checked_arrays(rules: Rules, episodes: Episodes) -> dict[str, np.ndarray]:
    """The fields of `episodes` as arrays of numbers, with the shapes that `rules` call for."""
    arrays = {name: np.asarray(getattr(episodes, name)) for name in ARRAYS}
    count, steps = len(np.atleast_1d(arrays["actions"])), rules.max_steps
    for name, array in arrays.items():
        each = (steps + 1, 2, *rules.obs_shape) if name == "obs" else (steps, 2)
        if array.dtype.kind not in ("iu" if name == "actions" else "biuf"):
            kind = "integers" if name == "actions" else "numbers"
            hint = " (NaN where it is unknown)" if name == "action_prob" else ""
            raise TypeError(f"{name} must be an array of {kind}{hint}, got {array.dtype}")
        if array.shape != (count, *each):
            raise ValueError(
                f"{name} has shape {array.shape}; {count} whole episodes under these rules "
                f"have {(count, *each)}"
            )
    return arrays


def _compact(rules: Rules, given: dict[str, np.ndarray], first: int) -> Trace:
    """Check and convert what `_checked_arrays` gave. Errors number the episodes from `first`."""
    require = partial(_require, first)
    _check_ranges(rules, given, require)
    actions = given["actions"].astype(np.uint32)
    red, blue = actions[..., 0], actions[..., 1]
    picks = Picks._make(
        given[name][..., p] != 0 for p in (0, 1) for name in ("took_own", "took_other")
    )
    boards = read_boards(rules, given["obs"][:, :, 0], red, picks)
    shown = (boards.red != ABSENT) & (boards.blue != ABSENT) & is_possible(rules, boards)
    require(shown, "red's obs shows no board that these rules can give")
    steps = np.array(pack_steps(np, picks.took, (red, blue)), np.uint16)
    probs = given["action_prob"].astype(np.float32)
    made = Trace(rules, np.stack(pack_board(boards)), steps, probs)
    spelled = made.episodes()
    require(
        given["obs"] == spelled.obs,
        f"obs is not one board as red and blue see it under obs_view={rules.obs_view!r}",
    )
    _check_play(rules, boards, (red, blue), picks, require)
    slack = _REWARD_ROUNDING * np.abs(rules.payoffs).max()
    require(
        np.abs(given["rewards"] - spelled.rewards) <= slack,
        "rewards are not what the payoffs give for the coins taken",
    )
    return made


def _check_ranges(rules: Rules, given: dict[str, np.ndarray], require: _Require) -> None:
    actions, probs = given["actions"], given["action_prob"]
    require(
        (actions >= 0) & (actions < rules.num_actions),
        f"actions must be from 0 to {rules.num_actions - 1}",
    )
    require(
        ~((probs < 0) | (probs > 1 + SUM_TOLERANCE)),
        "action_prob must be from 0 to 1, or NaN; it is no log-probability",
    )
    for name in ("took_own", "took_other"):
        require((given[name] == 0) | (given[name] == 1), f"{name} must be true or false")


def _check_play(
    rules: Rules,
    boards: Board,
    actions: tuple[np.ndarray, np.ndarray],
    picks: Picks,
    require: _Require,
) -> None:
    """Check that some random draws lead from each board to the next, with those picks."""
    first = Board._make(cells[:, :1] for cells in boards)
    if rules.start == "distinct":
        apart = first.red != first.blue
        require(apart, "obs shows both players on one cell, under start='distinct'")
    require(is_possible_start(rules, first), "obs shows a board that no reset can give")
    before = Board._make(cells[:, :-1] for cells in boards)
    after = Board._make(cells[:, 1:] for cells in boards)
    possible = check_steps(rules, before, after, actions, picks)
    require(
        possible.moves,
        f"the next obs does not show the players where their actions lead, under {rules.moves} "
        f"and edges={rules.edges!r}",
    )
    require(possible.picks, "took_own and took_other are not the coins that the players reach")
    require(possible.coins, "the next obs does not show the coins as this step leaves them")


def _require(first: int, holds: np.ndarray, message: str) -> None:
    """Raise at the first episode and step at which `holds` (E, steps, ...) is false."""
    if not holds.all():
        episode, step = np.unravel_index(holds.argmin(), holds.shape)[:2]
        raise ValueError(f"episode {first + int(episode)}, step {step}: {message}")
