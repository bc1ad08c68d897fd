"""The Gymnasium spaces of a game."""

import numpy as np
from gymnasium import spaces

from coin_envs.core.rules import Rules


def observation_space(rules: Rules) -> spaces.Box:
    """One player's observation of one game."""
    return spaces.Box(0, 1, rules.obs_shape, np.dtype(rules.obs_dtype).type)


def action_space(rules: Rules) -> spaces.Discrete:
    """One player's action in one game."""
    return spaces.Discrete(rules.num_actions)
