"""Draw a whole board as planes, for a critic that sees more than the players do."""

from functools import lru_cache

import numpy as np
from gymnasium.spaces import Box

from coin_envs.core.presets import make_rules
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.rules import Rules
from coin_envs.core.variant import variant_of
from coin_envs.engine.cpu.games import observe_boards


def global_state(rules: Rules | RoomRules, board: np.ndarray) -> np.ndarray:
    """Return one packed board, uint32 (words, 1), in the layout and dtype of an observation.

    There is a plane for each player from red on, and then one for each player's coins. A room has
    four more, one for each heading, which mark the cells of the players who face that way.
    """
    if isinstance(rules, Rules):
        return observe_boards(_shared_view(rules), board)[0, 0]
    room = variant_of(rules).unpack(np, board)
    planes = np.zeros((8, *rules.grid_size), rules.obs_dtype)
    rows, columns = room["positions"][:, 0].T
    planes[[0, 1], rows, columns] = 1
    planes[2:4] = room["coins"][:, 0]
    planes[4 + room["headings"][:, 0], rows, columns] = 1
    planes = planes if rules.obs_layout == "chw" else np.moveaxis(planes, 0, -1).copy()
    return planes.ravel() if rules.obs_flat else planes


def state_space(rules: Rules | RoomRules) -> Box:
    """Return the space of `global_state`."""
    if isinstance(rules, Rules):
        shape = _shared_view(rules).obs_shape
    else:
        shape = global_state(rules, np.zeros((variant_of(rules).words, 1), np.uint32)).shape
    return Box(0, 1, shape, np.dtype(rules.obs_dtype).type)


@lru_cache(maxsize=32)
def _shared_view(rules: Rules) -> Rules:
    return make_rules(rules, obs_view="shared", obs_others="apart")
