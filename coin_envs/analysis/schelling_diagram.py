"""`schelling`: what cooperating and defecting pay, by the number of others who cooperate."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.tables import Grid, Report, plot_label, shortened
from coin_envs.analysis.evaluation import check_options, score
from coin_envs.analysis.outcome import reward_name, rounded
from coin_envs.analysis.sampling import Lineup, sample_size
from coin_envs.core.presets import RulesLike, describe
from coin_envs.core.rules import Rules
from coin_envs.policies.loading import as_policy, seat_policies, settle_rules
from coin_envs.policies.protocol import name_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Schelling(Report):
    """The two curves of a Schelling diagram. It prints as a table.

    The game is a dilemma if a defector earns more than a cooperator beside the same others, and
    yet all cooperators earn more than all defectors: `cooperator[-1] > defector[0]`.

    Attributes:
        cooperator: float64 (P,), a cooperator's reward per step when 0 to P - 1 others cooperate.
        defector: The same for a defector.
        ci95: float64 (2, P), upper bounds on the half-widths of their 95% intervals; 0 if exact.
        exact: Whether the figures were solved for, rather than sampled.
        names: The names of the cooperator and of the defector.
        rules: The game's rules.
    """

    cooperator: np.ndarray
    defector: np.ndarray
    ci95: np.ndarray
    exact: bool
    names: tuple[str, str]
    rules: Rules

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the diagram, and return the figure.

        Args:
            ax: The matplotlib axes to draw on. By default a new figure is made.
        """
        from coin_envs._support.figures import figure_of, new_figure

        ax = new_figure(5.5, 4).subplots() if ax is None else ax
        figure, others = figure_of(ax), range(self.rules.players)
        curves = zip((self.cooperator, self.defector), self.ci95, ("o-", "s--"), strict=True)
        lines = [ax.errorbar(others, curve, width, fmt=style) for curve, width, style in curves]
        ax.legend(lines, [f"it plays {plot_label(shortened(name, 32))}" for name in self.names])
        reward = f"a player's {reward_name(self.rules.shared_reward)} per step"
        ax.set(xticks=others, xlabel="others who cooperate", ylabel=reward)
        ax.set_title(f"Under {describe(self.rules)}", wrap=True)
        return figure

    def _report(self) -> Iterable[str | Grid]:
        def cells(rewards: np.ndarray, widths: np.ndarray) -> list[str]:
            intervals = ["" if self.exact else f" ± {rounded(width)}" for width in widths]
            return [rounded(each) + text for each, text in zip(rewards, intervals, strict=True)]

        columns = map(cells, (self.cooperator, self.defector), self.ci95)
        rows = list(zip(range(self.rules.players), *columns, strict=True))
        reward, how = reward_name(self.rules.shared_reward), "exact" if self.exact else "sampled"
        yield f"A player's {reward} per step under {describe(self.rules)}, {how}"
        yield Grid(["others who cooperate", *self.names], rows)


def schelling(
    rules: RulesLike | None = None,
    cooperator: Any = "cooperate",
    defector: Any = "defect",
    *,
    method: str = "auto",
    episodes: int | None = None,
    seed: int = 0,
    progress: bool = False,
    **fields: Any,
) -> Schelling:
    """Play every seating of cooperators and defectors, and average by the number of each.

    Args:
        rules: As for `make_rules`. By default those that the policies were made for, or "default".
        cooperator: The policy that cooperates, or anything that `as_policy` takes.
        defector: The one that defects.
        method: "exact", "sample" or "auto", as in `evaluate`.
        episodes: How many to sample for each number of cooperators, shared out over its seatings.
            The default is that of `evaluate`.
        seed: The seed of the sampled episodes.
        progress: Whether to show a bar on standard error when this takes long.
        **fields: Changes to the rules, such as `players=4`.

    Returns:
        The reward per step of each kind of player, by the number of others who cooperate.
    """
    kinds = as_policy(cooperator), as_policy(defector)
    rules, options = settle_rules(kinds, rules, fields), check_options(method, episodes, seed)
    players, seeds = rules.players, itertools.count(options.pop("seed"))
    curves, ci95, exact = np.zeros((2, players)), np.zeros((2, players)), True
    for count in range(players + 1):  # of cooperators
        chosen = itertools.combinations(range(players), count)
        seatings = np.array([[int(p not in each) for p in range(players)] for each in chosen])
        lineups = [
            Lineup(seat_policies([kinds[kind] for kind in each], rules)[1], next(seeds) % 2**64)
            for each in seatings
        ]
        each = max(2, math.ceil(sample_size(rules, options["episodes"]) / len(lineups)))
        shared_out: dict[str, Any] = options | {"episodes": each}
        outcomes = score(lineups, rules, progress=progress, **shared_out)
        exact &= all(outcome.exact for outcome in outcomes)
        rewards, widths = np.array([(o.reward_per_step, o.ci95) for o in outcomes]).swapaxes(0, 1)
        for kind, others in enumerate((count - 1, count)):
            if 0 <= others < players:
                curves[kind, others] = rewards[seatings == kind].mean()
                # The errors of one seating's players at worst add up. Seatings are independent.
                by_seating = widths.mean(axis=1, where=seatings == kind)
                ci95[kind, others] = np.linalg.norm(by_seating) / len(seatings)
    names = name_of(kinds[0]), name_of(kinds[1])
    return Schelling(
        cooperator=curves[0], defector=curves[1], ci95=ci95, exact=exact, names=names, rules=rules
    )
