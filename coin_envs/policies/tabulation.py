"""Turn a policy with finite memory into a `Table` by asking it, and catch it if it is not one."""

from typing import Any, NoReturn

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.core.boards import board_count, boards_at, possible_indices
from coin_envs.core.picks import PICK_CODES, code_seen_by
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.policies.protocol import PlayerView, Policy, ask, name_of
from coin_envs.policies.translation import check_game, table_at_hand
from coin_envs.policies.views import view_of
from coin_envs.solver.dynamics import possible_pick_codes
from coin_envs.solver.limits import UnsolvableError, check_boards, check_rows

_TOLERANCE = 1e-5
_SUBSET = 64
_NOT_FINITE = "its memory is not finite, or it draws by itself (memory_states is None)"
_ACTIONS_ONLY = "it gives actions, not probabilities"


class _ReadsTimeError(Exception):
    pass


def memory_states(policy: Policy, rules: Rules) -> int:
    """The number of memory states, if the policy claims to be solvable and the board is small."""
    check_boards(rules)
    states = getattr(policy, "memory_states", None)
    if states is None:
        chooses = getattr(policy, "gives_actions", False)
        _refuse(policy, _ACTIONS_ONLY if chooses else _NOT_FINITE)
    return check_int(f"memory_states of policy {name_of(policy)!r}", states, 1)


def tabulate(policy: Policy, rules: Rules, player: int) -> Table:
    """What the policy does in that game and seat, for every board, time and memory."""
    check_game(policy, rules)
    memories = memory_states(policy, rules)
    if table := table_at_hand(policy, rules, player):
        return table
    try:
        return _Interview(policy, rules, player, memories, timed=False).table()
    except _ReadsTimeError:
        return _Interview(policy, rules, player, memories, timed=True).table()


def _refuse(policy: Policy, reason: str) -> NoReturn:
    raise UnsolvableError(f"policy {name_of(policy)!r} cannot be solved exactly: {reason}")


class _Interview:
    """Asks about every board, for each memory and pick that play can reach."""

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
        self.shuffle = np.random.default_rng(0)
        self.initial = policy.initial_memory(len(self.indices))

    def table(self) -> Table:
        first = self._state_of(self.initial, len(self.indices), "its initial memory varies")
        start = self._visit(0, first, [0]).pop()
        reached, visited = {start}, set()
        for t in range(1, self.rules.max_steps):
            if not reached:
                break
            visited |= reached
            codes = possible_pick_codes(self.rules)
            reached = set().union(*(self._visit(t, memory, codes) for memory in sorted(reached)))
            if not self.timed:
                reached -= visited
        # If new memories were still turning up, the table does not cover a longer game.
        limited = self.timed or (bool(reached) and len(self.update) > 1)
        horizon = self.rules.max_steps if limited else None
        return Table(self.probs, np.maximum(self.update, 0), start, horizon=horizon)

    def _visit(self, t: int, memory: int, codes: Any) -> set[int]:
        """Record what follows each pick code, and return the new memories."""
        view = None
        for code in codes:
            if view is None or {"took_own", "took_other"} & vars(view).keys():
                view = self._view(t, code, self.indices)
                probs, new = self._ask(view, memory, len(self.indices))
                self._check_pure(t, code, memory, probs, new)
                self._record(t if self.timed else 0, new, probs)
            if self.update[memory, code] not in (-1, new):
                _refuse(self.policy, "its memory depends on the time, not only on the last picks")
            self.update[memory, code] = new
        return set(self.update[memory, list(codes)].tolist())

    def _view(self, t: int, code: int, indices: np.ndarray) -> PlayerView:
        def forbidden(name: str) -> Any:
            reason = f"it reads view.{name}; only the board, t and the last picks are known"
            return lambda: _refuse(self.policy, reason)

        board = boards_at(self.rules, indices).seen_by(self.player)
        last = np.full(len(indices), code_seen_by(code, self.player))
        hidden = {name: forbidden(name) for name in ("last_action", "rewards")}
        return view_of(self.rules, self.player, board, np.full(len(indices), t), last, **hidden)

    def _ask(self, view: PlayerView, memory: int, count: int) -> tuple[np.ndarray, int]:
        old = None if self.initial is None else np.full_like(self.initial[:count], memory)
        probs, new = ask(self.policy, view, old, count)
        if getattr(self.policy, "gives_actions", False):
            _refuse(self.policy, _ACTIONS_ONLY)
        if "t" in vars(view) and not self.timed:
            raise _ReadsTimeError
        reason = "its memory depends on the board, not only on the last picks"
        return probs.copy(), self._state_of(new, count, reason)

    def _state_of(self, memory: Any, count: int, varies: str) -> int:
        """The one state that `memory` holds for all games."""
        states = np.zeros(count, int) if memory is None else np.asarray(memory)
        if states.size != count or not np.isin(states, np.arange(len(self.update))).all():
            limit = len(self.update)
            _refuse(self.policy, f"its memory is not an integer below memory_states={limit}")
        if states.min() != states.max():
            _refuse(self.policy, varies)
        return int(states.flat[0])

    def _check_pure(self, t: int, code: int, memory: int, probs: np.ndarray, new: int) -> None:
        some = self.shuffle.permutation(len(self.indices))[:_SUBSET]
        again, same = self._ask(self._view(t, code, self.indices[some]), memory, len(some))
        if same != new or np.abs(again - probs[some]).max() > _TOLERANCE:
            _refuse(self.policy, "it is not pure: asked again, it gave other probabilities")

    def _record(self, time: int, memory: int, probs: np.ndarray) -> None:
        rows = self.probs[time, memory]
        if not self.answered[time, memory]:
            rows[self.indices], self.answered[time, memory] = probs, True
        elif np.abs(rows[self.indices] - probs).max() > _TOLERANCE:
            _refuse(self.policy, "it acts on the last picks or its old memory, not the new memory")
