"""`Seat`: a script or any other solvable policy as pure JAX functions."""

from functools import partial
from typing import Any

import numpy as np

from coin_envs.core import streams
from coin_envs.core.boards import board_index, check_numbered, coin_index, from_coordinates
from coin_envs.core.observation import centered
from coin_envs.core.packed_game import draw
from coin_envs.core.params import params_of
from coin_envs.core.picks import code_seen_by, pick_code
from coin_envs.core.rules import Rules, check_player
from coin_envs.core.state import GameState, check_state, game_of
from coin_envs.core.step import Step
from coin_envs.core.table import CUTS, Table
from coin_envs.core.transition import Picks
from coin_envs.jax.common import Frozen, jax, jnp, sharded_alike, with_promotion


class Seat(Frozen):
    """One player of a `CoinGame`, for `jit`, `scan` and `vmap`. `CoinGame.seat` makes one.

    The policy is looked up in a table. Its actions are drawn from the game's own random numbers,
    so they need no key and are those of `rollout` for the same seed. The memory is int32 (N,).
    For a single game, the memory and the actions have no N axis.

    Args:
        rules: The rules of the game.
        policy: Anything that `as_policy` makes a solvable policy of.
        player: The seat, "red" or "blue".

    Raises:
        ValueError: The policy does not fit the rules, or has no table. The message says why.
    """

    def __init__(self, rules: Rules, policy: Any, player: str | int) -> None:
        check_numbered(rules)
        self.rules, self.player = rules, check_player(player)
        with jax.ensure_compile_time_eval():  # the seat may be made inside `jit`
            self._table = _table_of(policy, rules, self.player)
            self._cuts = jnp.asarray(self._table.arrays[1])
            self._update = jnp.asarray(self._table.update, np.int32)

    def reset(self, state: GameState) -> Any:
        """Return the memory with which the games of `state` start an episode: int32 (N,)."""
        return jnp.full(self._shape_of(state), self._table.start, np.int32)

    @partial(jax.jit, static_argnums=0)
    @with_promotion
    def act(self, state: GameState, memory: Any) -> Any:
        """Draw the player's next actions.

        Args:
            state: The games.
            memory: What `reset` or `update` last returned for them.

        Returns:
            int32 (N,), to pass to `CoinGame.step` beside the other player's actions.
        """
        rules, params = self.rules, params_of(self.rules)
        memory = self._checked(memory, self._shape_of(state))
        board = from_coordinates(jnp, rules.grid_size, state.positions, state.coins)
        own = board.seen_by(self.player)
        times, memories, boards, _ = self._table.probs.shape
        if self._table.relative:
            index = coin_index(jnp, params, centered(jnp, params, own))
        else:
            index = jnp.minimum(board_index(jnp, params, own), boards - 1)
        time = jnp.minimum(state.t, times - 1)
        row = (time * memories + memory) * boards + index.astype(np.int32)
        word = draw(game_of(jnp, rules, state), streams.ACTIONS)[self.player]
        cuts = _look_up(self._cuts, jnp.stack([row * CUTS + k for k in range(CUTS)]))
        return streams.cut_action(jnp, cuts, word).astype(np.int32)

    @partial(jax.jit, static_argnums=0)
    @with_promotion
    def update(self, memory: Any, step: Step) -> Any:
        """Tell the player what happened in a step.

        Args:
            memory: The memory with which it chose its action.
            step: What `CoinGame.step` returned.

        Returns:
            The new memory, int32 (N,). Where the episode has ended it is that of `reset`, ready
            for the next episode.
        """
        memory, _ = sharded_alike((self._checked(memory, step.truncated.shape), step.truncated))
        own, other = step.took_own, step.took_other
        code = pick_code(jnp, Picks(own[0], other[0], own[1], other[1]))
        entry = memory * self._update.shape[1] + code_seen_by(code, self.player).astype(np.int32)
        new = _look_up(self._update, entry[None])[0]
        new = jnp.where(jnp.isnan(step.rewards[0]), memory, new)  # that game stood still
        return jnp.where(step.truncated, self._table.start, new)

    def _shape_of(self, state: GameState) -> tuple[int, ...]:
        check_state(state, self.rules)
        return state.t.shape

    def _checked(self, memory: Any, shape: tuple[int, ...]) -> Any:
        if getattr(memory, "shape", None) != shape:
            got = getattr(memory, "shape", type(memory).__name__)
            raise ValueError(f"the memory must be an array {shape}, as reset returns; got {got}")
        return jnp.asarray(memory, np.int32)


def _look_up(table: Any, index: Any) -> Any:
    """Return `table.ravel()[index]`, which on a mesh is sharded as the index is."""
    return table.ravel().at[index].get(out_sharding=jax.typeof(index).sharding)


def _table_of(policy: Any, rules: Rules, player: int) -> Table:
    # Imported here because they load numba, which the JAX game does not otherwise need.
    from coin_envs.policies.loading import as_policy
    from coin_envs.policies.tables.tabulation import tabulate
    from coin_envs.policies.translation import check_game, in_seat, table_at_hand

    policy = in_seat(as_policy(policy), player)
    check_game(policy, rules)
    return table_at_hand(policy, rules, player) or tabulate(policy, rules, player)
