"""The work that the step benchmarks time: whole episodes, with their resets.

Run as a script with RULES and GAMES, it plays the given number of episodes for each line of its
input. That is how two versions of the package are timed in turns.
"""

import sys
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from coin_envs import CoinGameBatch, Rules


def random_actions(rules: Rules, count: int) -> np.ndarray:
    """An episode's actions as int64, which `argmax` and samplers give."""
    return np.random.default_rng(0).integers(rules.num_actions, size=(rules.max_steps, 2, count))


def episode(games: CoinGameBatch, actions: Any) -> Callable[[], Any]:
    """Return a function that resets the games, plays `actions`, and returns the last `Step`."""
    games.reset(seed=0)
    out, actions = games.step(actions[0]), list(actions)

    def run() -> Any:
        games.reset(out=out.obs)
        for action in actions:
            games.step(action, out=out)
        return out

    return run


if __name__ == "__main__":
    games = CoinGameBatch(int(sys.argv[2]), rules=sys.argv[1])
    run = episode(games, random_actions(games.rules, games.num_envs))
    print(zlib.crc32(b"".join(array.tobytes() for array in vars(run()).values())), flush=True)
    for line in sys.stdin:
        for _ in range(int(line)):
            run()
        print("done", flush=True)
