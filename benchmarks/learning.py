"""Train the learners with their defaults, score every seed, and check the targets.

    python -m benchmarks.learning [ppo] [exact] [rules] [sampled] [shaper] [--seeds 0 1 2 3 4]

With no part named, all run. The exit status is 1 if a target is missed. Runs take turns on one
thread, and their times are compared with that of the default PPO run.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from coin_envs import make_rules
from coin_envs.analysis import best_response, evaluate, league
from coin_envs.learn import TrainResult, train

Verdicts = Iterator[tuple[str, bool]]  # each target in words, and whether it was met
TOLERANCE = 0.002  # of a sampled pair's reward per step


def timed(rules: Any = "default", **options: Any) -> tuple[TrainResult, float]:
    start = time.perf_counter()
    return train(rules, progress=False, **options), time.perf_counter() - start


@cache
def ppo_seconds() -> float:
    """The time of the default PPO run, which is the unit of the time targets."""
    timed(steps=1)  # so that no run pays for imports and compilation
    return float(np.median([timed(seed=seed)[1] for seed in range(3)]))


def ppo(seeds: Sequence[int]) -> Verdicts:
    """Two selfish learners, two who share their reward, and one against `cooperate`."""
    best = best_response("cooperate").reward_per_step
    tasks = {
        "selfish": {},
        "shared reward": {"rules": make_rules(shared_reward=True)},
        "against cooperate": {"opponent": "cooperate"},
    }
    timed(opponent="cooperate", steps=1)
    for name, options in tasks.items():
        runs, seconds = zip(*(timed(seed=seed, **options) for seed in seeds), strict=True)
        outcomes = [evaluate(run.red, run.blue, method="exact") for run in runs]
        speed, share, reward = (
            np.array([getattr(outcome, figure) for outcome in outcomes])
            for figure in ("pick_speed", "pick_own_color", "reward_per_step")
        )
        print(f"\nPPO, {name}, scored under default: {span(seconds, 1)} s")
        print(
            f"pick speed {span(speed)}, own color {span(share)}, red's reward {span(reward[:, 0])}"
        )
        if name == "selfish":
            yield "pick speed above 0.55", speed.min() > 0.55
            yield "own-color share within 0.05 of a half", abs(share - 0.5).max() <= 0.05
            yield "reward within 0.05 of 0", abs(reward).max() <= 0.05
        elif name == "shared reward":
            yield "0.30 a step each", reward.min() >= 0.30
        else:
            reached = reward[:, 0] / best
            yield f"95% of the best response ({span(reached)})", reached.min() >= 0.95


def exact(seeds: Sequence[int]) -> Verdicts:
    """The three exact learners under `loqa`."""
    (itself, vs_defect, cooperate_gets, exploiter), seconds = report("exact_adalign", seeds)
    yield "each seed earns 0.34 with itself", itself.min() >= 0.34
    yield "each earns -0.02 against defect", vs_defect.min() >= -0.02
    yield "each leaves cooperate 0.34", cooperate_gets.min() >= 0.34
    yield "a best responder gets at most 0.36", exploiter.max() <= 0.36
    yield f"under half of PPO's {ppo_seconds():.1f} s", max(seconds) < ppo_seconds() / 2
    for algorithm in ("exact_lola", "exact_naive"):
        report(algorithm, seeds)


def other_rules(seeds: Sequence[int]) -> Verdicts:
    """`exact_adalign` under other rules. These figures have no targets."""
    changed = [make_rules("loqa", grid_size=4), make_rules("loqa", noise=0.1)]
    for rules in ("default", "pax", *changed, "mate", "asymmetric"):
        report("exact_adalign", seeds, rules)
    report("exact_adalign", seeds, "mate", exploring_starts=0, finish=0)
    yield from ()


def sampled(seeds: Sequence[int]) -> Verdicts:
    """Advantage Alignment and LOQA from samples under `loqa`."""
    for algorithm in ("adalign", "loqa"):
        (itself, vs_defect, cooperate_gets, _), seconds = report(algorithm, seeds)
        if algorithm == "adalign":
            yield "0.32 with itself on average", itself.mean() >= 0.32
            yield "no seed under 0.30", itself.min() >= 0.30
            yield "-0.03 against defect on average", vs_defect.mean() >= -0.03
            yield "0.33 left to cooperate on average", cooperate_gets.mean() >= 0.33
            yield (
                f"at most ten times PPO's {ppo_seconds():.1f} s",
                max(seconds) <= 10 * ppo_seconds(),
            )


def shaper(seeds: Sequence[int]) -> Verdicts:
    """`exact_shaper` and the scripts under `loqa`, each against a naive learner's 16 updates."""
    print("\nThe mean reward per step over a trial: the shaper's, and the learner's")
    for script in ("cooperate", "defect", "tit_for_tat", "grim"):
        run, _ = timed("loqa", algorithm="exact_naive", memory="none", updates=16, opponent=script)
        rows = [[row["blue_reward_per_step"], row["red_reward_per_step"]] for row in run.history]
        print(f"{script:16}", np.mean(rows[:-1], axis=0).round(3))
    runs, seconds = zip(
        *(timed("loqa", algorithm="exact_shaper", seed=s) for s in seeds), strict=True
    )
    mine, its = ([run.history[-1][f"{p}_trial_reward"] for run in runs] for p in ("red", "blue"))
    print(f"exact_shaper     {span(mine)}, and {span(its)}, in {span(seconds, 1)} s")
    yield "each seed earns 0.45", min(mine) >= 0.45


def report(
    algorithm: str, seeds: Sequence[int], rules: Any = "loqa", **settings: Any
) -> tuple[Any, ...]:
    """Train each seed and print its figures. Return them, (4, seeds), and the seconds."""
    timed(rules, algorithm=algorithm, **{"updates" if "exact" in algorithm else "steps": 1})
    each = (timed(rules, algorithm=algorithm, seed=seed, **settings) for seed in seeds)
    runs, seconds = zip(*each, strict=True)
    print(f"\n{runs[0]!r}: {span(seconds, 1)} s")
    return show(runs, rules), seconds


def show(runs: Sequence[TrainResult], rules: Any) -> np.ndarray:
    """Print each seed's four figures and the league of them all, and return red's: (4, seeds)."""
    table = league({"all seeds": runs}, rules=rules, tolerance=TOLERANCE, progress=False)
    names = ("self_play", "vs_defect", "cooperate_gets", "exploiter_gets")
    members = table.standings["all seeds"].members
    figures = np.array([[getattr(member, name) for member in members] for name in names])
    for name, values in zip(names, figures, strict=True):
        bound = ">=" if name == "exploiter_gets" and members[0].lower_bound else ""
        print(f"{name:16}{bound:2}", *(f"{value:z7.3f}" for value in values))
    print(table, flush=True)
    return figures


def span(values: Any, digits: int = 3) -> str:
    return f"{np.min(values):z.{digits}f} to {np.max(values):z.{digits}f}"


PARTS = {"ppo": ppo, "exact": exact, "rules": other_rules, "sampled": sampled, "shaper": shaper}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS], default=[], metavar="PART")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments, missed = parser.parse_args(), 0
    for part in arguments.parts or PARTS:
        for target, met in PARTS[part](arguments.seeds):
            print(f"  {'met' if met else 'MISSED'}: {target}", flush=True)
            missed += not met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
