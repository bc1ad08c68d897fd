"""`TablePolicy`: a policy held as a table of probabilities, and its file format."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from coin_envs._support.archives import load_archive, save_archive
from coin_envs._support.checks import check_int
from coin_envs._support.files import FilePath, user_path
from coin_envs.core.boards import board_count, board_index
from coin_envs.core.params import params_of
from coin_envs.core.picks import PICK_CODES, pick_code
from coin_envs.core.presets import PRESETS, make_rules
from coin_envs.core.rules import Rules, check_bool, check_player
from coin_envs.core.table import Table
from coin_envs.core.transition import Picks
from coin_envs.policies.conversion import convert
from coin_envs.policies.protocol import PlayerView, Policy, are_probabilities, name_of
from coin_envs.policies.tabulation import tabulate
from coin_envs.policies.translation import BuiltPolicy, match_moves
from coin_envs.policies.views import own_board

_FORMAT = 1


class TablePolicy(BuiltPolicy):
    """A solvable policy as a table: as fast to play as a script, and saved by `save_policy`.

    Make one with `from_policy`. Its memory is 0 before the first step, and then one more than the
    memory state of the policy that it was made from.
    """

    rules: Rules
    _tables: tuple[Table, ...]  # one for both seats, or red's and blue's
    _seatless: bool  # made from a shared-view function whose seat was not named

    def __init__(self) -> None:
        raise TypeError("make a TablePolicy with TablePolicy.from_policy(policy, rules=...)")

    @classmethod
    def from_policy(cls, policy: Any, *, rules: str | Rules | None = None) -> "TablePolicy":
        """Tabulate a solvable policy under `rules`: by default its own, or else "default"."""
        policy = policy_from(policy)
        built = isinstance(policy, BuiltPolicy)
        game = make_rules(rules or (built and policy.rules) or PRESETS["default"])
        red, blue = (tabulate(policy, game, player) for player in (0, 1))
        same = all(
            np.array_equal(getattr(red, field.name), getattr(blue, field.name))
            for field in dataclasses.fields(Table)
        )
        made = table_policy(name_of(policy), game, (red,) if same else (red, blue))
        if built and policy.needs_seat(game):
            made._seatless, made.source = True, policy.source
        return made

    def check_game(self, game: Rules) -> None:
        super().check_game(game)
        if (self.rules.spawn, game.spawn) == ("free", "anywhere"):
            raise self.misfit("spawn='free', and its table lacks the boards of spawn='anywhere'")
        for table in self._tables:
            if table.horizon is not None and game.max_steps > table.horizon:
                raise self.misfit(f"episodes of {table.horizon} steps, not {game.max_steps}")

    def needs_seat(self, game: Rules) -> bool:
        return self._seatless and self.player is None

    def initial_memory(self, n: int) -> Any:
        return None if self.memory_states == 1 else np.zeros(n, np.int64)

    def act_at_home(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        table = self._tables[view.player % len(self._tables)]
        boards = board_index(np, params_of(self.rules), own_board(view))
        time = view.t if len(table.probs) > 1 else 0
        if memory is None:
            return table.probs[time, 0, boards], None
        own, other = view.took_own, view.took_other
        code = pick_code(np, Picks(own[0], other[0], own[1], other[1]))
        state = np.where(memory == 0, table.start, table.update[memory - 1, code])
        return table.probs[time, state, boards], state + 1

    def table(self, game: Rules, player: int) -> Table:
        self.check_game(game)
        table = self._tables[(player if self.player is None else self.player) % len(self._tables)]
        if self.rules.moves == game.moves:
            return table
        return dataclasses.replace(table, probs=match_moves(table.probs, self.rules, game))


def policy_from(obj: Any, output: str | None = None) -> Policy:
    """Load a table if `obj` is the path of one, and `convert` anything else."""
    if isinstance(obj, str | os.PathLike) and user_path(obj).suffix.lower() == ".npz":
        return load_table(user_path(obj))
    return convert(obj, output)


def table_policy(name: str, rules: Rules, tables: tuple[Table, ...]) -> TablePolicy:
    """A policy of whole-board tables: one for both seats, or red's and blue's."""
    policy = TablePolicy.__new__(TablePolicy)
    policy.name, policy.rules, policy._seatless = name, rules, False
    policy._tables = tuple(table.over(board_count(rules)) for table in tables)
    memories = len(tables[0].update)
    policy.memory_states = 1 if memories == 1 else memories + 1
    return policy


def save_table(policy: TablePolicy, path: FilePath) -> None:
    """Write a table to a versioned `.npz`."""
    tables = policy._tables
    header = {
        "rules": policy.rules.to_dict(),
        "player": policy.player,
        "seatless": policy._seatless,
        "start": [table.start for table in tables],
        "horizon": [table.horizon for table in tables],
    }
    probs = np.stack(np.broadcast_arrays(*(table.probs for table in tables)))
    arrays = {"probs": probs, "update": np.stack([table.update for table in tables])}
    save_archive(path, "policy", _FORMAT, header, arrays)


def load_table(path: Path) -> TablePolicy:
    """Read what `save_table` wrote. Kernels index by its contents, so all of it is checked."""
    names = ("rules", "player", "seatless", "probs", "update", "start", "horizon")
    fields, player, seatless, *columns = load_archive(path, "policy", _FORMAT, names).values()
    try:
        rules = make_rules(**fields)
        tables = tuple(_checked(rules, *parts) for parts in zip(*columns, strict=True))
        check_int("the number of tables", len(tables), 1, 2)
        policy = table_policy(path.stem, rules, tables)
        policy.player = None if player is None else check_player(player)
        policy._seatless, policy.source = check_bool("seatless", seatless), path.resolve()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return policy


def _checked(rules: Rules, probs: Any, update: Any, start: Any, horizon: Any) -> Table:
    probs, memories = np.asarray(probs, np.float64), len(update)
    times = len(probs)
    if probs.shape != (times, memories, board_count(rules), rules.num_actions) or not times:
        raise ValueError(
            f"its probabilities have shape {probs.shape}, which does not fit its rules"
        )
    if not are_probabilities(probs).all():
        raise ValueError("it holds rows that are no probabilities")
    if np.shape(update) != (memories, PICK_CODES) or not np.isin(update, range(memories)).all():
        raise ValueError("its memory update leads outside its memory states")
    if horizon is not None or times > 1:
        horizon = check_int("horizon", horizon, 1, times if times > 1 else None)
    start = check_int("start", start, 0, memories - 1)
    return Table(probs, np.asarray(update, np.int64), start, horizon=horizon)
