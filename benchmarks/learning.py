"""Train the learners with their defaults, score every seed, and check the targets.

    python -m benchmarks.learning [ppo] [exact] [rules] [shaper] [ROW ...] [--seeds 0 1 2 3 4]

A ROW, such as `loqa` or `meltingpot`, trains `adalign` and PPO under those rules; see `ROWS`. With
no part named, all run. The exit status is 1 if a target is missed. Times are CPU seconds.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from coin_envs import make_rules
from coin_envs.analysis import best_response, evaluate, league
from coin_envs.learn import TrainResult, train

Verdicts = Iterator[tuple[str, bool]]  # each target in words, and whether it was met
TOLERANCE = 0.002  # of a sampled pair's reward per step
SCORED_STEPS = 300_000  # of each pair that `reciprocator` plays


class Row(NamedTuple):
    """Rules for the sampled learners. Only a row with `minutes` has targets."""

    rules: Any
    seeds: int
    minutes: int | None = None  # the longest run allowed
    slack: float = 0.03  # how much more than `tit_for_tat` it may lose to `defect`


ROWS = {
    "loqa": Row("loqa", 5, 3),
    "pax": Row("pax", 3, 5),
    "mate": Row("mate", 3, 5),
    "5x5": Row(make_rules("loqa", grid_size=5), 3, 5),
    "meltingpot": Row("meltingpot", 3, 15, 0.005),
    "socialjax": Row("socialjax", 1),
    "reciprocators": Row("reciprocators", 1),
    "asymmetric": Row("asymmetric", 1),
    "7x7": Row(make_rules("loqa", grid_size=7), 1),
}


def timed(rules: Any = "default", **options: Any) -> tuple[TrainResult, float]:
    start = time.process_time()
    return train(rules, progress=False, **options), time.process_time() - start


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


def reciprocator(name: str, seeds: Sequence[int]) -> Verdicts:
    """`adalign` under one row's rules, beside `tit_for_tat` and one seed of PPO."""
    row, rules = ROWS[name], make_rules(ROWS[name].rules)
    best = play(rules, "cooperate", "cooperate")
    print(f"\nUnder {name}, where red earns {best:.4f} if all cooperate")
    print(f"{'':16}    itself cooperate vs defect    defect")
    timed(rules, algorithm="adalign", steps=1)
    script = score(rules, "tit_for_tat", "tit_for_tat")
    score(rules, "ppo", *timed(rules, seed=seeds[0]))
    runs, seconds, figures = [], [], []
    for seed in seeds[: row.seeds]:
        run, took = timed(rules, algorithm="adalign", seed=seed)
        runs, seconds = [*runs, run], [*seconds, took]
        figures.append(score(rules, f"adalign {seed}", run, took))
    if row.minutes is None:
        return
    itself, cooperate_gets, vs_defect, defect_gets = np.transpose(figures)
    if name == "loqa":
        noisy = np.array([play(make_rules(rules, noise=0.1), run, run) for run in runs])
        print("itself, with a noise of 0.1:", *(f"{each:.4f}" for each in noisy))
        yield "0.275 with that noise on average", noisy.mean() >= 0.275
        yield "no seed under 0.29 with itself", itself.min() >= 0.29
        least = 0.32, 0.33, -0.045
    else:
        least = 0.85 * best, 0.85 * best, script[2] - row.slack
    yield f"{least[0]:.4f} with itself on average", itself.mean() >= least[0]
    yield f"{least[1]:.4f} left to cooperate on average", cooperate_gets.mean() >= least[1]
    yield f"{least[2]:.4f} against defect on average", vs_defect.mean() >= least[2]
    if name != "mate":  # where even `tit_for_tat` fails this
        yield "defect gets less than cooperate from each seed", all(defect_gets < cooperate_gets)
    yield f"at most {row.minutes} minutes a run", max(seconds) <= 60 * row.minutes


def play(rules: Any, red: Any, others: Any) -> float:
    """Red's sampled reward per step, on games that no run was trained on."""
    episodes = SCORED_STEPS // rules.max_steps
    outcome = evaluate(red, others, rules=rules, method="sample", episodes=episodes, seed=12_345)
    return outcome.reward_per_step[0]


def score(rules: Any, name: str, agent: Any, seconds: float | None = None) -> list[float]:
    """Print and return what red earns: with itself, as `cooperate`, against and as `defect`."""
    pairs = [(agent, agent), ("cooperate", agent), (agent, "defect"), ("defect", agent)]
    figures = [play(rules, *pair) for pair in pairs]
    took = "" if seconds is None else f"  {seconds:.0f} s"
    print(f"{name:16}", *(f"{each:z9.4f}" for each in figures), took, flush=True)
    return figures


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


PARTS: dict[str, Any] = {"ppo": ppo, "exact": exact, "rules": other_rules, "shaper": shaper}
PARTS |= {name: partial(reciprocator, name) for name in ROWS}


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
