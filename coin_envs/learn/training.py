"""`train`: play a stretch, let each learner learn from it, and repeat."""

from typing import Any

from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.streams import check_seed
from coin_envs.learn.result import TrainResult
from coin_envs.learn.sampled.loop import run
from coin_envs.learn.sampled.settings import make_settings


def train(
    rules: str | Rules = "default",
    *,
    opponent: Any = None,
    steps: int = 2_000_000,
    seed: int = 0,
    device: Any = "cpu",
    threads: int = 1,
    progress: bool = True,
    **settings: Any,
) -> TrainResult:
    """Train with PPO: red against `opponent`, or without one, both players, each for itself.

    Args:
        opponent: Whatever `as_policy` takes. It plays blue.
        steps: Steps of a game, summed over all games and rounded up to a whole update.
        seed: Of the games, the weights and the actions. torch's global generator is not touched.
        device: "cpu" or "cuda", for the games and the networks. The results are on the CPU.
        threads: torch's CPU threads while this runs.
        progress: Whether to show a bar on standard error.
        **settings: `network` ("mlp" or "gru"), `hidden` (its width), `num_envs`, `horizon` (the
            most steps between updates), `epochs`, `minibatch` (in steps), `lr` (which falls to 0),
            `discount`, `gae_lambda`, `entropy` (the bonus's weight) and `clip`.
    """
    rules, chosen = make_rules(rules), make_settings(settings)
    options = {"opponent": opponent, "steps": steps, "device": device, "threads": threads}
    return run(rules, chosen, seed=check_seed(seed), progress=progress, **options)
