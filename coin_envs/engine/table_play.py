"""Play whole episodes between two tables inside one kernel, with a block on each thread."""

import threading
from collections.abc import Generator

import numpy as np

from coin_envs.codegen.packed_params import WIDTH
from coin_envs.core.boards import check_numbered
from coin_envs.core.rules import Rules
from coin_envs.core.streams import seed_words
from coin_envs.core.table import Table
from coin_envs.engine import threads
from coin_envs.engine.cpu.kernels import kernels_of
from coin_envs.engine.cpu.table_kernels import BLOCK, TALLIED_ROWS, play_steps

_STEPS_PER_CALL = 2**18  # summed over the games of a block: about a millisecond of work
_LARGEST_BLOCK = 2**14  # in episodes; it bounds the memory of the blocks that are played ahead


def play_tables(
    red: Table,
    blue: Table,
    rules: Rules,
    episodes: range,
    seed: int,
    discount: float,
    kept_steps: int,
) -> Generator[tuple[np.ndarray, ...], None, None]:
    """Play the episodes that `rollout` would, and yield their picks block by block, in order.

    Blocks are played ahead on other threads. Closing the generator stops those within a few
    milliseconds, even in the middle of a long episode, so use it with `contextlib.closing`.

    Args:
        red: Red's table.
        blue: Blue's table.
        rules: The rules of the game.
        episodes: The indices of the episodes under `seed`, with a step of 1.
        seed: An integer from 0 to 2**64 - 1.
        discount: A pick at step t has the weight `discount**t` in the discounted sum.
        kept_steps: For how many steps, at most `max_steps`, to report the picks one by one.

    Yields:
        Three counts of each of `Picks` for a block of n episodes: in each episode, uint32 (4, n);
        at each step, summed over the episodes, uint32 (kept_steps, 4); and discounted and summed
        over the steps and episodes, float64 (4,).
    """
    check_numbered(rules)
    packed, tables = kernels_of(rules).packed, (*red.arrays, *blue.arrays)
    closed = threading.Event()
    size = min(_LARGEST_BLOCK, WIDTH * max(1, _STEPS_PER_CALL // rules.max_steps // WIDTH))
    # An episode takes several calls only if it is so long that a block has just WIDTH games.
    steps = _STEPS_PER_CALL // WIDTH

    def play(block: range) -> tuple[np.ndarray, ...]:
        seeds = seed_words(seed, len(block), block.start)
        games = np.empty((TALLIED_ROWS, BLOCK), np.uint32), np.zeros((2, BLOCK), np.uint32)
        counts = np.empty((4, len(block)), np.uint32)
        by_step, discounted = np.zeros((kept_steps, 4), np.uint32), np.zeros(4)
        for t in range(0, rules.max_steps, steps):
            if closed.is_set():
                break
            picks = np.zeros((min(steps, rules.max_steps - t), 4), np.uint32)
            play_steps(packed, seeds, *games, t == 0, counts, picks, *tables)
            kept = by_step[t : t + steps]
            kept[:] = picks[: len(kept)]
            discounted += (
                picks.sum(axis=0)
                if discount == 1
                else discount ** np.arange(t, t + len(picks)) @ picks
            )
        return counts, by_step, discounted

    blocks = (episodes[first : first + size] for first in range(0, len(episodes), size))
    try:
        yield from threads.in_order(threads.pool(), play, blocks, 2 * threads.usable_cores())
    finally:
        closed.set()
