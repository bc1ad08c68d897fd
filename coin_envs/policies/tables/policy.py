"""A policy that is held as tables of probabilities."""

import dataclasses
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np

from coin_envs.core.boards import board_count, board_index, possible_indices
from coin_envs.core.params import params_of
from coin_envs.core.picks import pick_code
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.core.transition import Picks
from coin_envs.policies.play.views import own_board
from coin_envs.policies.protocol import PlayerView, Policy, name_of
from coin_envs.policies.tables.tabulation import tabulate
from coin_envs.policies.translation import BuiltPolicy, as_built, is_seatless, match_moves


class TabularPolicy(BuiltPolicy):
    """All of `TablePolicy` but `from_policy`, which needs the loader that imports this file.

    Args:
        name: What to call it.
        rules: The rules that the tables were made for.
        tables: One table over all boards for both seats, or red's and blue's.
        seatless: Whether they come from a shared-view agent whose seat was not named.
    """

    rules: Rules

    def __init__(
        self, name: str, rules: Rules, tables: Sequence[Table], seatless: bool = False
    ) -> None:
        self.name, self.rules, self._seatless = name, rules, seatless
        memories = max(len(table.update) for table in tables)
        self._tables = tuple(_padded(table.over(board_count(rules)), memories) for table in tables)
        self.memory_states = 1 if memories == 1 else memories + 1

    @classmethod
    def _tabulated(cls, policy: Policy, rules: Rules) -> Self:
        red, blue = (tabulate(policy, rules, player) for player in (0, 1))
        same = all(
            np.array_equal(getattr(red, field.name), getattr(blue, field.name))
            for field in dataclasses.fields(Table)
        )
        seatless = not same and is_seatless(policy, policy, rules)
        made = cls(name_of(policy), rules, (red,) if same else (red, blue), seatless)
        built = as_built(policy)
        made.player, made.source = built.player, built.source if seatless else None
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
