"""Show an episode in the terminal, and let a person play it with the keyboard."""

import re
import sys
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from coin_envs.core.rules import Rules
from coin_envs.policies.protocol import PlayerView, Policy
from coin_envs.render.board import COLORS, LETTERS
from coin_envs.render.frames import Frame
from coin_envs.render.pictures import frame_text

# An arrow key is an escape sequence, which ends in a letter. Windows has sequences of its own.
_KEY = re.compile(r"(?:\x1b\[[\d;]*|\x1bO|[\xe0\x00])?.", re.DOTALL)
_MOVES = {" ": "stay"} | {
    key: move
    for move, letter, ansi, windows in zip(
        ("up", "left", "down", "right"), "wasd", "ADBC", "HKPM", strict=True
    )
    for key in (letter, letter.upper(), f"\x1b[{ansi}", f"\x1bO{ansi}", f"\xe0{windows}")
}
# What the keys mean in a room that lacks the moves above.
_IN_A_ROOM = {"up": "forward", "down": "backward", "left": "step_left", "right": "step_right"}
_IN_A_ROOM |= {"z": "turn_left", "x": "turn_right"}
_STOPS = ("q", "Q", "\x1b")


class _StopError(Exception):
    """The person has asked to stop."""


class Human(Policy):
    """Plays the move of the next key that is pressed. Other keys are ignored."""

    name = "human"

    def __init__(self) -> None:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise ValueError("a human player needs a terminal, for both input and output")
        self._keys: deque[str] = deque()

    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, None]:
        moves, move = view.rules.moves, None
        while move not in moves:
            key = self._next_key()
            move = (
                _MOVES.get(key)
                if _MOVES.get(key) in moves
                else _IN_A_ROOM.get(_MOVES.get(key, key))
            )
        return np.array([[float(each == move) for each in moves]]), None

    def _next_key(self) -> str:
        while not self._keys:  # keys that are typed quickly arrive together
            self._keys += _KEY.findall(typer.getchar() or "q")
        if (key := self._keys.popleft()) in _STOPS:
            raise _StopError
        return key


def instructions(rules: Rules, player: int) -> str:
    """Tell a person which piece is theirs, and which keys to press."""
    piece = LETTERS[player]
    more = ", space stays" * ("stay" in rules.moves) + ", z and x turn" * (
        "turn_left" in rules.moves
    )
    return f"You are {piece} and own coin {piece.lower()}. Arrows or WASD move{more}, q stops."


def show(frames: Iterable[Frame], seconds: float, hint: str = "") -> None:
    """Show each frame in place of the last, for that long. A file or pipe gets them all at once."""
    console = Console()
    if not console.is_terminal:
        for frame in frames:
            print(frame_text(frame), end="\n\n")
        return
    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
        try:
            for frame in frames:
                lines = frame_text(frame).count("\n") + 1 + bool(hint)
                if lines > console.height:
                    raise ValueError(f"this board needs a terminal of {lines} lines")
                live.update(_colored(frame, hint), refresh=True)
                time.sleep(seconds * (2 if frame.thieves else 1))
        except _StopError:
            return


def _colored(frame: Frame, hint: str) -> Text:
    text = Text(f"{frame_text(frame)}\n{hint}".rstrip(), no_wrap=True)
    for letter, color in zip(LETTERS, COLORS, strict=True):
        on_the_board = rf"[{letter}{letter.lower()}](?=[\w .^<>]*[|#])"
        text.highlight_regex(rf"(?m){on_the_board}|^{letter} ", f"bold {color}")
    text.highlight_regex(r"steals \w+'s coin", "reverse")
    return text
