"""`TrackedBatch`: games that count each player's picks, for environments and policies."""

from typing import Any

import numpy as np

from coin_envs.core.picks import pick_statistics, unpack_steps
from coin_envs.core.rules import Rules, seat_names
from coin_envs.core.step import Step, check_size
from coin_envs.core.table import Table
from coin_envs.engine.cpu import table_kernels
from coin_envs.engine.cpu.games import NO_OBS, CpuGames, obs_bytes


def agent_names(rules: Rules) -> tuple[str, ...]:
    """The name of each seat in a multi-agent environment: player_red, player_blue, and so on."""
    return tuple(f"player_{color}" for color in seat_names(rules))


class TrackedBatch(CpuGames):
    """Games on the CPU that count each player's picks and remember their last step."""

    def __init__(self, rules: Rules, count: int = 1, thread_count: int | None = None) -> None:
        super().__init__(rules, check_size(rules, count), thread_count, tally=True)
        self._scratch: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_scratch": None}  # it holds views, which a copy would cut apart

    @property
    def t(self) -> np.ndarray:
        """The steps that each game has played in its episode: uint32 (N,), a view."""
        return self.state[self.rows.t]

    @property
    def boards(self) -> np.ndarray:
        """Each game's board, as its variant packs it: uint32 (words, N), a view."""
        return self.state[: self.rows.t]

    @property
    def last_steps(self) -> np.ndarray:
        """Each game's last step as `pack_steps` packs it: uint32 (words, N), a view. 0 at t = 0."""
        return self.state[self.rows.last_step :]

    @property
    def took(self) -> np.ndarray:
        """Who took whose coin on each game's last step: bool (P, P, N), by taker and then owner."""
        return unpack_steps(self.rules.players, self.last_steps)[0]

    @property
    def last_actions(self) -> np.ndarray:
        """The actions of each game's last step: int64 (P, N), and -1 where t is 0."""
        return np.where(self.t > 0, unpack_steps(self.rules.players, self.last_steps)[1], -1)

    @property
    def pick_counts(self) -> np.ndarray:
        """Each player's own and then others' coins in this episode: uint32 (2 P, N), a view."""
        return self.state[self.rows.counts : self.rows.last_step]

    def actions(self, player: int) -> np.ndarray:
        """The actions that `player` has chosen for the next step: uint8 (N,), a view."""
        return self.moves[player]

    def set_actions(self, player: int, actions: Any, games: Any = slice(None)) -> None:
        """Choose `player`'s next actions in some games. They must be in range."""
        self.moves[player, games] = actions

    def action_words(self) -> np.ndarray:
        """The random words from which the players' next actions are drawn: uint32 (P, N)."""
        words = np.empty(self.moves.shape, np.uint32)
        self.kernels.draw_actions(0, self.count, self.state, words)
        return words

    def choose_from_table(
        self, player: int, table: Table, memories: np.ndarray, rows: np.ndarray
    ) -> None:
        """Draw `player`'s next actions from a table.

        Updates `memories`, uint32 (2, N), and writes the table's row for each game to `rows`.
        """
        arrays = (self.kernels.packed, self.state, self.moves, rows, *table.arrays, memories)
        table_kernels.choose(player, self.count, *arrays)

    def snapshot(self) -> np.ndarray:
        """A copy of everything about the games, with a column for each, for `restore`."""
        return self.state.copy()

    def restore(self, snapshot: np.ndarray) -> None:
        """Put the games back as they were at a `snapshot`."""
        if snapshot.shape != self.state.shape:
            raise ValueError("the snapshot is of other rules, or of another number of games")
        self.state[:], self.started = snapshot, True

    def check_running(self) -> None:
        """Refuse to step a single game that has not started, or has ended."""
        if not self.started or self.state.item(self.rows.t, 0) >= self.rules.max_steps:
            self.check_started()
            raise RuntimeError(f"the game has ended after {self.rules.max_steps} steps; reset it")

    def play(self, *, observe: bool = True) -> Step:
        """Play `moves` into arrays that the next call fills again. Far quicker for one game."""
        if self._scratch is None:
            step = self.as_step()
            self._scratch = step, obs_bytes(step.obs)
        step, obs = self._scratch
        self.play_into(obs if observe else NO_OBS, step)
        return step

    def counts(self, player: int) -> np.ndarray:
        """The player's own and other picks in each game's episode so far: int64 (2, N)."""
        return self.pick_counts[2 * player : 2 * player + 2].astype(np.int64)

    def info(self, step: Step, player: int) -> dict[str, Any]:
        """A player's info for a step of a single game."""
        info = {"took_own": step.took_own.item(player), "took_other": step.took_other.item(player)}
        if step.truncated.item():
            info.update(self.summary(player))
        return info

    def summary(self, player: int) -> dict[str, Any]:
        """What the info of a last step adds, pooled over all games."""
        own, other = self.counts(player).sum(axis=1).tolist()
        speed, share = pick_statistics(own, other, self.count * self.rules.max_steps)
        info = {"own_picks": own, "other_picks": other, "pick_speed": float(speed)}
        return {**info, "pick_own_color": float(share)} if own + other else info

    def summaries(self, player: int, games: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """`summary` for each of the masked games: the values (N,), and which games have one."""
        own, other = self.counts(player) * games
        speed, share = pick_statistics(own, other, self.rules.max_steps)
        took_any = speed > 0
        return {
            "own_picks": (own, games),
            "other_picks": (other, games),
            "pick_speed": (speed, games),
            "pick_own_color": (np.where(took_any, share, 0.0), took_any),
        }
