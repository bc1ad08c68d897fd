"""`coin-envs tune`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coin_envs._support.tables import printable
from coin_envs.cli import options, outputs, values
from coin_envs.cli.train import PARAM_NAMES, Device, Opponent, read_params
from coin_envs.core.presets import describe

if TYPE_CHECKING:
    from coin_envs.trials import Trial

_PARAM_HELP = (
    "Fix a setting (lr=0.01), or search a list (hidden=32,64), a range (discount=0.5:0.9) or a "
    f"log range (lr=log:1e-4:1e-2). Repeatable: {PARAM_NAMES}."
)
_METRIC_HELP = (
    "To maximize: reward_per_step, pick_speed or pick_own_color. By default reward_per_step, but "
    "pick_speed for two selfish learners."
)


def tune(
    opponent: Opponent = None,
    preset: options.RulesName = None,
    settings: options.Settings = None,
    trials: Annotated[int, options.count_option("Trials in all, with the journal's.")] = 20,
    steps: Annotated[int, options.count_option("Steps to train for in each.")] = 200_000,
    params: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUES", help=_PARAM_HELP)
    ] = None,
    metric: Annotated[str | None, typer.Option(help=_METRIC_HELP)] = None,
    journal: Annotated[Path, options.path_option("Keeps the trials, to resume from.")] = Path(
        "tune.jsonl"
    ),
    device: Device = "cpu",
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Search PPO's settings. The same command resumes a search that stopped."""
    from coin_envs._support.extras import require

    require("torch", "torch")
    from coin_envs.learn import tuning

    rules = options.read_rules(preset, settings, [opponent])
    changes = read_params(params, _read_values)
    task: dict[str, Any] = {"opponent": opponent, "steps": steps, "seed": seed, "device": device}
    loaded = task | {"opponent": options.read_policy(opponent, rules)}
    study = tuning.tune(rules, changes, trials=trials, metric=metric, journal=journal, **loaded)
    if tuning.telling_metric(rules, opponent) == "pick_speed" != study.metric:
        outputs.note(
            f"{study.metric} is about the same whether two selfish learners learn or not, so the "
            "best trial may be luck; leave out --metric to pick by pick_speed"
        )
    best = study.best
    if as_json:
        given = {"rules": rules.to_dict(), **task, "metric": study.metric}
        found = {"best": best and _row(best), "trials": list(map(_row, study.trials))}
        return outputs.print_json(given | found)
    print(f"PPO under {describe(rules)}\n{study}")
    if best is not None:
        words = [f"--rules={preset}"] if preset else []
        words += [f"--set={each}" for each in settings or ()]
        words += [f"--{name}={value}" for name, value in task.items() if value is not None]
        words += [f"--param={name}={best.config[name]}" for name in tuning.SPACE | changes]
        print(printable(f"To train the best: coin-envs train {shlex.join(words)}"))


def _read_values(text: str) -> Any:
    from coin_envs.trials import LogUniform, Uniform

    if ":" not in text:
        return values.read_values(text)
    kind = LogUniform if text.startswith("log:") else Uniform
    bounds = text.removeprefix("log:").split(":")
    if len(bounds) != 2:
        raise ValueError(f"a range is LOW:HIGH or log:LOW:HIGH, got {text!r}")
    return kind(*map(values.number, bounds))


def _row(trial: "Trial") -> dict[str, Any]:
    """A trial as JSON values, with `None` for a score that it lacks."""
    from coin_envs.learn.tuning import METRICS, settings_of

    result = trial.last_result or {}
    scores = {name: result.get(name) for name in METRICS}
    return {
        "trial": trial.trial_id,
        "status": trial.status,
        "settings": settings_of(trial.config),
        **{name: score if score == score else None for name, score in scores.items()},
    }
