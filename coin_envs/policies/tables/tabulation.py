"""Turn a policy with finite memory into a `Table`, or find out that it cannot be one.

The policy is asked about every board, for each memory and last picks that play can reach. The
finished table is then compared with the policy on real episodes, which catches a policy that
answers the questions consistently and yet plays otherwise.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.core.boards import (
    board_count,
    board_index,
    boards_at,
    pack_board,
    possible_indices,
    unpack_board,
)
from coin_envs.core.params import params_of
from coin_envs.core.picks import PICK_CODES, code_seen_by
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.policies.play.memory import take
from coin_envs.policies.play.rehearsal import GAMES, random_play, replay
from coin_envs.policies.play.views import view_of
from coin_envs.policies.protocol import Policy, ask, name_of
from coin_envs.policies.translation import check_game, in_seat, table_at_hand
from coin_envs.solver.dynamics import possible_pick_codes
from coin_envs.solver.limits import UnsolvableError, check_boards, check_rows

_TOLERANCE = 1e-5  # between two answers to one question
_EPISODE_TOLERANCE = 1e-4  # wider, since many more answers are compared
_SUBSET = 64  # the number of boards that are asked about twice
_NOT_FINITE = "its memory is not finite, or it draws by itself (memory_states is None)"
_ACTIONS_ONLY = "it gives actions, not probabilities"


class _ReadsTimeError(Exception):
    """The policy read `view.t`, so its table needs rows for every step."""


def memory_states(policy: Policy, rules: Rules) -> int:
    """Return the number of memory states that a policy declares.

    Raises:
        UnsolvableError: It declares none, or the board is too large to solve.
    """
    check_boards(rules)
    states = getattr(policy, "memory_states", None)
    if states is None:
        chooses = getattr(policy, "gives_actions", False)
        _refuse(policy, _ACTIONS_ONLY if chooses else _NOT_FINITE)
    return check_int(f"memory_states of policy {name_of(policy)!r}", states, 1)


def tabulate(policy: Policy, rules: Rules, player: int) -> Table:
    """Return what a policy does in the seat `player`, for every step, memory and board.

    Raises:
        UnsolvableError: No table describes the policy, or it would be too large.
    """
    policy = in_seat(policy, player)
    check_game(policy, rules)
    memories = memory_states(policy, rules)
    if table := table_at_hand(policy, rules, player):
        return table
    try:
        table = _TableBuilder(policy, rules, player, memories, timed=False).build()
    except _ReadsTimeError:
        table = _TableBuilder(policy, rules, player, memories, timed=True).build()
    _check_on_episodes(table, policy, rules, player)
    return table


def _refuse(policy: Policy, reason: str) -> NoReturn:
    raise UnsolvableError(f"policy {name_of(policy)!r} cannot be solved exactly: {reason}")


def _check_on_episodes(table: Table, policy: Policy, rules: Rules, player: int) -> None:
    """Refuse the policy unless it gives the table's probabilities at each step of real play."""
    play = random_play(rules)
    boards = board_index(np, params_of(rules), unpack_board(*play.boards).seen_by(player))
    codes, state = code_seen_by(play.last[0], player), np.full(GAMES, table.start)
    for t, probs in enumerate(replay(policy, rules, player)):
        if t > 0:
            state = table.update[state, codes[t]]
        expected = table.probs[min(t, len(table.probs) - 1), state, boards[t]]
        if np.abs(probs - expected).max() > _EPISODE_TOLERANCE:
            reason = f"at step {t} of an episode its probabilities differed from those in its table"
            _refuse(policy, f"{reason}; it may keep state outside its memory")


class _TableBuilder:
    """Fills a table by a breadth-first search over the policy's memory states.

    Attributes:
        timed: Whether the table has rows for each step, or the same rows for all steps.
        memory_of: For each state found, the memory as the policy returned it, for every board.
            The policy is only ever given back what it returned, in its own dtype and shape.
    """

    def __init__(
        self, policy: Policy, rules: Rules, player: int, memories: int, timed: bool
    ) -> None:
        self.policy, self.rules, self.player, self.timed = policy, rules, player, timed
        times = rules.max_steps if timed else 1
        check_rows(rules, times, memories)
        self.indices = possible_indices(rules)
        shape = (times, memories, board_count(rules), rules.num_actions)
        self.probs = np.full(shape, 1 / rules.num_actions)
        self.answered = np.zeros((times, memories), np.bool_)
        self.update = np.full((memories, PICK_CODES), -1)
        self.memory_of: dict[int, Any] = {}
        self.rng = np.random.default_rng(0)

    def build(self) -> Table:
        initial = self.policy.initial_memory(len(self.indices))
        first = self._state_of(initial, len(self.indices), "its initial memory varies")
        start, _ = self._fill(0, initial, 0)
        if initial is not None:  # a memory that starts as None is no state of the table
            self.update[first, 0] = start
        reached, visited, codes = {start}, set(), possible_pick_codes(self.rules)
        for t in range(1, self.rules.max_steps):
            if not reached:
                break
            visited |= reached
            reached = set().union(*(self._visit(t, state, codes) for state in sorted(reached)))
            if not self.timed:
                reached -= visited
        # If new states were still turning up, the table does not cover a longer episode.
        limited = self.timed or (bool(reached) and len(self.update) > 1)
        horizon = self.rules.max_steps if limited else None
        return Table(self.probs, np.maximum(self.update, 0), start, horizon=horizon)

    def _visit(self, t: int, state: int, codes: Sequence[int]) -> set[int]:
        """Record what follows each pick code in one state, and return the new states."""
        reads_picks = True
        for code in codes:
            if reads_picks:  # if not, the answer is the same for every code
                new, reads_picks = self._fill(t, self.memory_of[state], code)
            if self.update[state, code] not in (-1, new):
                _refuse(self.policy, "its memory depends on the time, not only on the last picks")
            self.update[state, code] = new
        return set(self.update[state, list(codes)].tolist())

    def _fill(self, t: int, memory: Any, code: int) -> tuple[int, bool]:
        """Record the answer for all boards. Return the new state, and whether picks were read."""
        probs, new, reads = self._ask(t, memory, code, np.arange(len(self.indices)))
        some = self.rng.permutation(len(self.indices))[:_SUBSET]
        again, same, _ = self._ask(t, memory, code, some)
        if same != new or np.abs(again - probs[some]).max() > _TOLERANCE:
            _refuse(self.policy, "it is not pure: asked again, it gave other probabilities")
        time = t if self.timed else 0
        rows = self.probs[time, new]
        if not self.answered[time, new]:
            rows[self.indices], self.answered[time, new] = probs, True
        elif np.abs(rows[self.indices] - probs).max() > _TOLERANCE:
            _refuse(self.policy, "it acts on the last picks or its old memory, not the new memory")
        return new, bool(reads & {"took", "took_own", "took_other"})

    def _ask(
        self, t: int, memory: Any, code: int, games: np.ndarray
    ) -> tuple[np.ndarray, int, set[str]]:
        """Return the probabilities for some boards, the new state, and the fields read."""
        count, reads = len(games), set[str]()
        board = boards_at(self.rules, self.indices[games]).seen_by(self.player)
        boards, last = (
            np.array(pack_board(board)),
            np.full((1, count), code_seen_by(code, self.player)),
        )
        view = view_of(self.rules, self.player, boards, np.full(count, t), last, reads)
        probs, memory = ask(self.policy, view, take(memory, games), count)
        if getattr(self.policy, "gives_actions", False):
            _refuse(self.policy, _ACTIONS_ONLY)
        for name in sorted(reads & {"last_action", "rewards"}):
            known = "only the board, t and the last picks are known"
            _refuse(self.policy, f"it reads view.{name}; {known}")
        if "t" in reads and not self.timed:
            raise _ReadsTimeError
        varies = "its memory depends on the board, not only on the last picks"
        state = self._state_of(memory, count, varies)
        if count == len(self.indices) and state not in self.memory_of:
            self.memory_of[state] = take(memory, games)
        return probs.copy(), state, reads

    def _state_of(self, memory: Any, count: int, varies: str) -> int:
        """Return the one state that `memory` holds for all games, or refuse with `varies`."""
        states, limit = np.zeros(count, int) if memory is None else memory, len(self.update)
        states = np.empty(0) if isinstance(states, tuple | dict) else np.asarray(states)
        if states.size != count or not np.isin(states, np.arange(limit)).all():
            _refuse(self.policy, f"its memory is not an integer below memory_states={limit}")
        if states.min() != states.max():
            _refuse(self.policy, varies)
        return int(states.flat[0])
