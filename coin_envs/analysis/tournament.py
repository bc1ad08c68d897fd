"""`league`: play every ordered pair of some policies."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, as_completed
from functools import partial
from typing import Any

from coin_envs._support.progress import progress_bar
from coin_envs.analysis.evaluation import check_options, evaluate
from coin_envs.analysis.response import best_response
from coin_envs.analysis.standings import League, Standing
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.policies.loading import as_policy
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.scripts import scripts_for
from coin_envs.policies.translation import check_pair
from coin_envs.solver.limits import UnsolvableError

_YARDSTICKS = ("defect", "cooperate")


def league(
    entries: Mapping[str, Any] | Iterable[Any] | None = None,
    *,
    rules: str | Rules = "default",
    executor: Executor | None = None,
    method: str = "auto",
    episodes: int = 100_000,
    seed: int = 0,
    discount: float = 1.0,
    progress: bool = True,
) -> League:
    """Evaluate every ordered pair, and each entry against the yardsticks and a best responder.

    Args:
        entries: Policies by name, or a list of scripts' names, paths or policies. By default,
            all the scripts that can play under `rules`.
        executor: Runs the pairs side by side. The result is the same.
        progress: Whether to show a bar on standard error when this takes long.

    The other options are `evaluate`'s.
    """
    game, options = make_rules(rules), check_options(method, episodes, seed, discount)
    policies = _named(scripts_for(game) if entries is None else entries)
    play = partial(evaluate, rules=game, **options)
    jobs: dict[tuple[str, ...], Callable[[], Any]] = {}
    for red, blue in itertools.product(policies, repeat=2):
        check_pair(policies[red], policies[blue], game)
        jobs["pair", red, blue] = partial(play, policies[red], policies[blue])
    for name, policy in policies.items():
        jobs |= {(script, name): partial(play, policy, script) for script in _YARDSTICKS}
        jobs["best", name] = partial(_exploit, policy, game)
    with progress_bar("pairs" if progress else None, len(jobs)) as advance:
        done = _run(jobs, executor, advance)

    def standing(name: str) -> Standing:
        played = [done["pair", name, name], *(done[script, name] for script in _YARDSTICKS)]
        rewards = (float(outcome.reward_per_step[0]) for outcome in played)
        figures: tuple[Any, ...] = (
            *rewards,
            *done["best", name],
            all(outcome.exact for outcome in played),
        )
        return Standing(*figures)

    outcomes = {pair: done["pair", *pair] for pair in itertools.product(policies, policies)}
    return League(game, {name: standing(name) for name in policies}, outcomes, options)


def _named(entries: Any) -> dict[str, Policy]:
    if isinstance(entries, str | os.PathLike) or not isinstance(entries, Iterable):
        raise TypeError(f"entries must be a dict of policies or a list, got {entries!r}")
    if isinstance(entries, Mapping):
        pairs = list(entries.items())
    else:
        pairs = [
            (os.fspath(e) if isinstance(e, str | os.PathLike) else name_of(e), e) for e in entries
        ]
    policies: dict[str, Policy] = {}
    for name, entry in pairs:
        if not isinstance(name, str):
            raise TypeError(f"an entry's name must be text, got {name!r}")
        if name in policies:
            raise ValueError(f"two entries are named {name!r}; each needs a name of its own")
        policies[name] = as_policy(entry)
    if not policies:
        raise ValueError("a league needs at least one entry")
    return policies


def _exploit(policy: Policy, rules: Rules) -> tuple[float | None, float | None]:
    try:
        best = best_response(policy, rules=rules, player="blue")
    except UnsolvableError:
        return None, None
    return best.reward_per_step, best.opponent_reward_per_step


def _run(
    jobs: dict[Any, Callable[[], Any]], executor: Executor | None, advance: Callable[[], None]
) -> dict[Any, Any]:
    done = {}
    if executor is None:
        for key, job in jobs.items():
            done[key] = job()
            advance()
        return done
    futures = {executor.submit(job): key for key, job in jobs.items()}
    try:
        for future in as_completed(futures):
            done[futures[future]] = future.result()
            advance()
    finally:
        for future in futures:
            future.cancel()
    return done
