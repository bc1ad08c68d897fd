"""`train`: choose an algorithm, check its settings, and run it."""

from collections.abc import Callable
from typing import Any

from coin_envs._support.checks import check_int, check_name
from coin_envs._support.extras import require
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.streams import check_seed
from coin_envs.learn.exact import loop as exact
from coin_envs.learn.exact.settings import ALGORITHMS as EXACT_ALGORITHMS
from coin_envs.learn.result import TrainResult
from coin_envs.learn.sampled.settings import FAR_SIGHTED
from coin_envs.learn.settings import ALGORITHMS, make_settings
from coin_envs.policies.loading import as_policy
from coin_envs.policies.protocol import Policy


def train(
    rules: str | Rules = "default",
    *,
    algorithm: str | Callable[[Any, Any], Any] = "ppo",
    opponent: Any = None,
    steps: int | None = None,
    seed: int = 0,
    device: Any = "cpu",
    threads: int = 1,
    progress: bool = True,
    **settings: Any,
) -> TrainResult:
    """Train both players, or red against a fixed opponent.

    Args:
        rules: A preset's name or a `Rules`.
        algorithm: "ppo" trains selfish networks on sampled play. "adalign" and "loqa" train a
            recurrent network that shapes its opponent, by self-play. A function
            `update(play, settings)` that returns a loss for a `Trajectory` takes the place of
            adalign's update, and has its settings. These all need torch. "exact_adalign",
            "exact_naive" and "exact_lola" train a table on exact expectations; of these only
            "exact_lola" needs torch.
        opponent: Whatever `as_policy` takes. It plays blue. Only "ppo" takes one. Against one
            with memory, `discount` and `gae_lambda` have more far-sighted defaults.
        steps: Steps of a game, summed over all games and rounded up to a whole update. By default
            2,000,000 for PPO, and 5,000,000 for self-play. The exact learners take `updates`.
        seed: Of the games, the weights and the actions. torch's global generator is not touched.
        device: "cpu" or "cuda", for the games and the networks. The results are on the CPU.
        threads: torch's CPU threads while a network trains.
        progress: Whether to show a bar on standard error.
        **settings: The algorithm's own settings, such as `lr`, `discount` and `entropy`. The
            manual's pages on learning and on the exact game list them.

    Returns:
        Both policies, and the history of the run.

    Raises:
        ValueError: A setting is unknown, out of range or another algorithm's; or the game is too
            large for the algorithm.
        ImportError: The algorithm needs torch, and it is not installed.
    """
    rules, seed = make_rules(rules), check_seed(seed)
    name = "adalign" if callable(algorithm) else check_name("algorithm", algorithm, ALGORITHMS)
    chosen = make_settings(name, settings)
    if name in EXACT_ALGORITHMS:
        _refuse_sampling_options(name, opponent, steps, device)
        check_int("threads", threads, 1, 1024)
        return exact.run(rules, name, chosen, seed=seed, progress=progress)
    require("torch", "torch")
    from coin_envs.learn.sampled.running import run

    blue = None if opponent is None else as_policy(opponent)
    if name == "ppo" and blue is not None and _has_memory(blue):
        chosen = make_settings(name, FAR_SIGHTED | settings)
    return run(
        rules,
        chosen,
        algorithm=algorithm if callable(algorithm) else name,
        opponent=blue,
        steps=steps,
        seed=seed,
        device=device,
        threads=threads,
        progress=progress,
    )


def _has_memory(policy: Policy) -> bool:
    """Whether the policy may act on earlier steps. One that does not say is taken to."""
    if getattr(policy, "gives_actions", False):  # it has no `memory_states`, memory or not
        return policy.initial_memory(1) is not None
    return getattr(policy, "memory_states", None) != 1


def _refuse_sampling_options(algorithm: str, opponent: Any, steps: Any, device: Any) -> None:
    if steps is not None:
        raise ValueError(f"{algorithm} samples no steps; its length is the setting updates")
    if opponent is not None:
        raise ValueError(
            f"{algorithm} trains both players, and takes no opponent; best_response gives the "
            "exact answer to a fixed one"
        )
    if str(device).lower() != "cpu":
        raise ValueError(f"{algorithm} runs on the CPU, not on {device!r}")
