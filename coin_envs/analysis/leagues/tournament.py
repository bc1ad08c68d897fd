"""`league`: play every ordered pair of some policies, each pair once."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from math import nan
from typing import Any

from coin_envs.analysis.evaluation import check_options, run_jobs, score
from coin_envs.analysis.exact.response import best_response
from coin_envs.analysis.leagues.entries import Roster
from coin_envs.analysis.leagues.result import League
from coin_envs.analysis.leagues.scoring import (
    BEST_RESPONSE,
    SEARCH,
    YARDSTICKS,
    Attack,
    Results,
    lineup_of,
    pair_key,
    seat_when_faced,
    seated,
)
from coin_envs.core.presets import RulesLike
from coin_envs.core.rules import Rules, check_two_players, is_symmetric
from coin_envs.policies.loading import settle_rules
from coin_envs.policies.protocol import Policy
from coin_envs.policies.scripts import scripts_for
from coin_envs.policies.translation import check_seats
from coin_envs.solver.limits import UnsolvableError


def league(
    entries: Mapping[str, Any] | Iterable[Any] | None = None,
    *,
    rules: RulesLike | None = None,
    exploiter: Callable[..., Any] | None = None,
    executor: Executor | None = None,
    method: str = "auto",
    episodes: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    discount: float = 1.0,
    progress: bool = True,
    **fields: Any,
) -> League:
    """Play every ordered pair, and each entry against `defect`, `cooperate` and an exploiter.

    With more than two players, the second of a pair fills all the seats after red's.

    Args:
        entries: The entries by name, or a list of scripts' names, paths or policies. By default,
            all the scripts that can play under `rules`. In a dict, a list is a group of members,
            such as seeds; so is a folder of seeds. A member is anything that `as_policy` takes.
        rules: As for `make_rules`. By default those that the members were made for, or "default".
        exploiter: `coin_envs.learn.exploit`, or a `partial` of it, to attack each member that has
            no best response. Without it, such a member meets only the scripts and the entries.
        executor: Runs the pairs side by side. The result is the same.
        method: "exact", "sample" or "auto", as in `evaluate`.
        episodes: How many to sample for a pair of members, as in `evaluate`.
        tolerance: A pair of members is sampled until both its `ci95` are at most this.
        seed: The seed of the sampled episodes. Member k of a group plays those of `seed + k`.
        discount: From 0 to 1. It affects only each outcome's `discounted_return`.
        progress: Whether to show a bar on standard error when this takes long.
        **fields: Changes to the rules, such as `max_steps=16`.

    Returns:
        The outcome of each pair of entries, and each entry's standing.

    Raises:
        ValueError: There is no entry, two have one name, the members were made for different
            rules and none are given, or a policy does not fit the rules.
    """
    options = check_options(method, episodes, seed, discount, tolerance)
    if not (exploiter is None or callable(exploiter)):
        raise TypeError(f"exploiter must be a function such as learn.exploit, got {exploiter!r}")
    roster = Roster()
    groups = {} if entries is None else roster.entries(entries)
    policies = (policy for group in groups.values() for member in group for policy in member.seats)
    rules = settle_rules(policies, rules, fields)
    if exploiter is not None:
        check_two_players(rules, "exploiter=", "leave it out, and the scripts and entries attack")
    scripts = {name: roster.member(name) for name in scripts_for(rules)}
    groups = groups or {name: [member] for name, member in scripts.items()}
    members = [member for group in groups.values() for member in group]
    pairs = [(red, blue) for red in members for blue in members]
    for pair in pairs:
        check_seats(lineup_of(*pair, rules, 0).policies, rules)

    # Standings are taken in red's seat, and also in blue's if the rules treat the two unequally.
    seats = (0, 1) if rules.players == 2 and not is_symmetric(rules) else (0,)
    attack = partial(_attack, rules=rules, exploiter=exploiter, seed=options["seed"])
    jobs = {(id(m.seats[p]), p): partial(attack, m.seats[p], p) for m in members for p in seats}
    found = run_jobs(executor, list(jobs.values()), "exploiters" if progress else None)
    attacks = dict(zip(jobs, found, strict=True))
    for member in members:
        for player in seats:
            best = attacks[id(member.seats[player]), player]
            opponents = YARDSTICKS if best and best.kind == BEST_RESPONSE else scripts
            pairs += [seated(member, scripts[name], player) for name in YARDSTICKS]
            pairs += [seated(member, scripts[n], seat_when_faced(player, rules)) for n in opponents]

    lineups = {pair_key(*pair): lineup_of(*pair, rules, options["seed"]) for pair in pairs}
    scoring = {name: value for name, value in options.items() if name != "seed"}
    scored = score(list(lineups.values()), rules, executor=executor, progress=progress, **scoring)
    outcomes = dict(zip(lineups, scored, strict=True))
    return League._of(Results(rules, groups, scripts, outcomes, attacks), seats, options)


def _attack(
    policy: Policy, player: int, rules: Rules, exploiter: Callable[..., Any] | None, seed: int
) -> Attack | None:
    """Return the best response to the policy in that seat, or else what `exploiter` finds."""
    try:
        best = best_response(policy, rules=rules, player=1 - player)
    except UnsolvableError:
        if exploiter is None:
            return None
        found = exploiter(policy, rules=rules, player=1 - player, seed=seed, progress=False)
        rewards = found.reward_per_step, found.opponent_reward_per_step
        return Attack(found.name, *rewards, (found.ci95, nan), SEARCH)
    rewards = best.reward_per_step, best.opponent_reward_per_step
    return Attack(BEST_RESPONSE, *rewards, (0.0, 0.0), BEST_RESPONSE)
