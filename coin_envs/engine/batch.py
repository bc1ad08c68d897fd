"""`CoinGameBatch`: many games stepped at once."""

from typing import Any

import numpy as np

from coin_envs._support.checks import unknown_name
from coin_envs.core.packed_game import PackedGame
from coin_envs.core.presets import SETTINGS, RulesLike, make_rules
from coin_envs.core.rules import Rules, check_two_player_grid
from coin_envs.core.state import GameState, state_of, words_of
from coin_envs.core.step import Step, check_size
from coin_envs.core.streams import seed_words
from coin_envs.engine.cpu.games import CpuGames


class CoinGameBatch:
    """N games under one set of rules. Arrays have the P players first: 0 is red, 1 is blue.

    Args:
        num_envs: The number of games, N.
        rules: A preset's name, a `Rules` or a dict of its fields.
        device: "cpu" for NumPy arrays; "cuda" or "cuda:1" for torch tensors on that GPU.
        threads: CPU threads. `None` uses the process's cores where the batch is large enough.
        **fields: Changes to the rules, as for `make_rules`.

    Raises:
        ValueError: The rules or the device are unknown, there is no fit GPU, CUDA is asked for
            a room or for more than two players, or one step would need more than 32 GiB.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        rules: RulesLike = "default",
        device: Any = "cpu",
        threads: int | None = None,
        **fields: Any,
    ) -> None:
        self._rules = make_rules(rules, **fields)
        self._count = check_size(self._rules, num_envs)
        self._device = str(device).lower()
        self._games: Any
        if self._device == "cpu":
            self._games = CpuGames(self._rules, self._count, threads)
        elif self._device.partition(":")[0] == "cuda":
            why = "its kernels play only two players on a grid; use the CPU, or JAX on a GPU"
            check_two_player_grid(self._rules, f"device={self._device!r}", why)
            from coin_envs.engine.cuda.games import CudaGames

            self._games = CudaGames(self._rules, self._count, self._device)
        else:
            raise unknown_name("device", device, ("cpu", "cuda"))

    @property
    def rules(self) -> Rules:
        """The rules of every game."""
        return self._rules

    @property
    def num_envs(self) -> int:
        """The number of games."""
        return self._count

    @property
    def device(self) -> str:
        """Where the games are."""
        return self._device

    def __setattr__(self, name: str, value: Any) -> None:
        if name in (*SETTINGS, "rules", "num_envs", "device", "threads", "seed"):
            advice = "pass it to reset()" if name == "seed" else "make a new CoinGameBatch"
            raise AttributeError(f"the {name} of a batch cannot be set; {advice}")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"CoinGameBatch({self._count}, rules={self._rules}, device={self._device!r})"

    def reset(self, *, seed: Any = None, mask: Any = None, out: Any = None) -> Any:
        """Start new episodes, and return all observations: (P, N, *rules.obs_shape).

        Args:
            seed: An integer from 0 to 2**64 - 1 starts streams (seed, 0) to (seed, N - 1). A list
                of N makes game i what game 0 would be under `seed[i]`. `None` goes on to each
                stream's next episode, or draws a random seed the first time.
            mask: bool (N,), the games to restart, and to reseed. All by default.
            out: An array to fill and return, in place of a new one.

        Raises:
            RuntimeError: A `mask` is given before all games have been reset once.
            ValueError: The seed, the mask or `out` does not fit the batch.
        """
        return self._games.restart(seed, mask, out)

    def step(self, actions: Any, *, mask: Any = None, out: Step | None = None) -> Step:
        """Play one step. Nothing resets by itself; if this raises, no game has moved.

        Args:
            actions: Integers (P, N), or a list of P arrays (N,). Action `i` is `rules.moves[i]`.
            mask: bool (N,), the games to step. The others stand still, with zero reward and
                their actions ignored.
            out: An earlier `Step` to fill and return, in place of a new one.

        Returns:
            All players' observations, rewards and picks, and which games have ended.

        Raises:
            RuntimeError: A game has ended, or was never reset.
            ValueError: An action is out of range, or an array has the wrong shape.
            TypeError: The actions are not integers, or the mask is not bool.
        """
        games = self._games
        if not games.started or (out is not None and not isinstance(out, Step)):
            games.check_started()
            raise TypeError(f"out must be a Step that step() returned, got {type(out).__name__}")
        return games.checked_step(actions, mask, out)

    def observe(self, *, out: Any = None) -> Any:
        """Return the current observations: (P, N, *rules.obs_shape).

        Args:
            out: An array to fill and return, in place of a new one.

        Raises:
            RuntimeError: The games were never reset.
        """
        self._games.check_started()
        obs = self._games.as_obs(out)
        self._games.observe(obs)
        return obs

    def get_state(self) -> GameState:
        """Return a copy of every game, with the state of its random stream.

        Raises:
            RuntimeError: The games were never reset.
        """
        self._games.check_started()
        return state_of(np, self._rules, PackedGame.of(self._games.read()))

    def set_state(self, state: GameState, *, seed: Any = None) -> None:
        """Put the games in a saved state.

        Args:
            state: The state of N games.
            seed: By default the games go on exactly as the saved ones would. A seed, as for
                `reset`, keeps the boards and reseeds the random streams.

        Raises:
            ValueError: The state has another number of games, or a board that these rules cannot
                show. No game is changed then.
        """
        games = self._games
        words = words_of(self._rules, state, self._count)
        seeds = None if seed is None else seed_words(seed, self._count)
        games.write(words)
        if seeds is not None:
            games.seed(seeds, games.as_mask(None), 0)
        games.started = True
