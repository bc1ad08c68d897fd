"""`league`: play every ordered pair of some policies, each pair once."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, as_completed
from functools import partial
from typing import Any

from coin_envs._support.progress import progress_bar
from coin_envs.analysis.evaluation import check_options, play_pair
from coin_envs.analysis.exact.response import best_response
from coin_envs.analysis.leagues.entries import Roster
from coin_envs.analysis.leagues.result import League
from coin_envs.analysis.leagues.scoring import YARDSTICKS, Results, pair_key, pair_seeds
from coin_envs.analysis.solving import Solver
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, is_symmetric
from coin_envs.policies.protocol import Policy
from coin_envs.policies.scripts import scripts_for
from coin_envs.policies.translation import check_seats
from coin_envs.solver.limits import UnsolvableError


def league(
    entries: Mapping[str, Any] | Iterable[Any] | None = None,
    *,
    rules: str | Rules = "default",
    executor: Executor | None = None,
    method: str = "auto",
    episodes: int = 100_000,
    tolerance: float | None = None,
    seed: int = 0,
    discount: float = 1.0,
    progress: bool = True,
    **fields: Any,
) -> League:
    """Play every ordered pair, and each entry against `defect`, `cooperate` and an exploiter.

    Args:
        entries: The entries by name, or a list of scripts' names, paths or policies. By default,
            all the scripts that can play under `rules`. In a dict, a list is a group of members,
            such as seeds; so is a folder of seeds. A member is anything that `as_policy` takes, or
            has `.red` and `.blue`, as a `TrainResult` does; then each plays its own seat.
        rules: A preset's name or a `Rules`.
        executor: Runs the pairs side by side. The result is the same.
        method: "exact", "sample" or "auto", as in `evaluate`.
        episodes: How many to sample for a pair of members. With a `tolerance`, the most to sample.
        tolerance: A pair of members is sampled until both its `ci95` are at most this.
        seed: The seed of the sampled episodes. Member k of a group plays those of `seed + k`.
        discount: From 0 to 1. It affects only each outcome's `discounted_return`.
        progress: Whether to show a bar on standard error when this takes long.
        **fields: Changes to the rules, such as `max_steps=16`.

    Returns:
        The outcome of each pair of entries, and each entry's standing.

    Raises:
        ValueError: There is no entry, two have one name, or a policy does not fit the rules.
    """
    rules, roster = make_rules(rules, **fields), Roster()
    options = check_options(method, episodes, seed, discount, tolerance)
    scripts = {name: roster.policy(name) for name in scripts_for(rules)}
    groups = roster.entries(scripts if entries is None else entries)
    members = [member for group in groups.values() for member in group]
    pairs = {pair_key(a[0], b[1]): (a[0], b[1]) for a in members for b in members}
    for pair in pairs.values():
        check_seats(pair, rules)

    # Standings are taken in red's seat, and also in blue's if the rules treat the two differently.
    seats = (0,) if is_symmetric(rules) else (0, 1)
    seated = {(id(member[p]), p): member[p] for member in members for p in seats}
    jobs = {key: partial(_respond, policy, rules, key[1]) for key, policy in seated.items()}
    responses = _run(jobs, executor, "best responses" if progress else None)

    def add(policy: Policy, player: int, opponents: Iterable[Policy]) -> None:
        for other in opponents:
            pairs[pair_key(policy, other, player)] = (other, policy) if player else (policy, other)

    for key, policy in seated.items():
        # Without a best response, the exploiter is the best of the other members and all scripts.
        add(policy, key[1], (scripts[name] for name in (YARDSTICKS if responses[key] else scripts)))
    play = partial(play_pair, solver=Solver(rules), **options)
    seed_of = pair_seeds(groups.values(), options["seed"])
    matches = {key: partial(play, *pair, seed=seed_of(*pair)) for key, pair in pairs.items()}
    outcomes = _run(matches, executor, "pairs" if progress else None)

    results = Results(groups, scripts, outcomes, responses)
    standings = [{name: results.standing(name, p) for name in groups} for p in seats]
    between = {(red, blue): results.outcome(red, blue) for red in groups for blue in groups}
    sampled = [outcome for outcome in outcomes.values() if not outcome.exact]
    blue_standings = standings[1] if len(seats) == 2 else None
    return League(rules, standings[0], between, options, blue_standings, sampled)


def _respond(policy: Policy, rules: Rules, player: int) -> tuple[float, float] | None:
    """Return what a best responder earns against the policy in that seat, and what it leaves."""
    try:
        best = best_response(policy, rules=rules, player=1 - player)
    except UnsolvableError:
        return None
    return best.reward_per_step, best.opponent_reward_per_step


def _run(
    jobs: Mapping[Any, Callable[[], Any]], executor: Executor | None, description: str | None
) -> dict[Any, Any]:
    """Call each job under a progress bar, and return the results by the jobs' keys."""
    done = {}
    with progress_bar(description, len(jobs)) as advance:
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
