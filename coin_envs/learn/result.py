"""`TrainResult`: the policies that a run made, and how it went."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from coin_envs._support.files import FilePath
from coin_envs._support.tables import write_csv
from coin_envs.analysis import Outcome, evaluate
from coin_envs.core.presets import describe
from coin_envs.core.rules import SEATS, Rules
from coin_envs.policies.protocol import Policy, name_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLED_STEPS = 200_000


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The players at one time of a run. As a policy it plays like a `TrainResult`."""

    red: Policy
    blue: Policy
    learners: tuple[str, ...]
    seats: tuple[Policy, ...]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TrainResult:
    """What `train` returns. As the last line of a notebook's cell, it shows its learning curve.

    Attributes:
        red: A policy that carries its rules and its seat.
        blue: The same, or the opponent if there was one.
        seats: The policy of each of the P seats, red's first.
        history: A list of dicts. Each has all players' `reward_per_step`, `pick_speed` and
            `pick_own_color` against each other, under keys such as `red_pick_speed`. A sampled
            learner adds a dict for each update, with the `steps` so far and its losses. An exact
            learner adds about 20, with the `updates` so far and, for each learner, the exact
            `vs_defect`, `cooperate_gets` and `best_response_gets`.
        checkpoints: By the steps or updates so far, the players then, as `.red` and `.blue`.
        rules: The rules that it was trained under.
        learners: The colors of all seats, or ("red",) against an opponent.
        settings: All of the algorithm's settings, as `train` takes them.
        blue_settings: Blue's, if `algorithm` is a pair.
        seconds: The time spent playing and learning.
        algorithm: The algorithm's name, or red's and blue's.
        seed: The run's seed.
    """

    red: Policy
    blue: Policy
    seats: tuple[Policy, ...]
    history: list[dict[str, float]]
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    rules: Rules
    learners: tuple[str, ...]
    settings: dict[str, Any]
    blue_settings: dict[str, Any] | None = None
    seconds: float
    algorithm: str | tuple[str, str] = "ppo"
    seed: int = 0

    @property
    def name(self) -> str:
        """What the run is called in a league and in messages."""
        return self.algorithm if isinstance(self.algorithm, str) else " vs ".join(self.algorithm)

    def plot(self) -> "Figure":
        """Draw the history, and return the figure."""
        from coin_envs.learn.curve import learning_curve

        labels = [
            color if color in self.learners else f"{color}: {name_of(policy)[:40]}"
            for color, policy in zip(SEATS, self.seats, strict=False)
        ]
        title = f"{self.name} under {describe(self.rules)}"
        return learning_curve(self.history, title, labels, self.rules.shared_reward)

    def to_csv(self, path: FilePath) -> None:
        """Write the history as a CSV file, with a row for each of its dicts.

        Args:
            path: The file. If it exists, it is replaced.
        """
        write_history(self.history, path)

    def __repr__(self) -> str:
        (unit, count), (*first, last) = length_of(self), self.learners
        who = f"{', '.join(first)} and {last}" if first else last
        return f"<{who} trained by {self.name} for {count:,} {unit} under {describe(self.rules)}>"

    def _repr_png_(self) -> bytes:
        return self.plot()._repr_png_()  # type: ignore[attr-defined]


def write_history(history: Sequence[dict[str, float]], path: FilePath) -> None:
    """Write a CSV file. A number that an update logs only now and then leaves empty cells."""
    names = list(dict.fromkeys(name for row in history for name in row))
    write_csv(path, names, [[row.get(name, "") for name in names] for row in history])


def length_of(result: TrainResult) -> tuple[str, int]:
    """Return what a run is counted in, "steps" or "updates", and how many it had."""
    unit = "steps" if "steps" in result.history[-1] else "updates"
    return unit, int(result.history[-1][unit])


def score(result: TrainResult, seed: int) -> Outcome:
    """Evaluate the players against each other: exactly, or else from a quick sample."""
    episodes = max(2, _SAMPLED_STEPS // result.rules.max_steps)
    return evaluate(*result.seats, rules=result.rules, episodes=episodes, seed=seed)
