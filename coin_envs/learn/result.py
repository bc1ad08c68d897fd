"""`TrainResult`: the policies that a run made, and how it went."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coin_envs._support.files import FilePath
from coin_envs._support.tables import write_csv
from coin_envs.analysis import Outcome, evaluate
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.policies.protocol import Policy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLED_STEPS = 200_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TrainResult:
    """What `train` returns. As the last line of a notebook's cell, it shows its learning curve.

    Attributes:
        red: A policy that carries its rules and its seat.
        blue: The same, or the opponent if there was one.
        history: A dict for each update: `steps` so far; for each player, such as
            `red_reward_per_step`, its `reward_per_step`, `pick_speed` and `pick_own_color` in the
            play before that update; and for each learner its `entropy` and `value_loss`.
        rules: The rules that it was trained under.
        learners: ("red", "blue"), or ("red",) against an opponent.
        settings: All of the learner's settings, as `train` takes them.
        seconds: The time spent playing and learning.
    """

    red: Policy
    blue: Policy
    history: list[dict[str, float]]
    rules: Rules
    learners: tuple[str, ...]
    settings: dict[str, Any]
    seconds: float

    def plot(self) -> "Figure":
        """Each player's reward, pick speed and own-color share over the run."""
        from coin_envs.learn.curve import learning_curve

        return learning_curve(self)

    def to_csv(self, path: FilePath) -> None:
        """Write the history, a row for each update."""
        write_csv(path, list(self.history[0]), [list(row.values()) for row in self.history])

    def __repr__(self) -> str:
        who, steps = " and ".join(self.learners), self.history[-1]["steps"]
        return f"<{who} trained for {steps:,} steps under {describe(self.rules)}>"

    def _repr_png_(self) -> bytes:
        return self.plot()._repr_png_()  # type: ignore[attr-defined]


def score(result: TrainResult, seed: int) -> Outcome:
    """How the two players fare under their own rules: exactly, or else from a quick sample."""
    episodes = max(2, _SAMPLED_STEPS // result.rules.max_steps)
    return evaluate(result.red, result.blue, rules=result.rules, episodes=episodes, seed=seed)
