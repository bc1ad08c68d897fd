"""The game together with both players' memories, as one flat list of states."""

from typing import NamedTuple

import numpy as np

from coin_envs.core.boards import board_count, possible_indices
from coin_envs.core.picks import PICK_CODES, code_seen_by
from coin_envs.core.rules import Rules
from coin_envs.solver.backward import rewards_by_code
from coin_envs.solver.dynamics import dynamics
from coin_envs.solver.limits import EXACT_BUDGET, MAX_LISTED_STATES, check_boards, check_work


class Product(NamedTuple):
    """A Markov game whose state is a board, red's memory and blue's memory.

    A step has two halves. The players' moves lead from a state to an afterstate, which is the
    board before any coin is taken. One of its outcomes then leads to the next state.

    Attributes:
        start: float64 (states,), the probability of each first state.
        rows: (2, states), the row of red's and of blue's policy that applies in each state. A
            policy is (memories x boards, actions), with the board as its player sees it.
        moved: (states, actions, actions), the afterstate of red's and blue's move.
        rewards: float64 (afterstates, 2), red's and blue's expected reward.
        source: (outcomes,), the afterstate of each outcome.
        target: (outcomes,), its next state.
        chance: float64 (outcomes,), its probability.
        slip: float64 (actions, actions), the probability of each move, given the chosen action.
    """

    start: np.ndarray
    rows: np.ndarray
    moved: np.ndarray
    rewards: np.ndarray
    source: np.ndarray
    target: np.ndarray
    chance: np.ndarray
    slip: np.ndarray

    def seen_by(self, player: int) -> "Product":
        """Return the same game with `player` in red's place."""
        if not player:
            return self
        return self._replace(
            rows=self.rows[::-1].copy(),
            moved=self.moved.transpose(0, 2, 1).copy(),
            rewards=self.rewards[:, ::-1].copy(),
        )


def product(
    rules: Rules,
    updates: tuple[np.ndarray, np.ndarray],
    first: tuple[int, int] = (0, 0),
    stands_for: np.ndarray | None = None,
    exploring_starts: float = 0.0,
) -> Product:
    """List the states that two players with those memories can reach.

    Args:
        rules: The game's rules.
        updates: Red's and blue's memory update, each (memories, 16), by its own pick codes.
        first: Their memories at the start.
        stands_for: (boards,), each board's shifted copy from `representatives`. Only those copies
            are then listed.
        exploring_starts: The chance that an episode starts not with `first`, but with a uniform
            draw from all the pairs of memories that can occur.
    """
    check_boards(rules)
    model, count = dynamics(rules), board_count(rules)
    pairs, next_pair = _memory_pairs(rules, updates, first, np.unique(model.code))
    stands_for = np.arange(count) if stands_for is None else stands_for
    boards = np.unique(stands_for[possible_indices(rules)])
    afters, moved = np.unique(stands_for[model.moved[boards]], return_inverse=True)

    # The outcomes of the listed afterstates, for one pair of memories.
    sources = np.repeat(np.arange(count), np.diff(model.first))
    kept = np.isin(sources, afters)
    source, code, chance = afters.searchsorted(sources[kept]), model.code[kept], model.chance[kept]
    target = boards.searchsorted(stands_for[model.target[kept]])
    rewards = np.zeros((len(afters), 2))
    np.add.at(rewards, source, chance[:, None] * rewards_by_code(rules)[code])

    # Repeat the boards and their outcomes for each pair of memories. The pair `first` is number 0.
    copies = np.arange(len(pairs))[:, None]
    pair_chance = (1 - exploring_starts) * (copies == 0) + exploring_starts / len(pairs)
    start = pair_chance * np.bincount(stands_for, model.start, count)[boards]
    seen = np.array([boards, stands_for[model.swapped[boards]]])
    return Product(
        start=start.ravel(),
        rows=(pairs.T[:, :, None] * count + seen[:, None]).reshape(2, -1),
        moved=(copies * len(afters) + moved.ravel()).reshape(-1, *model.slip.shape),
        rewards=np.tile(rewards, (len(pairs), 1)),
        source=(copies * len(afters) + source).ravel(),
        target=(next_pair[:, code] * len(boards) + target).ravel(),
        chance=np.tile(chance, len(pairs)),
        slip=model.slip,
    )


def _memory_pairs(
    rules: Rules, updates: tuple[np.ndarray, np.ndarray], first: tuple[int, int], codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of memories that can occur, (pairs, 2), and the next pair by pick code.

    Both players see the same picks, so two memories of one kind have only as many pairs as states.
    """
    pairs, numbers, next_pair = [first], {first: 0}, []
    for red, blue in pairs:  # the list grows as new pairs turn up
        states = len(pairs) * board_count(rules)
        check_work(states, rules.max_steps, EXACT_BUDGET, MAX_LISTED_STATES)
        next_pair.append(np.zeros(PICK_CODES, np.int64))
        for code in codes:
            pair = int(updates[0][red, code]), int(updates[1][blue, code_seen_by(code, 1)])
            if pair not in numbers:
                numbers[pair] = len(pairs)
                pairs.append(pair)
            next_pair[-1][code] = numbers[pair]
    return np.array(pairs), np.array(next_pair)
