"""An episode as a sequence of frames, which the GIF, the filmstrip and the text view all draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coin_envs._support.tables import printable, shortened
from coin_envs.core.params import params_of
from coin_envs.core.picks import pick_code, reward_table
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.transition import Board, Picks, walk

_NO_PICKS = Picks(False, False, False, False)


@dataclass(frozen=True)
class Frame:
    """The game after `t` steps, and what happened on the last of them.

    Attributes:
        rules: The game's rules.
        labels: What to call red and blue, such as "red: grim".
        t: The number of steps played.
        board: The board after them.
        before: The board one step earlier. At the start it is `board`.
        actions: The actions that red and blue chose. At the start there are none.
        picks: Who took whose coin.
        scores: Red's and blue's total reward so far.
    """

    rules: Rules
    labels: tuple[str, ...]
    t: int
    board: Board
    before: Board
    actions: tuple[int, ...] = ()
    picks: Picks = _NO_PICKS
    scores: tuple[float, ...] = (0.0, 0.0)

    def after(self, board: Board, actions: Sequence[int], picks: Picks) -> "Frame":
        """Return the next frame, in which those actions and picks have led to `board`."""
        scores = tuple((self.scores + reward_table(self.rules)[pick_code(np, picks)]).tolist())
        step = tuple(map(int, actions)), picks, scores
        return Frame(self.rules, self.labels, self.t + 1, board, self.board, *step)

    def move(self, player: int) -> str | None:
        """Return the move that a player made, which under noise may not be the one it chose.

        It is `None` at the start, or if no move leads to the player's cell.
        """
        if not self.actions:
            return None
        actions = np.array([self.actions[player], *range(self.rules.num_actions)], np.uint32)
        start = np.full(1, self.before[player], np.uint32)
        fits = walk(np, params_of(self.rules), start, actions) == self.board[player]
        return self.rules.moves[actions[fits.argmax()]] if fits.any() else None

    def took(self, player: int) -> tuple[bool, bool]:
        """Return whether a player took its own coin, and whether it took the other's."""
        return bool(self.picks[2 * player]), bool(self.picks[2 * player + 1])

    def deed(self, player: int) -> str:
        """Say what a player did, such as "up, steals blue's coin"."""
        if not self.actions:
            return ""
        chosen, made = self.rules.moves[self.actions[player]], self.move(player)
        words = [chosen if made in (chosen, None) else f"chose {chosen}, slips {made}"]
        if made != "stay" and self.before[player] == self.board[player]:
            words.append("hits the wall" if self.walls else "does not move")
        # Where it takes both to pick a coin up, nobody is robbed.
        verb = "shares" if self.rules.pickup == "both" else "steals"
        own, other = self.took(player)
        words += ["takes its coin"] * own + [f"{verb} {PLAYERS[1 - player]}'s coin"] * other
        return ", ".join(words)

    def score(self, player: int) -> str:
        """Write a player's score, and mark one that is the sum of both players' rewards."""
        return f"{self.scores[player]:z.6g}" + " (shared)" * self.rules.shared_reward

    @property
    def theft(self) -> bool:
        """Whether a coin was stolen on this step."""
        return self.rules.pickup != "both" and (self.took(0)[1] or self.took(1)[1])

    @property
    def walls(self) -> bool:
        """Whether the board has walls."""
        return self.rules.edges == "walls"


def first_frame(rules: Rules, board: Board, names: Sequence[str] | None) -> Frame:
    """Return the frame before the first step. `names` are red's and blue's, if they have any."""
    if names is None:
        return Frame(rules, PLAYERS, 0, board, board)
    if isinstance(names, str) or len(names) != 2:
        raise ValueError(f"names must be red's and blue's, such as ('mine', 'grim'); got {names!r}")
    labels = (f"{p}: {shortened(printable(n), 24)}" for p, n in zip(PLAYERS, names, strict=True))
    return Frame(rules, tuple(labels), 0, board, board)


def episode_frames(
    rules: Rules,
    boards: Sequence[Board],
    actions: np.ndarray,
    took_own: np.ndarray,
    took_other: np.ndarray,
    names: Sequence[str] | None = None,
) -> list[Frame]:
    """Return the T + 1 frames of an episode with T + 1 boards, whose arrays are each (T, 2)."""
    frames = [first_frame(rules, boards[0], names)]
    for board, chosen, own, other in zip(boards[1:], actions, took_own, took_other, strict=True):
        frames.append(frames[-1].after(board, chosen, Picks(own[0], other[0], own[1], other[1])))
    return frames
