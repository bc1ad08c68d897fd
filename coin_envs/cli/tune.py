"""`coin-envs tune`."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coin_envs._support.tables import printable, text_table
from coin_envs.cli import options
from coin_envs.cli.train import PARAM_NAMES, Device, Opponent, read_params, read_value

if TYPE_CHECKING:
    from coin_envs.trials import Study, Trial

_PARAM_HELP = (
    "Fix a setting (lr=0.01), or search a list (hidden=32,64), a range (discount=0.5:0.9) or a "
    f"log range (lr=log:1e-4:1e-2). Repeatable: {PARAM_NAMES}."
)


def tune(
    opponent: Opponent = None,
    rules: options.RulesName = "default",
    settings: options.Settings = None,
    trials: Annotated[int, options.count_option("Trials in all, with the journal's.")] = 20,
    steps: Annotated[int, options.count_option("Steps to train for in each.")] = 200_000,
    params: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUES", help=_PARAM_HELP)
    ] = None,
    metric: Annotated[
        str, typer.Option(help="To maximize: reward_per_step, pick_speed or pick_own_color.")
    ] = "reward_per_step",
    journal: Annotated[
        Path, typer.Option(metavar="FILE", help="Keeps the trials, to resume from.")
    ] = Path("tune.jsonl"),
    device: Device = "cpu",
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Search the learner's settings. The same command resumes a search that stopped."""
    from coin_envs.learn import tuning

    game, changes = options.read_rules(rules, settings), read_params(params, _read_values)
    task: dict[str, Any] = {"opponent": opponent, "steps": steps, "seed": seed, "device": device}
    study = tuning.tune(game, changes, trials=trials, metric=metric, journal=journal, **task)
    if as_json:
        best = None if study.best is None else _row(study.best)
        given = {"rules": game.to_dict(), **task, "metric": study.metric}
        return options.print_json({**given, "best": best, "trials": list(map(_row, study.trials))})
    searched = list({**tuning.SPACE, **changes})
    print(_table(study, searched, tuning.METRICS))
    if study.best is not None:
        words = [f"--rules={rules}", *(f"--set={each}" for each in settings or ())]
        words += [f"--{name}={value}" for name, value in task.items() if value is not None]
        words += [f"--param={name}={study.best.config[name]}" for name in searched]
        print(printable(f"To train the best: coin-envs train {shlex.join(words)}"))


def _read_values(text: str) -> Any:
    from coin_envs.trials import LogUniform, Uniform

    if ":" not in text:
        if re.search(r"(^|,)0,\d+(,|$)|,0\d", text):
            raise ValueError(f"{text} is ambiguous: commas part a list, so write 0.5 and 1024")
        return [read_value(item.strip()) for item in text.strip("[]()").split(",")]
    kind = LogUniform if text.startswith("log:") else Uniform
    bounds = text.removeprefix("log:").split(":")
    if len(bounds) != 2:
        raise ValueError(f"a range is LOW:HIGH or log:LOW:HIGH, got {text!r}")
    return kind(*(read_value(bound.strip()) for bound in bounds))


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


def _table(study: "Study", names: list[str], metrics: tuple[str, ...]) -> str:
    from coin_envs.analysis.outcome import rounded

    rows = []
    for trial in study.trials:
        row = _row(trial)
        values = [row["settings"][name] for name in names]
        cells = [f"{value:.3g}" if isinstance(value, float) else value for value in values]
        note = "best" if trial is study.best else "failed" if trial.error else ""
        rows.append([trial.trial_id, *cells, *(rounded(row[name], 4) for name in metrics), note])
    return text_table(["trial", *names, *metrics, ""], rows)
