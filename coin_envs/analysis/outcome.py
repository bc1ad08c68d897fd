"""`Outcome`: how a pair of policies fares, over an episode and at each of its steps."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.tables import Grid, Report, report_text
from coin_envs.core.picks import pick_statistics, reward_weights
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules, seat_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = ("reward_per_step", "ci95", "discounted_return", "pick_speed", "pick_own_color")
MAX_KEPT_STEPS = 100_000  # a `ByStep` of that many takes 5 MB, and a league holds one for each pair


@dataclass(frozen=True, eq=False)
class ByStep:
    """The means over episodes at each step. Each array is float64 (max_steps, P).

    Attributes:
        rewards: The step's reward.
        took_own: The probability that the player takes its own coin on that step.
        took_other: The mean number of others' coins that it takes.
    """

    rewards: np.ndarray
    took_own: np.ndarray
    took_other: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Report):
    """Expectations over episodes. Each array is float64 (P,): red's figure, blue's, and so on.

    It prints as a table.

    Attributes:
        reward_per_step: An episode's total reward, divided by its length.
        ci95: The half-width of the 95% interval of `reward_per_step`: 0 if exact, and NaN for one
            episode. Between groups of a league, it is the interval over their members.
        discounted_return: The discounted sum of rewards. The first step is not discounted.
        pick_speed: Coins taken per step.
        pick_own_color: The share of the coins taken that were the player's own; NaN if none.
        exact: Whether the figures were solved for, rather than sampled.
        episodes: How many were sampled; `None` if exact.
        by_step: `.rewards`, `.took_own` and `.took_other`, each float64 (max_steps, P): the means
            at each step. It is `None` for episodes of more than 100,000 steps.
        rules: The rules that the pair played under.
    """

    reward_per_step: np.ndarray
    ci95: np.ndarray
    discounted_return: np.ndarray
    pick_speed: np.ndarray
    pick_own_color: np.ndarray
    exact: bool
    episodes: int | None
    by_step: ByStep | None
    rules: Rules

    @property
    def shared_reward(self) -> bool:
        """Whether each reward is the sum of all players', as the rules say."""
        return self.rules.shared_reward

    def _report(self, names: Sequence[str] = ()) -> Iterable[str | Grid]:
        how = "Solved" if self.exact else f"{self.episodes:,} episode(s)"
        yield f"{how} under {describe(self.rules)}"
        reward = "shared reward per step (sum of all)" if self.shared_reward else "reward per step"
        certain = self.exact and not self.ci95.any()
        rows = [
            [
                name,
                rounded(self.reward_per_step[i], 4),
                "exact" if certain else f"± {rounded(self.ci95[i], 4)}",
                rounded(self.pick_speed[i]),
                rounded(self.pick_own_color[i]),
            ]
            for i, name in enumerate(names or seat_names(self.rules))
        ]
        yield Grid(["player", reward, "95% interval", "pick speed", "own-color share"], rows)

    def plot(self) -> "Figure":
        """Draw each player's reward, own coins and thefts at each step, and return the figure.

        Raises:
            ValueError: The episodes are too long to have `by_step`.
        """
        from coin_envs.analysis.plots import steps_figure

        steps = self.by_step
        if steps is None:
            raise ValueError(f"only episodes of up to {MAX_KEPT_STEPS:,} steps can be plotted")
        figure = steps_figure(
            {
                reward_name(self.shared_reward): steps.rewards,
                "own coins taken": steps.took_own,
                "others' coins taken": steps.took_other,
            }
        )
        figure.suptitle(f"Under {describe(self.rules)}", wrap=True)
        return figure


def kept_steps(rules: Rules) -> int:
    """Return how many steps `by_step` holds under `rules`: all of them, or none."""
    return rules.max_steps if rules.max_steps <= MAX_KEPT_STEPS else 0


def outcome_of(
    rules: Rules,
    sums: np.ndarray,
    discounted: np.ndarray,
    by_step: np.ndarray,
    *,
    ci95: np.ndarray | None = None,
    episodes: int | None = None,
) -> Outcome:
    """Make an outcome of expectations. An axis of 3 holds rewards, own coins and others' coins.

    Args:
        rules: The game's rules.
        sums: (3, P), over a whole episode.
        discounted: (P,), the discounted sum of rewards.
        by_step: (max_steps, 3, P), at each step. It is not read if `kept_steps` is 0.
        ci95: (P,), the half-widths for the reward per step, if it was sampled.
        episodes: How many episodes were sampled, or `None` if the figures are exact.
    """
    steps = ByStep(*by_step.swapaxes(0, 1).copy()) if kept_steps(rules) else None
    speed, share = pick_statistics(sums[1], sums[2], rules.max_steps)
    ci95 = np.zeros(rules.players) if ci95 is None else ci95
    figures = sums[0] / rules.max_steps, ci95, discounted, speed, share
    return Outcome(*figures, episodes is None, episodes, steps, rules)


def figures_of_picks(rules: Rules) -> np.ndarray:
    """Return what each of two players' four `Picks` adds to the `sums` above: (3, 2, 4)."""
    return np.array([reward_weights(rules), np.eye(4)[0::2], np.eye(4)[1::2]])


def mean_outcome(outcomes: Sequence[Outcome], ci95: Sequence[float]) -> Outcome:
    """Average the outcomes of several pairs under the same rules, and give it those intervals."""

    def mean(items: Sequence[Any], name: str) -> np.ndarray:
        return np.mean([getattr(each, name) for each in items], axis=0)

    speed, steps = mean(outcomes, "pick_speed"), [e.by_step for e in outcomes if e.by_step]
    own = np.mean([np.nan_to_num(e.pick_own_color) * e.pick_speed for e in outcomes], axis=0)
    episodes = sum(each.episodes or 0 for each in outcomes) or None
    return Outcome(
        reward_per_step=mean(outcomes, "reward_per_step"),
        ci95=np.array(ci95),
        discounted_return=mean(outcomes, "discounted_return"),
        pick_speed=speed,
        pick_own_color=pick_statistics(own, speed - own, 1)[1],
        exact=episodes is None,
        episodes=episodes,
        by_step=ByStep(*(mean(steps, name) for name in vars(steps[0]))) if steps else None,
        rules=outcomes[0].rules,
    )


def reward_name(shared: bool) -> str:
    """Return what to call a reward in a heading, so that a sum is not taken for one player's."""
    return "shared reward" if shared else "reward"


def outcome_table(outcome: Outcome, names: Sequence[str]) -> str:
    """Write what an outcome prints, with those names for its players."""
    return report_text(outcome._report(names))


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    """Return the outcome as JSON values, without `by_step`."""
    figures = {name: without_nan(getattr(outcome, name).tolist()) for name in FIGURES}
    return {**figures, "exact": outcome.exact, "episodes": outcome.episodes}


def without_nan(value: Any) -> Any:
    """Copy nested dicts and lists, with `None` for NaN, which JSON does not have."""
    if isinstance(value, dict):
        return {key: without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(each) for each in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def rounded(value: float | None, digits: int = 3) -> str:
    """Write a figure for a table, with no sign on a zero, and a dash for none."""
    return "-" if value is None or math.isnan(value) else f"{value:z.{digits}f}"
