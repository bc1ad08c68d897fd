"""The start of `make demo`: a few steps of the game, and its speed on this machine.

It needs only the base install. `make bench` measures with more care, and beside the peers.
"""

import timeit
from collections.abc import Callable

import gymnasium
import numpy as np

import coin_envs

GAMES = 4096


def show_steps() -> None:
    env = gymnasium.make("CoinGame-v0", opponent="tit_for_tat", render_mode="ansi")
    env.reset(seed=0)
    panels = [["start", *env.render().splitlines(), ""]]
    for action in (0, 3, 3):
        reward = env.step(action)[1]
        move = env.unwrapped.rules.moves[action]
        panels.append([move, *env.render().splitlines(), f"reward {reward:g}"])
    print('gymnasium.make("CoinGame-v0", opponent="tit_for_tat")')
    print("You are R and your coin is r. The other player is B, and its coin is b.\n")
    for cells in zip(*panels, strict=True):
        print("".join(f"  {cell:17}" for cell in cells).rstrip())


def show_speed(call: str, episode: Callable[[], None], steps: int) -> None:
    episode()  # the first call compiles the kernels
    calls, seconds = timeit.Timer(episode).autorange()
    print(f"{calls * steps / seconds / 1e6:7.1f} million  {call}", flush=True)


def main() -> None:
    show_steps()
    print("\nGame steps a second, on random actions:", flush=True)
    rules = coin_envs.PRESETS["default"]
    actions = np.random.default_rng(0).integers(rules.num_actions, size=(rules.max_steps, 2, GAMES))
    for name in ("CoinGame-v0", "AsymCoinGame-v0"):
        envs = gymnasium.make_vec(name, GAMES)
        envs.reset(seed=0)

        def vector_episode(envs: gymnasium.vector.VectorEnv = envs) -> None:
            envs.reset()
            for red, _ in actions:
                envs.step(red)

        show_speed(f'gymnasium.make_vec("{name}", {GAMES})', vector_episode, GAMES * len(actions))

    games = coin_envs.CoinGameBatch(GAMES)
    games.reset(seed=0)
    step = games.step(actions[0])

    def batch_episode() -> None:
        games.reset(out=step.obs)
        for both in actions:
            games.step(both, out=step)

    show_speed(f"coin_envs.CoinGameBatch({GAMES})", batch_episode, GAMES * len(actions))
    print()


if __name__ == "__main__":
    main()
