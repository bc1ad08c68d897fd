"""`TrainResult`: the policies that a run made, and how it went."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coin_envs._support.files import FilePath
from coin_envs._support.tables import write_csv
from coin_envs.analysis import Outcome, evaluate
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.policies.protocol import Policy, name_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLED_STEPS = 200_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TrainResult:
    """What `train` returns. As the last line of a notebook's cell, it shows its learning curve.

    Attributes:
        red: A policy that carries its rules and its seat.
        blue: The same, or the opponent if there was one.
        history: A list of dicts. Each has both players' `reward_per_step`, `pick_speed` and
            `pick_own_color` against each other, under keys such as `red_pick_speed`. A sampled
            learner adds a dict for each update, with the `steps` so far and its losses. An exact
            learner adds about 20, with the `updates` so far and, for each player, the exact
            `vs_defect`, `cooperate_gets` and `best_response_gets`.
        rules: The rules that it was trained under.
        learners: ("red", "blue"), or ("red",) against an opponent.
        settings: All of the algorithm's settings, as `train` takes them.
        seconds: The time spent playing and learning.
        algorithm: The algorithm's name.
    """

    red: Policy
    blue: Policy
    history: list[dict[str, float]]
    rules: Rules
    learners: tuple[str, ...]
    settings: dict[str, Any]
    seconds: float
    algorithm: str = "ppo"

    def plot(self) -> "Figure":
        """Draw the history, and return the figure."""
        from coin_envs.learn.curve import learning_curve

        blue = "blue" if "blue" in self.learners else f"blue: {name_of(self.blue)[:40]}"
        title = f"{self.algorithm} under {describe(self.rules)}"
        return learning_curve(self.history, title, blue, self.rules.shared_reward)

    def to_csv(self, path: FilePath) -> None:
        """Write the history as a CSV file, with a row for each of its dicts.

        Args:
            path: The file. If it exists, it is replaced.
        """
        write_csv(path, list(self.history[0]), [list(row.values()) for row in self.history])

    def __repr__(self) -> str:
        (unit, count), who = length_of(self), " and ".join(self.learners)
        return (
            f"<{who} trained by {self.algorithm} for {count:,} {unit} under {describe(self.rules)}>"
        )

    def _repr_png_(self) -> bytes:
        return self.plot()._repr_png_()  # type: ignore[attr-defined]


def length_of(result: TrainResult) -> tuple[str, int]:
    """Return what a run is counted in, "steps" or "updates", and how many it had."""
    unit = "steps" if "steps" in result.history[-1] else "updates"
    return unit, int(result.history[-1][unit])


def score(result: TrainResult, seed: int) -> Outcome:
    """Evaluate the two players against each other: exactly, or else from a quick sample."""
    episodes = max(2, _SAMPLED_STEPS // result.rules.max_steps)
    return evaluate(result.red, result.blue, rules=result.rules, episodes=episodes, seed=seed)
