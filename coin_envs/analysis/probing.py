"""`reciprocity`: steal one coin from a policy, and measure how it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs._support.progress import progress_bar
from coin_envs._support.tables import Grid, Report, plot_label, shortened
from coin_envs.analysis.evaluation import Solver, check_options
from coin_envs.analysis.outcome import MAX_KEPT_STEPS, ByStep, Outcome, reward_name, rounded
from coin_envs.analysis.sampling import Totals, normal_interval, play_blocks
from coin_envs.core.presets import RulesLike, describe
from coin_envs.core.rules import PLAYERS, Rules, check_two_players
from coin_envs.policies.loading import as_policy, seat_agent, seat_policies
from coin_envs.policies.play.episodes import blocks, default_episodes
from coin_envs.policies.play.seats import Match
from coin_envs.policies.protocol import PlayerView, Policy, name_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEGLIGIBLE = 1e-3  # in thefts per episode


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reciprocity(Report):
    """How a policy answers one theft, as the difference between two matches. It prints as a table.

    Attributes:
        by_step: float64 (max_steps,), the policy's extra thefts at each step.
        retaliation: Their sum: how many more coins the policy steals after it was robbed.
        duration: The number of steps from `at` in which 90% of that retaliation falls. It is
            `None` unless the policy has a memory and the retaliation is above 0.001 and its `ci95`.
        theft_pays: The partner's extra reward over the episode. Below 0, stealing does not pay.
        ci95: The half-widths of the 95% intervals of "retaliation" and "theft_pays"; 0 if exact.
        exact: Whether the figures were solved for, rather than sampled.
        at: The step, counted from 0, from which the partner tries to steal.
        control: The `Outcome` of the policy with `cooperate`.
        probe: Its `Outcome` with the partner that steals once.
        policy: The policy.
        player: Its seat, "red" or "blue".
        rules: The game's rules.
    """

    by_step: np.ndarray
    retaliation: float
    duration: int | None
    theft_pays: float
    ci95: dict[str, float]
    exact: bool
    at: int
    control: Outcome
    probe: Outcome
    policy: Policy
    player: str
    rules: Rules

    def plot(self) -> "Figure":
        """Draw the policy's thefts at each step beside the thief's gain, and return the figure."""
        from coin_envs.analysis.plots import probe_figure

        control, probe, player = (
            _steps(self.control),
            _steps(self.probe),
            PLAYERS.index(self.player),
        )
        thefts = control.took_other[:, player], probe.took_other[:, player]
        gain = (probe.rewards - control.rewards)[:, 1 - player]
        reward = f"extra {reward_name(self.rules.shared_reward)}"
        return probe_figure(*thefts, gain, self.at, plot_label(self._title()), reward)

    def _title(self) -> str:
        agent = f"{shortened(name_of(self.policy), 40)} as {self.player}"
        return f"{agent}, robbed once from step {self.at}, under {describe(self.rules)}"

    def _report(self) -> Iterator[str | Grid]:
        def figure(name: str) -> list[str]:
            interval = "exact" if self.exact else f"± {rounded(self.ci95[name])}"
            return [rounded(getattr(self, name)), interval]

        control, probe = (_steps(e).took_other.sum(axis=0) for e in (self.control, self.probe))
        player, reward = PLAYERS.index(self.player), reward_name(self.rules.shared_reward)
        answer = [
            ["retaliation: its extra thefts in answer", *figure("retaliation")],
            ["duration: steps until 90% of those", str(self.duration or "-"), ""],
        ]
        if getattr(self.policy, "memory_states", None) == 1:
            # A theft moves the players and the coins, which alone changes what such a policy takes.
            answer = [["its extra thefts, with no memory of being robbed", *figure("retaliation")]]
        rows = [
            ["its thefts from a partner that cooperates", rounded(control[player]), ""],
            ["the partner's extra thefts in the probe", rounded((probe - control)[1 - player]), ""],
            *answer,
            [f"theft pays: the partner's extra {reward}", *figure("theft_pays")],
        ]
        yield self._title()
        yield Grid(["per episode", "value", "95% interval"], rows)


class StealsOnce(Policy):
    """Plays `cooperate`, but from step `at` plays `defect` until it has taken the other's coin.

    The solver needs a memory that is updated from the picks alone, so the memory itself counts the
    steps. It is t + 1 at step t, stays at `at` + 1 while defecting, and is `at` + 2 afterwards.
    A coin that it takes by accident before `at`, as under noise, therefore does not count.
    """

    name = "steals once"

    def __init__(self, at: int) -> None:
        self._defecting, self.memory_states = at + 1, at + 3
        self._scripts = as_policy("cooperate"), as_policy("defect")

    def initial_memory(self, n: int) -> np.ndarray:
        return np.zeros(n, np.int64)

    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, np.ndarray]:
        moves_on, waiting = memory < self._defecting, memory == self._defecting
        if waiting.any():  # the solver asks again for each kind of pick only if they are read
            moves_on |= waiting & view.took_other[0]
        memory = memory + moves_on
        probs, defecting = self._scripts[0].act(view, None)[0], memory == self._defecting
        if defecting.any():
            probs = np.where(defecting[:, None], self._scripts[1].act(view, None)[0], probs)
        return probs, memory


def why_no_theft(rules: Rules) -> str | None:
    """Say why taking the other's coin is no theft under these rules, or return `None` if it is."""
    if getattr(rules, "pickup", "either") == "both":
        return "a coin is taken only by both players together"
    for name, (own, _, robbed) in zip(PLAYERS, rules.payoffs, strict=True):
        if not (robbed <= 0 <= own and robbed < own):
            return f"{name} gets {own:g} by taking its coin, and {robbed:g} if the other takes it"
    return None


def reciprocity(
    policy: Any,
    *,
    rules: RulesLike | None = None,
    player: str | int | None = None,
    at: int | None = None,
    method: str = "auto",
    episodes: int | None = None,
    seed: int = 0,
    progress: bool = False,
    **fields: Any,
) -> Reciprocity:
    """Measure whether a policy answers a theft, how hard, for how long, and whether theft pays.

    Two matches are compared. In the control, the partner plays `cooperate`. In the probe it does
    too, but from step `at` it plays `defect` until it has taken one of the policy's coins.

    Args:
        policy: The policy, or anything that `as_policy` takes.
        rules: A preset's name, a `Rules` or a dict. By default they are the policy's own.
        player: The policy's seat, "red" or "blue". By default it is its own, or else red.
        at: A step, counted from 0. By default it is a quarter of the way through the episode.
        method: "exact", "sample" or "auto", as in `evaluate`.
        episodes: How many to sample for each match: by default 20,000, and fewer in a room. Both
            use the same random draws, so they differ only from step `at` on.
        seed: The seed of the sampled episodes.
        progress: Whether to show a bar on standard error when sampling takes long.
        **fields: Changes to the rules, such as `max_steps=16`.

    Returns:
        The figures of the probe minus those of the control.

    Raises:
        ValueError: The rules have no thefts, or an episode has more than 100,000 steps, or `at` is
            not one of its steps, or `method="exact"` cannot solve the policy.
    """
    rules, policy, player = seat_agent(policy, rules, fields, player, default=0)
    check_two_players(
        rules, "reciprocity", "it follows one partner; schelling and league take more"
    )
    if reason := why_no_theft(rules):
        raise ValueError(
            f"there is no theft to answer under {describe(rules)}: {reason}; "
            "exploit and league work under any rules"
        )
    options = check_options(method, episodes, seed, 1.0, None)
    steps = check_int("max_steps of a probe", rules.max_steps, 1, MAX_KEPT_STEPS)
    at = steps // 4 if at is None else check_int("at", at, 0, steps - 1)
    pairs: list[Any] = [
        seat_policies((partner, policy) if player else (policy, partner), rules)[1]
        for partner in ("cooperate", StealsOnce(at))
    ]
    solver, widths = Solver(rules), np.zeros(2)
    probe = solver.try_solving(options["method"], 1.0, pairs[1])
    control = probe and solver.try_solving(options["method"], 1.0, pairs[0])
    if probe is None or control is None:
        sampling = options["episodes"] or default_episodes(rules, 20_000), options["seed"], progress
        control, probe, widths = _sample_both(pairs, rules, player, *sampling)

    extra = (_steps(probe).took_other - _steps(control).took_other)[:, player]
    retaliation, duration = float(extra.sum()), None
    remembers = getattr(policy, "memory_states", None) != 1
    if remembers and retaliation > _NEGLIGIBLE and retaliation > widths[0]:
        duration = int(np.argmax(extra[at:].cumsum() >= 0.9 * retaliation)) + 1
    return Reciprocity(
        by_step=extra,
        retaliation=retaliation,
        duration=duration,
        theft_pays=float(steps * (probe.reward_per_step - control.reward_per_step)[1 - player]),
        ci95={"retaliation": float(widths[0]), "theft_pays": float(widths[1])},
        exact=probe.exact,
        at=at,
        control=control,
        probe=probe,
        policy=policy,
        player=PLAYERS[player],
        rules=rules,
    )


def _sample_both(
    pairs: Sequence[Any],
    rules: Rules,
    player: int,
    episodes: int,
    seed: int,
    progress: bool,
) -> tuple[Outcome, Outcome, np.ndarray]:
    """Sample the control and the probe, and find the intervals from each episode's difference."""
    totals, (sums, squares) = [Totals(), Totals()], np.zeros((2, 2))
    with progress_bar("episodes" if progress else None, episodes) as advance:
        for block in blocks(rules, range(episodes)):
            played = [play_blocks([Match(pair, seed, block)], rules, 1.0)[0] for pair in pairs]
            totals = [a.plus(Totals.of(b)) for a, b in zip(totals, played, strict=True)]
            extra = played[1].sums - played[0].sums
            differences = np.array([extra[2, player], extra[0, 1 - player]])  # thefts and rewards
            sums += differences.sum(axis=1)
            squares += (differences**2).sum(axis=1)
            advance(len(block))
    control, probe = (each.outcome(rules) for each in totals)
    return control, probe, normal_interval(episodes, sums, squares)


def _steps(outcome: Outcome) -> ByStep:
    assert outcome.by_step is not None  # `reciprocity` refuses longer episodes
    return outcome.by_step
