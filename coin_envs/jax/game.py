"""The game as pure JAX functions: the same transition as `CoinGameBatch`, and the same bits."""

import math
import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from coin_envs.core import packed_game as core
from coin_envs.core.picks import own_and_other
from coin_envs.core.presets import RulesLike, make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.state import GameState, check_state, game_of, state_of
from coin_envs.core.step import Step, StepWithTook, check_size
from coin_envs.core.streams import seed_words, stream_key
from coin_envs.core.transition import rewards
from coin_envs.core.variant import variant_of
from coin_envs.jax.common import Frozen, jax, jnp, sharded_alike, with_promotion
from coin_envs.jax.seat import Seat


class CoinGame(Frozen):
    """Games for `jit`, `scan` and `vmap`. States are `GameState`s and results are `Step`s.

    Shapes are those of `CoinGameBatch`. Without `num_envs` there is no N axis.

    Args:
        rules: A preset's name, a `Rules` or its dict.
        **fields: Changes to the rules, as for `make_rules`.
    """

    def __init__(self, rules: RulesLike = "default", **fields: Any) -> None:
        self.rules = make_rules(rules, **fields)

    @with_promotion
    def reset(self, key: Any, *, num_envs: int | None = None) -> tuple[GameState, Any]:
        """Start new games.

        Args:
            key: A concrete integer seed, or a JAX key, whose two words are a seed's two halves.
            num_envs: The number of games, N. By default there is one game, and no N axis.

        Returns:
            The state, and the observations (P, N, *obs_shape).

        Raises:
            TypeError: `key` is a traced integer, which JAX would cut to 32 bits.
        """
        shape = () if num_envs is None else (check_size(self.rules, num_envs),)
        return _reset(self.rules, shape, key_words(key))

    @with_promotion
    def step(self, state: GameState, actions: Any) -> tuple[GameState, Step]:
        """Play one step. Nothing resets by itself.

        A game that has ended, or has an action out of range, stands still, with NaN rewards.

        Args:
            state: The games.
            actions: Integers (P, N), or a list of P arrays (N,).

        Returns:
            The new state, and the step's results.

        Raises:
            ValueError: The actions have another shape, or the state another board size.
        """
        self._check(state)
        players, games = self.rules.players, state.t.shape
        if not isinstance(actions, list | tuple):
            actions = list(actions) if np.shape(actions)[:1] == (players,) else ()
        if len(actions) != players:
            raise ValueError(
                f"actions must have shape {(players, *games)}, or be a list with an entry for each "
                f"of {players} players"
            )
        return _step(self.rules, state, [self._moves(each, games) for each in actions])

    @with_promotion
    def reset_where(self, state: GameState, mask: Any) -> tuple[GameState, Any]:
        """Start the next episode of some games.

        Args:
            state: The games.
            mask: bool (N,), the games to restart.

        Returns:
            The new state, and all games' observations (P, N, *obs_shape).
        """
        self._check(state)
        mask = jnp.asarray(mask)
        if mask.shape != state.t.shape or mask.dtype != bool:
            raise ValueError(f"mask must be bool {state.t.shape}, got {mask.dtype} {mask.shape}")
        return _reset_where(self.rules, state, mask)

    @with_promotion
    def observe(self, state: GameState) -> Any:
        """Return all players' observations: (P, N, *obs_shape).

        Args:
            state: The games.
        """
        self._check(state)
        return _observe(self.rules, state)

    def seat(self, policy: Any, *, player: str | int = "blue") -> Seat:
        """Return a script, or any other solvable policy, as a player that runs inside `jit`.

        Args:
            policy: Anything that `as_policy` makes a solvable policy of.
            player: Its seat, "red" or "blue".

        Returns:
            A `Seat`, with `reset(state)`, `act(state, memory)` and `update(memory, step)`.

        Raises:
            ValueError: The policy does not fit the rules, or cannot be put in a table. Only
                two players on a grid have tables.
        """
        return Seat(self.rules, policy, player)

    def _check(self, state: GameState) -> None:
        check_state(state, self.rules)
        if state.positions.shape != (self.rules.players, *state.t.shape, 2):
            raise ValueError(
                f"the state is not of {self.rules.players} players, or has an axis that vmap or "
                "scan added; map over that axis"
            )

    def _moves(self, actions: Any, shape: tuple[int, ...]) -> Any:
        # Judge the range before JAX cuts a 64-bit NumPy action to 32 bits.
        xp = jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(actions)) else np
        actions, count = xp.asarray(actions), self.rules.num_actions
        if actions.shape != shape:
            raise ValueError(f"each player's actions must have shape {shape}, got {actions.shape}")
        if actions.dtype.kind not in "iu":
            raise TypeError(f"actions must be integers, got {actions.dtype}")
        return xp.where((actions >= 0) & (actions < count), actions, count).astype(np.uint32)


def key_words(key: Any) -> Any:
    """Return the high and the low half of a seed, uint32 (2,), from a JAX key or an integer."""
    dtype = getattr(key, "dtype", None)
    if dtype is not None and jnp.issubdtype(dtype, jax.dtypes.prng_key):
        key = jax.random.key_data(key)
    if isinstance(key, jax.core.Tracer) and key.shape == ():
        raise TypeError("a traced integer is no seed, as JAX cuts it to 32 bits; pass a JAX key")
    if isinstance(key, numbers.Integral) or getattr(key, "shape", None) == ():
        return seed_words(key.item() if dtype is not None else key, 1)[:2, 0]
    if dtype is None or key.shape != (2,) or key.dtype != np.uint32:
        raise TypeError(f"expected an integer seed, or one JAX key of two words, got {key!r}")
    return key


def _once(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, computed once and stored.

    On the CPU, XLA computes a value again in each fused loop that uses it. For Threefry that costs
    several times the whole step. It does not fuse across a conditional, so on the CPU the call is
    put in one that is always true. A GPU gets none, because it would have to wait for each.
    """

    def compute() -> Any:
        return function(*arguments)

    def guarded() -> Any:
        always = jax.lax.optimization_barrier(True)
        return jax.lax.cond(always, compute, lambda: jax.tree.map(jnp.zeros_like, compute()))

    return jax.lax.platform_dependent(cpu=guarded, default=compute)


_draw = partial(_once, jax.jit(core.draw, static_argnums=1))


@partial(jax.jit, static_argnums=0)
def _next_episode(rules: Rules, game: core.PackedGame, chosen: Any) -> core.PackedGame:
    variant = variant_of(rules)
    return core.next_episode(jnp, variant, variant.params, game, chosen, _draw)


@partial(jax.jit, static_argnums=0)
def _next_step(rules: Rules, game: core.PackedGame, actions: list[Any]) -> Any:
    variant = variant_of(rules)
    return core.next_step(jnp, variant, variant.params, game, actions, _draw)


def _show(rules: Rules, game: core.PackedGame) -> Any:
    return variant_of(rules).observe(jnp, game.board)


@partial(jax.jit, static_argnums=(0, 1))
def _reset(rules: Rules, shape: tuple[int, ...], seed: Any) -> tuple[GameState, Any]:
    index = jnp.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    zero, episode = jnp.zeros_like(index), jnp.full_like(index, core.BEFORE_FIRST_EPISODE)
    board = [zero] * variant_of(rules).words
    game = core.PackedGame(board, zero, episode, *stream_key(seed[0], seed[1], index))
    game = _once(_next_episode, rules, sharded_alike(game), True)
    return state_of(jnp, rules, game), _show(rules, game)


@partial(jax.jit, static_argnums=0)
def _reset_where(rules: Rules, state: GameState, mask: Any) -> tuple[GameState, Any]:
    game = _once(_next_episode, rules, *sharded_alike((game_of(jnp, rules, state), mask)))
    return state_of(jnp, rules, game), _show(rules, game)


@partial(jax.jit, static_argnums=0)
def _step(rules: Rules, state: GameState, actions: list[Any]) -> tuple[GameState, Step]:
    params = variant_of(rules).params
    arguments = sharded_alike((game_of(jnp, rules, state), actions))
    game, took, moved = _once(_next_step, rules, *arguments)
    # A game that stood still gets 0 / 0. A NaN constant would stop `debug_nans` in every step.
    reward = jnp.stack(rewards(params, took)) / moved
    own, other = map(jnp.stack, own_and_other(took))
    # Two players store `took` too: once `vmap` or `scan` has added axes, it could not be derived.
    whose = jnp.stack([jnp.stack(row) for row in took])
    step = StepWithTook(_show(rules, game), reward, core.ended(params, game), own, other, whose)
    return state_of(jnp, rules, game), step


@partial(jax.jit, static_argnums=0)
def _observe(rules: Rules, state: GameState) -> Any:
    return _show(rules, game_of(jnp, rules, state))
