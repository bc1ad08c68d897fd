"""`TablePolicy`: a policy held as a table of probabilities."""

import dataclasses
import os
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from coin_envs._support.files import FilePath, user_path
from coin_envs.core.boards import board_count, board_index, possible_indices
from coin_envs.core.params import params_of
from coin_envs.core.picks import pick_code
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.core.transition import Picks
from coin_envs.policies.conversion import convert
from coin_envs.policies.folders import folder_at, load_folder
from coin_envs.policies.play.views import own_board
from coin_envs.policies.protocol import PlayerView, Policy, name_of
from coin_envs.policies.tables.file import SavedTables, read_tables, write_tables
from coin_envs.policies.tables.tabulation import tabulate
from coin_envs.policies.translation import BuiltPolicy, is_seatless_class, match_moves, own_rules


class TablePolicy(BuiltPolicy):
    """A solvable policy as a table. It plays as fast as a script, and `save_policy` stores it.

    Make one with `from_policy`. Its memory is 0 before the first step. After that it is one more
    than the memory state of the policy that it was made from.
    """

    rules: Rules
    _tables: tuple[Table, ...]  # one for both seats, or red's and blue's
    _seatless: bool  # made from a shared-view agent whose seat was not named

    def __init__(self) -> None:
        raise TypeError("make a TablePolicy with TablePolicy.from_policy(policy, rules=...)")

    @classmethod
    def from_policy(cls, policy: Any, *, rules: str | Rules | None = None) -> "TablePolicy":
        """Tabulate a solvable policy for both seats.

        Args:
            policy: Anything that `as_policy` takes.
            rules: The rules to tabulate it under: by default its own, or else "default".

        Returns:
            A table that gives the policy's probabilities on every board of those rules.

        Raises:
            ValueError: The policy or the board cannot be solved. The message says why.
        """
        policy = policy_from(policy)
        rules = make_rules(rules or own_rules(policy) or "default")
        red, blue = (tabulate(policy, rules, player) for player in (0, 1))
        same = all(
            np.array_equal(getattr(red, field.name), getattr(blue, field.name))
            for field in dataclasses.fields(Table)
        )
        made = table_policy(name_of(policy), rules, (red,) if same else (red, blue))
        seatless = isinstance(policy, BuiltPolicy) and policy.needs_seat(rules)
        if seatless or (not same and is_seatless_class(policy, policy, rules)):
            made._seatless = True
            made.source = policy.source if isinstance(policy, BuiltPolicy) else policy
        return made

    def check_game(self, rules: Rules) -> None:
        """Raise `ValueError` if the table lacks boards or steps that occur under `rules`."""
        super().check_game(rules)
        if self.rules.spawn != rules.spawn and not _has_all_boards(self.rules, rules):
            lacks = f"its table lacks boards of spawn={rules.spawn!r}"
            raise self.misfit(f"spawn={self.rules.spawn!r}, and {lacks}")
        for table in self._tables:
            if table.horizon is not None and rules.max_steps > table.horizon:
                raise self.misfit(f"episodes of {table.horizon} steps, not {rules.max_steps}")

    def needs_seat(self, rules: Rules) -> bool:
        """Return whether, under any `rules`, it must be told its seat to play against itself."""
        return self._seatless and self.player is None

    def initial_memory(self, n: int) -> Any:
        """Return the first memory of `n` games: zeros (n,), or `None` if the table has none."""
        return None if self.memory_states == 1 else np.zeros(n, np.int64)

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        """Return the rows for a `view` in the table's own rules, and the next `memory`."""
        table = self._tables[view.player if len(self._tables) > 1 else 0]
        boards = board_index(np, params_of(self.rules), own_board(view))
        time = view.t if len(table.probs) > 1 else 0
        if memory is None:
            return table.probs[time, 0, boards], None
        own, other = view.took_own, view.took_other
        code = pick_code(np, Picks(own[0], other[0], own[1], other[1]))
        state = np.where(memory == 0, table.start, table.update[memory - 1, code])
        return table.probs[time, state, boards], state + 1

    def table(self, rules: Rules, player: int) -> Table:
        """Return the arrays that play the seat `player`, in the order of the moves of `rules`."""
        self.check_game(rules)
        table = self._tables[(player if self.player is None else self.player) % len(self._tables)]
        if self.rules.moves == rules.moves:
            return table
        return dataclasses.replace(table, probs=match_moves(table.probs, self.rules, rules))


def policy_from(obj: Any, output: str | None = None) -> Policy:
    """Load `obj` if it is the path of a folder or a table, and `convert` anything else."""
    if folder := folder_at(obj):
        return load_folder(folder, partial(policy_from, output=output))
    if isinstance(obj, str | os.PathLike) and user_path(obj).suffix.lower() == ".npz":
        return load_table(user_path(obj))
    return convert(obj, output)


def table_policy(name: str, rules: Rules, tables: tuple[Table, ...]) -> TablePolicy:
    """Make a policy of tables over all boards: one for both seats, or red's and blue's."""
    policy = TablePolicy.__new__(TablePolicy)
    policy.name, policy.rules, policy._seatless = name, rules, False
    memories = max(len(table.update) for table in tables)
    policy._tables = tuple(_padded(table.over(board_count(rules)), memories) for table in tables)
    policy.memory_states = 1 if memories == 1 else memories + 1
    return policy


def save_table(policy: TablePolicy, path: FilePath) -> None:
    """Write a table to an `.npz` file."""
    write_tables(SavedTables(policy.rules, policy.player, policy._seatless, policy._tables), path)


def load_table(path: Path) -> TablePolicy:
    """Read what `save_table` wrote. The policy is named after the file."""
    saved = read_tables(path)
    policy = table_policy(path.stem, saved.rules, saved.tables)
    policy.player, policy._seatless, policy.source = saved.player, saved.seatless, path.resolve()
    return policy


def _padded(table: Table, memories: int) -> Table:
    """Give a table that many memory states, by adding states that are never reached."""
    if len(table.update) == memories:
        return table
    states = np.minimum(np.arange(memories), len(table.update) - 1)
    return dataclasses.replace(table, probs=table.probs[:, states], update=table.update[states])


@lru_cache(maxsize=64)
def _has_all_boards(own: Rules, rules: Rules) -> bool:
    """Return whether every board that can occur under `rules` can also occur under `own`."""
    return bool(np.isin(possible_indices(rules), possible_indices(own)).all())
