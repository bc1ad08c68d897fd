"""`MarkovGame`: the expected returns of the Coin Game, as a function of both policies."""

import warnings
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from coin_envs._support.checks import check_number
from coin_envs.core.boards import board_count, boards_at
from coin_envs.core.packed_game import pack_board
from coin_envs.core.presets import describe, make_rules
from coin_envs.core.rules import PLAYERS, Rules, check_player
from coin_envs.core.table import Table
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.policies.loading import as_pair, as_policy
from coin_envs.policies.protocol import are_probabilities
from coin_envs.policies.tables.policy import TablePolicy, table_policy
from coin_envs.policies.tables.tabulation import tabulate
from coin_envs.solver.libraries import common_library, library_of
from coin_envs.solver.limits import check_boards
from coin_envs.solver.memories import memory_update
from coin_envs.solver.product import product
from coin_envs.solver.returns import returns

# Rows further than this from probabilities get a warning. Finite differences stay well within it.
_FAR_FROM_PROBABILITIES = 0.1


class MarkovGame:
    """The game in closed form: policies are arrays, and returns are a function of two of them.

    A player's array holds its action probabilities by its own memory and by the board as it sees
    it, in the order of a saved table. So where both seats are alike, one array plays either.

    Args:
        rules: A preset's name or a `Rules`.
        memory: What a player keeps of the picks. It starts at 0, and is updated after each step.
            "none" keeps nothing. "last" keeps the picks of the last step on which a coin was
            taken. "each" keeps, for each color, who took its last coin. "debt" keeps the thefts
            from the player minus the thefts by it, from -3 to 3. An integer array (memories, 16)
            gives the next memory for each pick code.
        **fields: Changes to the rules, as for `make_rules`.

    Attributes:
        rules: The game's rules.
        shape: (memories, boards, actions), the shape of a policy.

    Raises:
        ValueError: The game is too large to solve, or `memory` is none of the above.
    """

    def __init__(
        self, rules: str | Rules = "default", *, memory: Any = "none", **fields: Any
    ) -> None:
        self.rules = make_rules(rules, **fields)
        check_boards(self.rules)
        self._update = memory_update(memory, self.rules)
        self._product = product(self.rules, (self._update, self._update))
        self.shape = (len(self._update), board_count(self.rules), self.rules.num_actions)

    def __repr__(self) -> str:
        return f"<MarkovGame under {describe(self.rules)}, for policies of shape {self.shape}>"

    @cached_property
    def obs(self) -> np.ndarray:
        """What red and blue observe at each of their own board indices: (2, boards, *obs_shape)."""
        boards = boards_at(self.rules, np.arange(self.shape[1]))
        words = [np.array(pack_board(boards.seen_by(player))) for player in (0, 1)]
        return np.stack([observe_boards(self.rules, words[player])[player] for player in (0, 1)])

    def returns(self, red: Any, blue: Any, *, discount: float = 1.0) -> Any:
        """Compute each player's expected discounted sum of rewards over an episode.

        Args:
            red: Probabilities of shape `shape`, in NumPy, torch or JAX, or any solvable policy.
                Rows are taken as given and not normalized, so that gradients reach them.
            blue: The same for blue.
            discount: From 0 to 1. The first step is not discounted.

        Returns:
            Red's and blue's return, (2,), in the arrays' library and precision. It can be
            differentiated twice, and jitted.

        Raises:
            ValueError: An array has another shape, or a policy cannot be solved.
            TypeError: One array is torch's and the other JAX's.
        """
        discount, library = check_number("discount", discount, 1), common_library(red, blue)
        if library_of(red) is library_of(blue) is None:
            red, blue = as_pair(red, blue, self.rules)
        tables = self._table_of(red, 0), self._table_of(blue, 1)
        game = self._product
        if any(table.update is not self._update for table in tables):
            updates, first = zip(*((table.update, table.start) for table in tables), strict=True)
            game = product(self.rules, updates, first)
        probs = [table.probs.reshape(len(table.probs), -1, self.shape[2]) for table in tables]
        return returns(game, probs[0], probs[1], self.rules.max_steps, discount, library)

    def policy(self, probs: Any, *, player: str | int | None = None) -> TablePolicy:
        """Make a policy of an array, to evaluate, play or save like any other.

        Args:
            probs: Probabilities of shape `shape`, in NumPy, torch or JAX. They are copied.
            player: The seat that it was made for, "red" or "blue". It can play either.

        Returns:
            A `TablePolicy` with this game's rules and memory.

        Raises:
            ValueError: The array has another shape, or its rows are not probabilities.
        """
        if hasattr(probs, "detach"):
            probs = probs.detach().cpu().double().numpy()
        rows = np.array(probs, np.float64)
        self._check_shape(rows, "probs")
        if not (valid := are_probabilities(rows)).all():
            raise ValueError(
                f"each row of probs must be non-negative and sum to 1, got {rows[~valid][0]}"
            )
        table = Table((rows / rows.sum(axis=-1, keepdims=True))[None], self._update, start=0)
        policy = table_policy("table", self.rules, (table,))
        policy.player = None if player is None else check_player(player)
        return policy

    def _table_of(self, side: Any, player: int) -> Table:
        """One side of `returns` as a table. An array stays in its own library."""
        if library_of(side) is None:
            return tabulate(as_policy(side), self.rules, player).over(self.shape[1])
        self._check_shape(side, PLAYERS[player])
        with suppress(TypeError, RuntimeError):  # under jit or vmap, the values are not known yet
            gap = max(abs(side.sum(-1) - 1).max(), -side.min())
            if gap > _FAR_FROM_PROBABILITIES:
                message = f"{PLAYERS[player]}'s rows are not probabilities; is a softmax missing?"
                warnings.warn(message, stacklevel=3)
        return Table(side[None], self._update, start=0)

    def _check_shape(self, array: Any, name: str) -> None:
        if tuple(array.shape) != self.shape:
            raise ValueError(
                f"{name} must have shape {self.shape}, which is (memories, boards, actions); "
                f"got {tuple(array.shape)}"
            )
