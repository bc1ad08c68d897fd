"""Build a `PlayerView` of some games. Each field is computed only when a policy reads it."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from coin_envs.core.boards import from_coordinates
from coin_envs.core.picks import own_and_other, rewards_of, unpack_steps
from coin_envs.core.rules import Rules
from coin_envs.core.transition import Board
from coin_envs.core.variant import variant_of
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.policies.protocol import PlayerView


class LazyView(PlayerView):
    """A view whose fields may be given as functions, which are called on first use."""

    _makers: dict[str, Any]

    def __init__(self, **fields: Any) -> None:
        makers = {name: value for name, value in fields.items() if callable(value)}
        vars(self).update({k: v for k, v in fields.items() if k not in makers}, _makers=makers)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_makers", ()):
            raise AttributeError(f"a PlayerView has no field {name!r}")
        value = vars(self)[name] = self._makers[name]()
        return value


def view_of(
    rules: Rules,
    player: int,
    boards: np.ndarray,
    t: np.ndarray,
    last: np.ndarray,
    reads: set[str] | None = None,
) -> PlayerView:
    """Return what one player knows in n games.

    Args:
        rules: The rules of the games.
        player: The viewer's seat, counted from 0.
        boards: uint32 (words, n), the packed boards.
        t: The steps played so far, (n,).
        last: uint32 (words, n), the last step of each game as `pack_steps` packs it.
        reads: A set that gets the name of each field that is read, also through a copy of the view.
    """
    order = np.roll(np.arange(rules.players), -player)  # the seats from the viewer on
    board = cache(lambda: variant_of(rules).unpack(np, boards))
    step = cache(lambda: unpack_steps(rules.players, last))

    def part(name: str) -> np.ndarray | None:
        array = board().get(name)
        return None if array is None else array[order].astype(bool if array.dtype == bool else int)

    fields: dict[str, Callable[[], Any]] = {
        "obs": lambda: observe_boards(rules, boards)[player],
        "player": lambda: player,
        "t": lambda: t.astype(np.int64),
        "positions": lambda: part("positions"),
        "coins": lambda: part("coins"),
        "headings": lambda: part("headings"),
        "last_action": lambda: np.where(t > 0, step()[1][order], -1),
        "rewards": lambda: rewards_of(rules, step()[0])[order],
        "took": lambda: step()[0][order][:, order],
        "took_own": lambda: np.array(own_and_other(step()[0])[0])[order],
        "took_other": lambda: np.array(own_and_other(step()[0])[1])[order],
    }
    if reads is not None:
        fields = {name: _recording(reads, name, make) for name, make in fields.items()}
    return LazyView(rules=rules, **fields)


def observe_as(view: PlayerView, rules: Rules, player: int) -> np.ndarray:
    """Return the observations that the viewer would have under `rules`, in the seat `player`."""
    arrays = {
        name: np.roll(getattr(view, name), player, axis=(0, 1) if name == "took" else 0)
        for name in _parts_of_a_board(rules)
    }
    return observe_boards(rules, np.array(variant_of(rules).pack(np, arrays)))[player]


def own_board(view: PlayerView) -> Board:
    """Return the cells of a view on a grid, with the viewer in red's place."""
    return from_coordinates(np, view.rules.grid_size, view.positions, view.coins)


@lru_cache(maxsize=64)
def _parts_of_a_board(rules: Rules) -> tuple[str, ...]:
    variant = variant_of(rules)
    return tuple(variant.unpack(np, np.zeros((variant.words, 1), np.uint32)))


def _recording(reads: set[str], name: str, make: Callable[[], Any]) -> Callable[[], Any]:
    # A closure and not an object, so that even a deep copy of the view reports to the same set.
    def read() -> Any:
        reads.add(name)
        return make()

    return read
