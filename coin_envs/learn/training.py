"""`train` and `train_seeds`."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

from coin_envs._support.files import FilePath, user_path
from coin_envs.core.presets import RulesLike
from coin_envs.learn.plan import Row, make_plan
from coin_envs.learn.result import TrainResult
from coin_envs.learn.running import check_seeds, claim_folders, run_seeds


def train(
    rules: RulesLike | None = None,
    *,
    algorithm: Any = "ppo",
    opponent: Any = None,
    steps: int | None = None,
    reward: Callable[[Any], Any] | None = None,
    blue_settings: Mapping[str, Any] | None = None,
    callback: Callable[[Row], Any] | None = None,
    checkpoints: int | None = None,
    folder: FilePath | None = None,
    seed: int = 0,
    device: Any = "cpu",
    threads: int = 1,
    progress: bool = True,
    **settings: Any,
) -> TrainResult:
    """Train both players, or red against a fixed opponent.

    Args:
        rules: A preset's name, a `Rules` or a dict. By default the opponent's own, or "default".
        algorithm: "ppo", "adalign" and "loqa" train networks on sampled play. A function
            `update(play, settings)` takes the place of adalign's update: for a `Trajectory` it
            returns a loss, or a loss and a dict of numbers to log. "exact_naive", "exact_adalign",
            "exact_lola" and "exact_shaper" train tables on exact expectations, and of these only
            the last needs torch. Two algorithms, both sampled or both exact, are red's and blue's.
        opponent: Whatever `as_policy` takes. It plays blue. An exact learner needs one that can
            be solved.
        steps: Steps of a game, summed over all games and rounded up to a whole update. By default
            2,000,000 for PPO. The others take 3,000,000 to 10,000,000: more where coins are rare.
            The exact learners take `updates`.
        reward: For the sampled learners, a function from a segment's rewards, float32 (T, P, N),
            to those that are learned from. Histories and scores keep the game's own.
        blue_settings: Blue's settings, where `algorithm` is a pair.
        callback: Called with each row of the history as it is made.
        checkpoints: How many evenly spaced copies of the players to keep. The last is the result.
        folder: Where to keep the run. The same call resumes it, or returns it if it is finished.
        seed: Of the games, the weights and the actions. torch's global generator is left as it was.
        device: "cpu" or "cuda", for the games and the networks. The results are on the CPU.
        threads: torch's CPU threads during the run.
        progress: Whether to show a bar on standard error.
        **settings: Fields of the rules, and the algorithm's settings, such as `lr`. The setting
            `network` is a name, or makes a torch module from `(rules, outputs)`.

    Returns:
        Both policies, and the history of the run.

    Raises:
        ValueError: A setting is unknown, out of range or another algorithm's; the network has a
            wrong shape; the game is too large; the folder holds another run; or training diverged.
        ImportError: The algorithm needs torch, or its folder needs ONNX, and that is not installed.
    """
    plan = make_plan(
        rules,
        algorithm=algorithm,
        opponent=opponent,
        steps=steps,
        reward=reward,
        blue_settings=blue_settings,
        checkpoints=checkpoints,
        seed=seed,
        device=device,
        threads=threads,
        **settings,
    )
    report = _reporter(callback, with_seed=False)
    folders = {plan.seed: None} if folder is None else claim_folders(plan, user_path(folder), None)
    (result,) = run_seeds(plan, folders, callback=report, executor=None, progress=progress)
    return result


def train_seeds(
    rules: RulesLike | None = None,
    *,
    seeds: Iterable[int],
    executor: Executor | None = None,
    callback: Callable[[Row], Any] | None = None,
    folder: FilePath | None = None,
    progress: bool = True,
    **options: Any,
) -> list[TrainResult]:
    """Call `train` once for each seed. The list of results is a group in a league.

    Args:
        rules: As for `train`.
        seeds: The seeds.
        executor: Runs them side by side, as in `league`. The results are the same.
        callback: Called with each row of a history, and its "seed", wherever that seed is trained.
        folder: Gets a run's folder for each seed: `seed-0` and so on. The same call finishes only
            what is missing.
        progress: Whether to show bars on standard error.
        **options: The other arguments of `train`.

    Returns:
        A result for each seed, in the order of `seeds`.
    """
    if "seed" in options:
        raise ValueError("give either seed or seeds, not both")
    plan, seeds, report = make_plan(rules, **options), check_seeds(seeds), _reporter(callback, True)
    folders = (
        dict.fromkeys(seeds) if folder is None else claim_folders(plan, user_path(folder), seeds)
    )
    results = run_seeds(plan, folders, callback=report, executor=executor, progress=progress)
    return sorted(results, key=lambda result: seeds.index(result.seed))


def _reporter(callback: Any, with_seed: bool) -> Callable[[int, Row], Any] | None:
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of a row, got {callback!r}")
    return None if callback is None else partial(_report, callback, with_seed)


def _report(callback: Callable[[Row], Any], with_seed: bool, seed: int, row: Row) -> None:
    callback({"seed": seed, **row} if with_seed else row)
