"""`coin-envs play`."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs._support.tables import short_paths
from coin_envs.cli import options, outputs, values
from coin_envs.core.rules import SEATS, Rules

if TYPE_CHECKING:
    from coin_envs.render.frames import Frame

_HELP = (
    f"{options.POLICY_HELP} Or human, to play with the arrow keys. The last fills the other seats."
)
_SECONDS_A_STEP, _SECONDS_IN_ALL = 0.5, 120  # a long episode is shown faster


def play(
    words: Annotated[list[str], typer.Argument(metavar="RED BLUE...", help=_HELP)],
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
        str | None, typer.Option(metavar="STEPS", help="The filmstrip's steps, or else the GIF's.")
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="SEAT", help="In a room, also draw this player's window.")
    ] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Play policies against each other, or against you."""
    from coin_envs.analysis.evaluation import check_options

    sampling = check_options(method, episodes, seed, 1.0, tolerance)
    agents = [word for word in words if word.strip().lower() != "human"]
    if len(agents) < len(words) - 1 or not agents:
        raise ValueError("only one of the players can be human, and the others need a policy")
    if as_json and (watch or agents != words):
        raise ValueError("--json cannot be combined with --watch or a human player")
    rules = options.read_rules(preset, settings, agents)
    if len(words) > rules.players:
        raise ValueError(f"these rules have {rules.players} seats, got {len(words)} policies")
    human, words = agents != words, words + agents[-1:] * (rules.players - len(words))
    gif_steps, strip_steps = _check_pictures(rules, gif, filmstrip, frames, force)
    sources = {word: options.read_policy(word, rules) for word in agents}

    shown: list[Frame] = []
    if watch or human or gif or filmstrip or window:
        wanted = max([*gif_steps, *strip_steps], default=0) + 1
        shown = _first_episode(words, sources, rules, seed, window, watch, wanted)
    if not human:
        _print_outcome(words, sources, rules, as_json, sampling)
    # A person may stop before the last of those steps.
    gif_steps, strip_steps = (
        [t for t in each if t < len(shown)] or [0] for each in (gif_steps, strip_steps)
    )
    if gif is not None:
        from coin_envs.render.animation import save_gif

        save_gif(outputs.with_folder(gif), shown, gif_steps)
    if filmstrip is not None:
        from coin_envs.render.filmstrip import save_filmstrip

        save_filmstrip(outputs.with_folder(filmstrip), shown, strip_steps)


def _check_pictures(
    rules: Rules, gif: Path | None, filmstrip: Path | None, frames: str | None, force: bool
) -> tuple[list[int], list[int]]:
    """Refuse pictures that could not be saved, and return the GIF's steps and the filmstrip's."""
    outputs.check_new_file(gif, force)
    outputs.check_new_file(filmstrip, force, PLOT_SUFFIXES)
    if gif is None and filmstrip is None:
        if frames is not None:
            raise ValueError("--frames chooses the steps of a picture; add --filmstrip or --gif")
        return [], []
    from coin_envs.render.animation import gif_steps
    from coin_envs.render.filmstrip import filmstrip_steps

    steps = None if frames is None else values.whole_numbers(frames)
    strip = filmstrip_steps(steps, rules.max_steps) if filmstrip else []
    return gif_steps(gif, rules, None if filmstrip else steps) if gif else [], strip


def _first_episode(
    words: Sequence[str],
    sources: dict[str, Any],
    rules: Rules,
    seed: int,
    window: str | None,
    watch: bool,
    wanted: int,
) -> list["Frame"]:
    """Play `rollout`'s first episode, show it if asked to, and return its first `wanted` frames.

    `sources` holds the policy of each word, and a word that it lacks is a person.
    """
    from coin_envs.cli import terminal
    from coin_envs.policies.loading import seat_policies
    from coin_envs.policies.play.seats import Match, play
    from coin_envs.render.frames import frames_of

    people = [seat for seat, word in enumerate(words) if word not in sources]
    policies = seat_policies([sources.get(word) or terminal.Human() for word in words], rules)[1]
    games = (tracked for tracked, _ in play([Match(policies, seed, range(1))], rules))
    steps = ((game.boards[:, 0], game.last_actions[:, 0], game.took[..., 0]) for game in games)
    frames, kept = frames_of(rules, steps, short_paths(words), window), []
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
        terminal.show(keeping(), min(_SECONDS_A_STEP, _SECONDS_IN_ALL / rules.max_steps))
    return kept


def _print_outcome(
    words: Sequence[str],
    sources: dict[str, Any],
    rules: Rules,
    as_json: bool,
    sampling: dict[str, Any],
) -> None:
    """Evaluate the policies. Two folders of seeds are averaged over, as in a league."""
    from coin_envs.analysis.evaluation import evaluate
    from coin_envs.analysis.leagues.entries import Member, Roster
    from coin_envs.analysis.leagues.scoring import group_outcome, lineup_of
    from coin_envs.analysis.outcome import Outcome, outcome_json, outcome_table

    played: list[Outcome] = []

    def evaluated(policies: Sequence[Any], seed: int) -> Outcome:
        seeded: dict[str, Any] = sampling | {"seed": seed}
        played.append(evaluate(*policies, rules=rules, progress=True, **seeded))
        return played[-1]

    def of_members(red: Member, blue: Member) -> Outcome:
        return evaluated(*lineup_of(red, blue, rules, sampling["seed"]))

    if len(set(words[1:])) > 1:
        outcome = evaluated([sources[word] for word in words], sampling["seed"])
    else:
        roster = Roster()
        reds, blues = (roster.group(sources[word]) for word in words[:2])
        # One folder, however it was spelled, is one group: each seed then plays itself.
        outcome = group_outcome(reds, reds if reds == blues else blues, of_members)
    tolerance, seated = sampling["tolerance"], dict(zip(SEATS, words, strict=False))
    if tolerance is not None and not all((each.ci95 <= tolerance).all() for each in played):
        outputs.note(f"the tolerance of {tolerance:g} was not reached; raise --episodes")
    if as_json:
        given = {**seated, "rules": rules.to_dict(), "seed": sampling["seed"]}
        return outputs.print_json({**given, **outcome_json(outcome), "pairs": len(played)})
    print(outcome_table(outcome, [f"{seat}: {word}" for seat, word in seated.items()]))
    if len(played) > 1:
        pairs = "seeds, each with itself" if reds == blues else "pairs"
        print(f"These are means over {len(played)} {pairs}, with intervals over the seeds.")
