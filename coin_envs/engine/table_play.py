"""Play whole episodes between two tables inside one kernel, with a block on each thread."""

import threading
from collections.abc import Generator

import numpy as np

from coin_envs.codegen.packed_params import WIDTH, packed_params
from coin_envs.core.picks import TALLIED_ROWS
from coin_envs.core.rules import Rules
from coin_envs.core.streams import seed_words
from coin_envs.core.table import Table
from coin_envs.engine import threads
from coin_envs.engine.cpu.table_kernels import BLOCK, play_steps

_STEPS_PER_CALL = 2**18  # summed over the games of a block: about a millisecond of work


def play_tables(
    red: Table, blue: Table, rules: Rules, episodes: range, seed: int
) -> Generator[tuple[np.ndarray, np.ndarray], None, None]:
    """Play the episodes that `rollout` would, and yield their picks block by block, in order.

    Blocks are played ahead on other threads. Closing the generator stops those within a few
    milliseconds, even in the middle of a long episode, so use it with `contextlib.closing`.

    Args:
        red: Red's table.
        blue: Blue's table.
        rules: The rules of the game.
        episodes: The indices of the episodes under `seed`, with a step of 1.
        seed: An integer from 0 to 2**64 - 1.

    Yields:
        The count of each of `Picks` in each episode of a block, uint32 (4, episodes in the block),
        and the count of each at each step, summed over those episodes, uint32 (max_steps, 4).
    """
    packed, tables, closed = packed_params(rules), (*red.arrays, *blue.arrays), threading.Event()
    size = WIDTH * max(1, _STEPS_PER_CALL // rules.max_steps // WIDTH)
    # An episode takes several calls only if it is so long that a block has just WIDTH games.
    steps = _STEPS_PER_CALL // WIDTH

    def play(block: range) -> tuple[np.ndarray, np.ndarray]:
        seeds = seed_words(seed, len(block), block.start)
        games = np.empty((TALLIED_ROWS, BLOCK), np.uint32), np.zeros((2, BLOCK), np.uint32)
        counts = np.empty((4, len(block)), np.uint32)
        by_step = np.zeros((rules.max_steps, 4), np.uint32)
        for t in range(0, rules.max_steps, steps):
            if closed.is_set():
                break
            play_steps(packed, seeds, *games, t == 0, counts, by_step[t : t + steps], *tables)
        return counts, by_step

    blocks = (episodes[first : first + size] for first in range(0, len(episodes), size))
    try:
        yield from threads.in_order(threads.pool(), play, blocks, 4 * threads.usable_cores())
    finally:
        closed.set()
