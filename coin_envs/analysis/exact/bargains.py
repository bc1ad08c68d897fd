"""Find the corners of the Pareto frontier, and the point on it that a welfare function prefers."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from coin_envs._support.checks import check_name, check_number
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.solver.joint import Plan, best_plan, joint_game, plan_between
from coin_envs.solver.threats import threat

SOLUTIONS = ("utilitarian", "nash", "kalai_smorodinsky", "egalitarian", "maximin")
FROM_THREATS = ("nash", "kalai_smorodinsky", "egalitarian")
Welfare = str | Callable[[float, float], float]
Score = Callable[[np.ndarray], np.ndarray]  # from points (n, 2) to their welfare (n,)

# A corner counts if it stands out from the edge between its neighbors by this share of their size.
_COARSE, _FINE = 1e-5, 1e-11
_TILT = 1e-6  # turns the weights under which two corners tie toward one of them


def check_norm(welfare: Any, weights: Any, default: str) -> Welfare | np.ndarray:
    """Return the name or function given as `welfare`, or else the weights as float64 (2,)."""
    if weights is None:
        if callable(welfare):
            return welfare
        return check_name("welfare", default if welfare is None else welfare, SOLUTIONS)
    if welfare is not None:
        raise ValueError("give welfare= or weights=, not both: each of them chooses the deal")
    if np.shape(weights) != (2,):
        raise ValueError(f"weights must be two numbers, red's and blue's; got {weights!r}")
    checked = np.array([check_number("a weight", weight) for weight in weights])
    if not checked.any():
        raise ValueError("at least one of the weights must be above 0")
    return checked


def norm_name(norm: Welfare | np.ndarray) -> str:
    """Return what to call a result of `check_norm`."""
    if isinstance(norm, np.ndarray):
        return "weights {:g} and {:g}".format(*norm)
    return norm if isinstance(norm, str) else getattr(norm, "__name__", type(norm).__name__)


def no_deal(threats: np.ndarray) -> str:
    """Say why the solutions that start from the threats do not exist."""
    red, blue = threats
    return f"no deal gives both players more than their threats, {red:z.4f} and {blue:z.4f}"


class Bargaining:
    """The frontier of one game, of which only as much is solved as the questions need.

    Attributes:
        corners: float64 (k, 2), the corners found so far, in rising order of red's reward. Edge i
            joins corner i to corner i + 1.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules, self._game = rules, joint_game(rules, merged=True)
        first, last = (self.corner(weights) for weights in np.array([[0.0, 1.0], [1.0, 0.0]]))
        # Where the two ends agree, one point is the best for both players.
        agree = np.isclose(first, last, rtol=_FINE, atol=_FINE * self._game.units).any()
        self.corners = np.array([self.corner(np.ones(2))] if agree else [first, last])
        self._resolutions = [np.inf] * (len(self.corners) - 1)  # to which each edge was searched

    @cached_property
    def threats(self) -> np.ndarray:
        """Each player's reward per step when the other holds it as low as it can: (2,)."""
        return np.array([threat(self._game, player).reward_per_step for player in (0, 1)])

    @cached_property
    def has_deal(self) -> bool:
        """Whether some point gives both players more than their threats, beyond rounding."""
        sizes = np.abs(self.threats) + self._game.units

        def lesser_gain(points: np.ndarray) -> np.ndarray:
            return ((points - self.threats) / sizes).min(axis=-1)

        return bool(sizes.all() and lesser_gain(self._point(self._best(lesser_gain))) > 1e-9)

    def corner(self, weights: np.ndarray) -> np.ndarray:
        """Return the rewards per step, (2,), with the largest weighted sum."""
        return best_plan(self._game, weights).reward_per_step

    def ties(self) -> np.ndarray:
        """Return the weights (k + 1, 2) such that corner i is best from row i to row i + 1."""
        normals = np.abs(np.diff(self.corners, axis=0))[:, ::-1]
        return np.array([[0, 1], *(normals / normals.sum(axis=1, keepdims=True)), [1, 0]], float)

    def find_all_corners(self) -> None:
        """Search every edge, until none has a corner beyond it."""
        while self._search(range(len(self._resolutions)), _COARSE):
            pass

    def plan(self, norm: Welfare | np.ndarray) -> Plan:
        """Return the plan for a result of `check_norm`, in the game whose boards are not merged."""
        game = joint_game(self.rules, merged=False)
        if isinstance(norm, np.ndarray) or norm == "utilitarian" or len(self.corners) == 1:
            self._check_deal(norm)
            return best_plan(game, norm if isinstance(norm, np.ndarray) else np.ones(2))
        place = self._best(self._score(norm))
        ties, nearest = self.ties(), round(place)
        if abs(place - nearest) < 1e-7:
            return best_plan(game, ties[nearest] + ties[nearest + 1])
        left, right = (best_plan(game, ties[int(place) + 1] * (1 + e, 1)) for e in (-_TILT, _TILT))
        return plan_between(game, left, right, self._point(place)[0])

    def solutions(self) -> dict[str, Plan]:
        """Return the plan of each named solution that exists."""
        names = (name for name in SOLUTIONS if name not in FROM_THREATS or self.has_deal)
        return {name: self.plan(name) for name in names}

    def _check_deal(self, norm: Welfare | np.ndarray) -> None:
        if isinstance(norm, str) and norm in FROM_THREATS and not self.has_deal:
            raise ValueError(
                f"under {describe(self.rules)}, {no_deal(self.threats)}, so there is no {norm} "
                "solution; 'utilitarian' and 'maximin' do not depend on the threats"
            )

    def _score(self, norm: Welfare) -> Score:
        self._check_deal(norm)
        if callable(norm):
            self.find_all_corners()  # a user's function may have several local maxima
            return lambda points: _ask(norm, points)
        if norm == "maximin":
            return lambda points: points.min(axis=1)
        threats = self.threats
        if norm == "nash":
            # Below a threat the score is negative, and rises toward the points above both.
            return lambda points: np.where(
                (gains := points - threats).min(axis=1) > 0, gains.prod(axis=1), gains.min(axis=1)
            )
        scale = np.ones(2) if norm == "egalitarian" else [self._largest_gain(i) for i in (0, 1)]
        return lambda points: ((points - threats) / scale).min(axis=1)

    def _largest_gain(self, player: int) -> float:
        """Return the most that a player can gain while the other keeps its threat."""
        other = 1 - player
        place = self._best(
            lambda points: np.where(
                points[:, other] >= self.threats[other], points[:, player], -np.inf
            )
        )
        return self._point(place)[player] - self.threats[player]

    def _best(self, score: Score) -> float:
        """Return the place with the highest score, as i + the share of the way along edge i.

        The named solutions have a single peak, so only the edges around the best place so far need
        to be searched for more corners.
        """
        while True:
            last = len(self.corners) - 1
            spacing = 1 / max(16, 1024 // (last + 1))
            places = np.linspace(0, last, round(last / spacing) + 1)
            while spacing > 1e-16:  # zoom in on the best of the places
                place = places[np.argmax(score(self._point(places)))]
                places = (place + np.linspace(-spacing, spacing, 33)).clip(0, last)
                spacing /= 16
            around = range(max(round(place) - 1, 0), min(round(place) + 1, last))
            if not self._search(around, _FINE):
                return float(place)

    def _point(self, place: Any) -> np.ndarray:
        numbers = np.arange(len(self.corners))
        return np.stack([np.interp(place, numbers, rewards) for rewards in self.corners.T], axis=-1)

    def _search(self, edges: Iterable[int], resolution: float) -> bool:
        """Look for a corner beyond each of these edges. Return whether any was found.

        If there is one, it is the best point for the weights under which the edge's ends tie.
        """
        ties, count = self.ties(), len(self.corners)
        for i in sorted(edges, reverse=True):
            if self._resolutions[i] <= resolution:
                continue
            self._resolutions[i] = resolution
            (left, right), corner = self.corners[i : i + 2], self.corner(ties[i + 1])
            margin = ties[i + 1] @ (corner - left - resolution * np.maximum(abs(left), abs(right)))
            if margin > 0 and left[0] < corner[0] < right[0] and left[1] > corner[1] > right[1]:
                self.corners = np.insert(self.corners, i + 1, corner, axis=0)
                self._resolutions[i : i + 1] = [np.inf, np.inf]
        return len(self.corners) > count


def _ask(welfare: Callable[[float, float], float], points: np.ndarray) -> np.ndarray:
    """Call a user's function on each point. Where it gives NaN, the point is never chosen."""
    with np.errstate(all="ignore"):  # as in the logarithm of a reward below 0
        values = np.array([welfare(red, blue) for red, blue in points])
    if values.shape != (len(points),) or values.dtype.kind not in "fiub":
        raise TypeError(f"welfare(red, blue) must return one number, got {values[0]!r}")
    if np.isnan(values).all():
        raise ValueError("welfare(red, blue) is NaN on the whole frontier")
    return np.where(np.isnan(values), -np.inf, values)
