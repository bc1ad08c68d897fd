"""`coin-envs play`."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs.cli import options, outputs, values
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules

if TYPE_CHECKING:
    from coin_envs.render.frames import Frame

_HELP = f"{options.POLICY_HELP} Or human, to play with the arrow keys."
_SECONDS_A_STEP = 0.5


def play(
    red: Annotated[str, typer.Argument(help=_HELP)],
    blue: Annotated[str, typer.Argument(help="The same, for blue.")],
    preset: options.RulesName = "default",
    settings: options.Settings = None,
    episodes: options.Episodes = 100_000,
    tolerance: options.Tolerance = None,
    method: options.Method = "sample",
    seed: options.Seed = 0,
    watch: Annotated[bool, typer.Option("--watch", help="Show the first episode here.")] = False,
    gif: Annotated[Path | None, options.path_option("Save the first episode (.gif).")] = None,
    filmstrip: Annotated[
        Path | None, options.path_option("Save its steps side by side (.png, .pdf).")
    ] = None,
    frames: Annotated[
        str | None, typer.Option(metavar="STEPS", help="The filmstrip's steps; by default 0-20.")
    ] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Play two policies against each other, or one against you."""
    from coin_envs.analysis.evaluation import check_options

    rules, names = options.read_rules(preset, settings), (red, blue)
    check_options(method, episodes, seed, 1.0, tolerance)
    humans = [name.strip().lower() == "human" for name in names]
    if all(humans):
        raise ValueError("only one of the two players can be human")
    if as_json and (watch or any(humans)):
        raise ValueError("--json cannot be combined with --watch or a human player")
    steps = _check_pictures(rules, gif, filmstrip, frames, force)
    options.note_other_rules(
        [n for n, human in zip(names, humans, strict=True) if not human], rules
    )

    shown: list[Frame] = []
    if watch or any(humans) or gif or filmstrip:
        wanted = rules.max_steps + 1 if gif else max(steps, default=-1) + 1
        shown = _first_episode(names, humans, rules, seed, watch, wanted)
    if not any(humans):
        sampling = {"method": method, "episodes": episodes, "tolerance": tolerance, "seed": seed}
        _print_outcomes(red, blue, rules, as_json, sampling)
    if gif is not None:
        from coin_envs.render.animation import save_gif

        save_gif(outputs.with_folder(gif), shown)
    if filmstrip is not None:
        from coin_envs.render.filmstrip import save_filmstrip

        reached = [step for step in steps if step < len(shown)]  # a person may stop early
        save_filmstrip(outputs.with_folder(filmstrip), shown, reached or None)


def _check_pictures(
    rules: Rules, gif: Path | None, filmstrip: Path | None, frames: str | None, force: bool
) -> list[int]:
    """Refuse pictures that could not be saved, and return the filmstrip's steps."""
    outputs.check_new_file(gif, force)
    outputs.check_new_file(filmstrip, force, PLOT_SUFFIXES)
    if gif is not None:
        from coin_envs.render.animation import check_gif

        check_gif(gif, rules)
    if filmstrip is None:
        if frames is not None:
            raise ValueError("--frames chooses the steps of a filmstrip; add --filmstrip FILE")
        return []
    from coin_envs.render.filmstrip import check_steps

    return check_steps(None if frames is None else values.whole_numbers(frames), rules.max_steps)


def _first_episode(
    names: tuple[str, str], humans: list[bool], rules: Rules, seed: int, watch: bool, wanted: int
) -> list["Frame"]:
    """Play one episode, show it if asked to, and return its first `wanted` frames."""
    from coin_envs.analysis.watching import live_frames
    from coin_envs.cli import terminal
    from coin_envs.policies.loading import as_pair

    red, blue = (terminal.Human() if h else name for name, h in zip(names, humans, strict=True))
    frames, kept = live_frames(*as_pair(red, blue, rules), rules, seed, names), []
    if not (watch or any(humans)):
        return list(itertools.islice(frames, wanted))

    def keeping() -> Iterator["Frame"]:
        for frame in frames:
            if frame.t < wanted:
                kept.append(frame)
            yield frame

    if any(humans):
        terminal.show(keeping(), 0, terminal.instructions(rules, humans.index(True)))
    else:
        terminal.show(keeping(), _SECONDS_A_STEP)
    return kept


def _print_outcomes(
    red: str, blue: str, rules: Rules, as_json: bool, sampling: dict[str, Any]
) -> None:
    """Evaluate the pair. Folders of seeds are averaged over, as in a league."""
    from coin_envs.analysis.evaluation import evaluate
    from coin_envs.analysis.leagues.entries import Roster
    from coin_envs.analysis.leagues.scoring import group_outcome, pair_seeds
    from coin_envs.analysis.outcome import outcome_json, outcome_table

    roster = Roster()
    reds, blues = roster.group(red), roster.group(blue)
    played, seed_of = [], pair_seeds((reds, blues), sampling["seed"])

    def evaluated(*pair: Any) -> Any:
        chosen: dict[str, Any] = sampling | {"seed": seed_of(*pair)}
        played.append(evaluate(*pair, rules=rules, progress=True, **chosen))
        return played[-1]

    outcome = group_outcome(reds, blues, evaluated)
    tolerance = sampling["tolerance"]
    if tolerance is not None and not all((each.ci95 <= tolerance).all() for each in played):
        outputs.note(f"the tolerance of {tolerance:g} was not reached; raise --episodes")
    if as_json:
        given = {"red": red, "blue": blue, "rules": rules.to_dict(), "seed": sampling["seed"]}
        return outputs.print_json({**given, **outcome_json(outcome), "pairs": len(played)})
    how = "Solved" if outcome.exact else f"{outcome.episodes:,} episode(s)"
    print(f"{how} under {describe(rules)}")
    print(outcome_table(outcome, (f"red: {red}", f"blue: {blue}")))
    if len(played) > 1:
        pairs = "seeds, each with itself" if reds == blues else "pairs"
        print(f"These are means over {len(played)} {pairs}, with intervals over the seeds.")
