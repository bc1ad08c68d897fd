"""`MarkovGame`: the expected returns of the Coin Game, as a function of both policies."""

import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from coin_envs._support.checks import check_number
from coin_envs.core.boards import board_count, boards_at
from coin_envs.core.packed_game import pack_board
from coin_envs.core.presets import RulesLike, describe, make_rules
from coin_envs.core.rules import PLAYERS, check_player
from coin_envs.core.table import Table
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.policies.loading import TablePolicy, as_policy, seat_policies
from coin_envs.policies.protocol import are_probabilities
from coin_envs.policies.tables.tabulation import tabulate
from coin_envs.policies.translation import in_seat
from coin_envs.solver.limits import check_boards
from coin_envs.solver.memories import memory_update
from coin_envs.solver.product import Product, product
from coin_envs.solver.returns import NumPy, common_library, library_of, returns

# How far a row may be from probabilities: enough for finite differences, and for 16-bit floats.
_TOLERANCE, _TOLERANCE_16_BITS = 1e-3, 2**-6


class MarkovGame:
    """The game in closed form: policies are arrays, and returns are a function of two of them.

    A player's array holds its action probabilities by its own memory and by the board as it sees
    it, in the order of a saved table. So where both seats are alike, one array plays either.

    Args:
        rules: A preset's name, a `Rules` or a dict.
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
        self, rules: RulesLike = "default", *, memory: Any = "none", **fields: Any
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
            differentiated twice, and compiled. Compiled code cannot raise an error, so there it
            is NaN if the rows are not probabilities.

        Raises:
            ValueError: An array has another shape, or its rows are not probabilities, or a
                policy cannot be solved.
            TypeError: One array is torch's and the other JAX's.
        """
        discount, library = check_number("discount", discount, 1), common_library(red, blue)
        sides, game = [red, blue], self._product
        for player, side in enumerate(sides):
            if library_of(side) is not None:
                sides[player] = self._checked(side, PLAYERS[player], library)[None]
        if library_of(red) is None or library_of(blue) is None:
            tabulated = self._tabulated
            if "torch._dynamo" in sys.modules:  # torch.compile must not trace numba's kernels
                tabulated = sys.modules["torch"].compiler.disable(tabulated)
            game, sides = tabulated(sides)
        probs = [side.reshape(len(side), -1, self.shape[2]) for side in sides]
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
        policy = TablePolicy("table", self.rules, (table,))
        policy.player = None if player is None else check_player(player)
        return policy

    def _checked(self, array: Any, name: str, library: NumPy) -> Any:
        """Return one side's array in the working precision, or refuse it."""
        self._check_shape(array, name)
        probs, short = library.real(array), array.dtype.itemsize == 2
        tolerance = _TOLERANCE_16_BITS if short else _TOLERANCE
        sums = probs.sum(-1)[..., None]
        valid = ((abs(sums - 1) <= tolerance) & (probs >= -tolerance)).all()
        if not ("torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()):
            with suppress(TypeError, RuntimeError):  # under jit or vmap, no value is known yet
                if not valid:
                    raise ValueError(f"{name}'s rows are not probabilities; is a softmax missing?")
        # Dividing by `valid` leaves valid rows as they are, and otherwise makes the result NaN.
        # Rounding to 16 bits would compound over an episode, so such rows are normalized.
        return probs * valid / valid / (sums if short else 1)

    def _tabulated(self, sides: list[Any]) -> tuple[Product, list[Any]]:
        """Turn each side that is a policy into an array, and list the states for its memory."""
        if not any(map(library_of, sides)):
            sides = list(seat_policies(sides, self.rules)[1])
        red, blue = (
            Table(side, self._update, start=0)
            if library_of(side)
            else tabulate(in_seat(as_policy(side), player), self.rules, player).over(self.shape[1])
            for player, side in enumerate(sides)
        )
        game = product(self.rules, (red.update, blue.update), (red.start, blue.start))
        return game, [red.probs, blue.probs]

    def _check_shape(self, array: Any, name: str) -> None:
        if tuple(array.shape) != self.shape:
            raise ValueError(
                f"{name} must have shape {self.shape}, which is (memories, boards, actions); "
                f"got {tuple(array.shape)}"
            )
