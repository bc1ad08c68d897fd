"""An episode as a sequence of frames, which the GIF, the filmstrip and the text view all draw."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs._support.tables import printable, shortened
from coin_envs.core.boards import unpack_board
from coin_envs.core.params import params_of
from coin_envs.core.picks import rewards_of
from coin_envs.core.rules import SEATS, Rules, check_player, seat_names
from coin_envs.core.transition import Board, walk


@dataclass(frozen=True, eq=False)
class Frame:
    """The game after `t` steps, and what happened on the last of them.

    Attributes:
        rules: The game's rules.
        labels: What to call each player, such as "red: grim".
        t: The number of steps played.
        board: The packed board after them: uint32 (words,).
        before: The board one step earlier. At the start it is `board`.
        actions: The action that each player chose. At the start there are none.
        took: bool (P, P), who took whose coin.
        scores: (P,), each player's total reward so far.
        window: In a room, the player whose window is drawn too, if any.
    """

    rules: Rules
    labels: tuple[str, ...]
    t: int
    board: np.ndarray
    before: np.ndarray
    actions: tuple[int, ...]
    took: np.ndarray
    scores: np.ndarray
    window: int | None

    @property
    def on_a_grid(self) -> bool:
        """Whether the game is played on a grid, and not in a room."""
        return isinstance(self.rules, Rules)

    @property
    def cells(self) -> tuple[Board, Board]:
        """On a grid, the cells before the last step and after it."""
        return unpack_board(*self.before.tolist()), unpack_board(*self.board.tolist())

    def move(self, player: int) -> str | None:
        """Return the move that a player made on a grid, which under noise it may not have chosen.

        It is `None` at the start, in a room, or if no move leads to the player's cell.
        """
        if not (self.actions and self.on_a_grid):
            return None
        actions = np.array([self.actions[player], *range(self.rules.num_actions)], np.uint32)
        start, end = (board[player] for board in self.cells)
        fits = walk(np, params_of(self.rules), np.full(1, start, np.uint32), actions) == end
        return self.rules.moves[actions[fits.argmax()]] if fits.any() else None

    def deed(self, player: int) -> str:
        """Say what a player did, such as "up, steals blue's coin"."""
        if not self.actions:
            return ""
        chosen, made = self.rules.moves[self.actions[player]], self.move(player)
        words = [chosen if made in (chosen, None) else f"chose {chosen}, slips {made}"]
        if made not in ("stay", None) and self.cells[0][player] == self.cells[1][player]:
            words.append("hits the wall")
        verb = "steals" if self.thieves else "shares"
        for owner in sorted(np.flatnonzero(self.took[player]), key=lambda owner: owner != player):
            words.append("takes its coin" if owner == player else f"{verb} {SEATS[owner]}'s coin")
        return ", ".join(words)

    def score(self, player: int) -> str:
        """Write a player's score, and mark one that is the sum of all players' rewards."""
        return f"{self.scores[player]:z.6g}" + " (shared)" * self.rules.shared_reward

    @property
    def thieves(self) -> list[int]:
        """Who stole a coin on this step. Where it takes both to pick one up, nobody is robbed."""
        if self.on_a_grid and self.rules.pickup == "both":
            return []
        return np.flatnonzero(self.took.sum(axis=1) > self.took.diagonal()).tolist()


def frames_of(
    rules: Rules,
    steps: Iterable[tuple[Any, Any, Any]],
    names: Sequence[str] | None = None,
    window: str | int | None = None,
) -> Iterator[Frame]:
    """Yield the frames of an episode.

    Args:
        rules: The game's rules.
        steps: Each step's packed board, actions (P,) and `took` (P, P). The first holds the first
            board, and its other two are not read.
        names: The name of each player, if they have any.
        window: In a room, the player whose window is to be drawn too.
    """
    labels = seats = seat_names(rules)
    if names is not None:
        if isinstance(names, str) or len(names) != len(seats):
            raise ValueError(
                f"names must hold a name for each of {', '.join(seats)}; got {names!r}"
            )
        short = (shortened(printable(name), 24) for name in names)
        labels = tuple(f"{seat}: {name}" for seat, name in zip(seats, short, strict=True))
    if window is not None and isinstance(rules, Rules):
        raise ValueError("only a coin room has windows; on a grid each player sees the whole board")
    window, frame = None if window is None else check_player(window), None
    for words, actions, took in steps:
        board = np.array(words, np.uint32)
        if frame is None:
            nothing = np.zeros((len(seats),) * 2, bool), np.zeros(len(seats))
            frame = Frame(rules, labels, 0, board, board, (), *nothing, window)
        else:
            step: dict[str, Any] = {"actions": tuple(map(int, actions)), "took": np.array(took)}
            scores = frame.scores + rewards_of(rules, step["took"])
            frame = replace(
                frame, t=frame.t + 1, board=board, before=frame.board, scores=scores, **step
            )
        yield frame


def check_steps(steps: Iterable[int], last: int, most: int, picture: str) -> list[int]:
    """Return the steps that a picture is to show, of an episode with `last` steps."""
    if not isinstance(steps, Iterable):
        raise TypeError(f"steps must list the steps to draw, such as range(8); got {steps!r}")
    chosen = [
        check_int(f"each step of a {picture}", step, 0, last)
        for step, _ in zip(steps, range(most + 1), strict=False)
    ]
    if not 1 <= len(chosen) <= most:
        raise ValueError(f"a {picture} of this game holds at least 1 and at most {most:,} steps")
    return chosen
