"""What a network is shown of an observation. No other file of the learners knows the board."""

import numpy as np
import torch
from torch import Tensor, nn

from coin_envs.core.rules import DIRECTIONS, Rules

PLACES = 8  # a row and a column for each of an observation's four planes
PICKS = 4  # the number of features, at the end, that say who reached a coin
_PICK_SCALE = 2.0  # picks are rare and matter much, so they are larger than the other features


class OwnView(nn.Module):
    """Puts a player's own planes first, as every view but the shared one does by itself.

    A network then plays either seat without being told which it is in.
    """

    order: Tensor | None

    def __init__(self, rules: Rules, player: int) -> None:
        super().__init__()
        plane, cell = _planes_and_cells(rules)
        order = torch.tensor(np.argsort(4 * cell + plane)[4 * cell + (plane ^ player)])
        swaps = player and rules.obs_view == "shared"
        self.register_buffer("order", order if swaps else None, persistent=False)

    def forward(self, obs: Tensor) -> Tensor:
        """Reorder observations (n, *obs_shape)."""
        if self.order is None:
            return obs
        return obs.flatten(1).index_select(1, self.order).view(obs.shape)


class Features(nn.Module):
    """Fixed features of the last two observations. Nothing in this module is learned.

    An observation is first reduced to its *places*: the row and the column of me, the other
    player, my coin and the other's coin. They are counted from the board's side, so that 0 can
    stand for an absent coin. The features are then

    - for the other player and each coin, how many rows and how many columns from me it is,
      one-hot. With walls, which make the cell itself matter, my own row and column too;
    - four picks: whether I now stand where my coin was, or where the other's coin was, and the
      same for the other player.

    Nearly all of this is linear, so it is done with a few constant matrices, which is quick.

    Args:
        rules: The game, which fixes the observation's layout.

    Attributes:
        size: The number of features.
    """

    to_places: Tensor
    to_offsets: Tensor
    one_hot: Tensor
    player_cells: Tensor
    coin_cells: Tensor
    moves: Tensor

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        side, walls = rules.grid_size, rules.edges == "walls"
        self.side, self.egocentric = side, rules.obs_view == "egocentric"
        me, other, my_coin, other_coin = np.eye(4)
        offsets = [other - me, my_coin - me, other_coin - me, *([me] if walls else [])]
        cell = [[side], [1]]  # row * side + column
        constants = {
            "to_places": _to_places(rules),
            "to_offsets": np.kron(np.transpose(offsets), np.eye(2)),
            "one_hot": _one_hot(side, walls),
            "player_cells": np.kron(np.transpose([me, me, other, other]), cell),
            "coin_cells": np.kron(np.transpose([my_coin, other_coin] * 2), cell),
            "moves": np.array([DIRECTIONS[move] for move in rules.moves]),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.size = 2 * len(offsets) * self.one_hot.shape[1] + PICKS

    def places(self, obs: Tensor) -> Tensor:
        """The places (..., 8) in flat observations (..., inputs)."""
        return obs @ self.to_places

    def forward(self, places: Tensor, before: Tensor) -> Tensor:
        """The features (..., size) of `places`. `before` is one step older, or 0 at the start."""
        rows = (places @ self.to_offsets).long() + 2 * self.side
        board = nn.functional.embedding(rows, self.one_hot).flatten(-2)
        picks = (self._likely_picks if self.egocentric else self._picks)(places, before)
        return torch.cat([board, _PICK_SCALE * picks], -1)

    def _picks(self, places: Tensor, before: Tensor) -> Tensor:
        """1 where a player stands where a coin was: (..., 4), me first, and my coin first."""
        return (places @ self.player_cells == before @ self.coin_cells).to(places.dtype)

    def _likely_picks(self, places: Tensor, before: Tensor) -> Tensor:
        """The picks under the egocentric view, where the board shifts by my own move.

        That move is not observed. So try each, and average over those that explain the new board.
        """
        now, old = (each.unflatten(-1, (1, 4, 2)) for each in (places, before))
        shifted = self._moved(old, -self.moves[:, None])  # (..., my moves, 4, 2)
        picks = self._picks(now.flatten(-2), shifted.flatten(-2))
        coin_stayed = (now == shifted).all(-1)[..., 2:] | (old[..., 2:, 0] == 0)
        coin_fits = coin_stayed | (picks[..., :2] + picks[..., 2:] > 0)
        reachable = self._moved(shifted[..., 1:2, :], self.moves)
        other_fits = (now[..., 1:2, :] == reachable).all(-1).any(-1)
        fits = (coin_fits.all(-1) & other_fits).to(places.dtype)[..., None]
        return (fits * picks).sum(-2) / fits.sum(-2).clamp(min=1)

    def _moved(self, places: Tensor, by: Tensor) -> Tensor:
        """Rows and columns (..., 2) after a move on a board that wraps. Absent stays absent."""
        return ((places + by + self.side) % self.side + self.side) * (places > 0)


def _planes_and_cells(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The plane and the cell of each number in a flat observation."""
    cells = rules.grid_size**2
    index = np.arange(4 * cells)
    return (index % 4, index // 4) if rules.obs_layout == "hwc" else np.divmod(index, cells)


def _to_places(rules: Rules) -> np.ndarray:
    """The matrix (inputs, 8) that turns a flat observation into its places."""
    side, (plane, cell) = rules.grid_size, _planes_and_cells(rules)
    matrix = np.zeros((len(plane), 4, 2))
    matrix[np.arange(len(plane)), plane] = np.stack(np.divmod(cell, side), -1) + side
    return matrix.reshape(-1, PLACES)


def _one_hot(side: int, walls: bool) -> np.ndarray:
    """The code of each offset from -2 * side on. Those up to -side are of an absent coin."""
    offsets, width = np.arange(-2 * side, 2 * side), 2 * side - 1 if walls else side
    return np.eye(width)[offsets % width] * (offsets > -side)[:, None]
