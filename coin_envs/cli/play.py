"""`coin-envs play`."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs._support.tables import short_paths
from coin_envs.cli import options, outputs, values
from coin_envs.core.rules import Rules

if TYPE_CHECKING:
    from coin_envs.render.frames import Frame

_HELP = f"{options.POLICY_HELP} Or human, to play with the arrow keys."
_SECONDS_A_STEP = 0.5


def play(
    red: Annotated[str, typer.Argument(help=_HELP)],
    blue: Annotated[str, typer.Argument(help="The same, for blue.")],
    preset: options.RulesName = None,
    settings: options.Settings = None,
    episodes: options.Episodes = None,
    tolerance: options.Tolerance = None,
    method: options.Method = "auto",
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

    sampling, words = check_options(method, episodes, seed, 1.0, tolerance), (red, blue)
    humans = [word.strip().lower() == "human" for word in words]
    if all(humans):
        raise ValueError("only one of the two players can be human")
    if as_json and (watch or any(humans)):
        raise ValueError("--json cannot be combined with --watch or a human player")
    agents = [word for word, human in zip(words, humans, strict=True) if not human]
    rules = options.read_rules(preset, settings, agents)
    steps = _check_pictures(rules, gif, filmstrip, frames, force)
    sources = {word: options.read_policy(word, rules) for word in agents}

    shown: list[Frame] = []
    if watch or any(humans) or gif or filmstrip:
        wanted = rules.max_steps + 1 if gif else max(steps, default=-1) + 1
        shown = _first_episode(words, sources, rules, seed, watch, wanted)
    if not any(humans):
        _print_outcome(words, sources, rules, as_json, sampling)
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
    words: Sequence[str], sources: dict[str, Any], rules: Rules, seed: int, watch: bool, wanted: int
) -> list["Frame"]:
    """Play one episode, show it if asked to, and return its first `wanted` frames.

    `sources` holds the policy of each word, and a word that it lacks is a person.
    """
    from coin_envs.cli import terminal
    from coin_envs.policies.loading import seat_policies
    from coin_envs.policies.play.episodes import live_frames

    people = [seat for seat, word in enumerate(words) if word not in sources]
    policies = seat_policies([sources.get(word) or terminal.Human() for word in words], rules)[1]
    frames, kept = live_frames(policies, rules, seed, short_paths(words)), []
    if not (watch or people):
        return list(itertools.islice(frames, wanted))

    def keeping() -> Iterator["Frame"]:
        for frame in frames:
            if frame.t < wanted:
                kept.append(frame)
            yield frame

    if people:
        terminal.show(keeping(), 0, terminal.instructions(rules, people[0]))
    else:
        terminal.show(keeping(), _SECONDS_A_STEP)
    return kept


def _print_outcome(
    words: Sequence[str],
    sources: dict[str, Any],
    rules: Rules,
    as_json: bool,
    sampling: dict[str, Any],
) -> None:
    """Evaluate the pair. Folders of seeds are averaged over, as in a league."""
    from coin_envs.analysis.evaluation import Solver
    from coin_envs.analysis.leagues.entries import Member, Roster
    from coin_envs.analysis.leagues.scoring import group_outcome
    from coin_envs.analysis.leagues.tournament import play_members
    from coin_envs.analysis.outcome import Outcome, outcome_json, outcome_table
    from coin_envs.policies.translation import check_seats

    (red, blue), roster, solver, played = words, Roster(), Solver(rules), []
    reds, blues = roster.group(sources[red]), roster.group(sources[blue])
    same = reds == blues  # one folder, however it was spelled

    def evaluated(a: Member, b: Member) -> Outcome:
        check_seats((a.red, b.blue), rules)
        played.append(play_members(a, b, solver, progress=True, **sampling))
        return played[-1]

    outcome = group_outcome(reds, reds if same else blues, evaluated)
    tolerance = sampling["tolerance"]
    if tolerance is not None and not all((each.ci95 <= tolerance).all() for each in played):
        outputs.note(f"the tolerance of {tolerance:g} was not reached; raise --episodes")
    if as_json:
        given = {"red": red, "blue": blue, "rules": rules.to_dict(), "seed": sampling["seed"]}
        return outputs.print_json({**given, **outcome_json(outcome), "pairs": len(played)})
    print(outcome_table(outcome, (f"red: {red}", f"blue: {blue}")))
    if len(played) > 1:
        pairs = "seeds, each with itself" if same else "pairs"
        print(f"These are means over {len(played)} {pairs}, with intervals over the seeds.")
