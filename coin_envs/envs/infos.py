"""The infos of `full_info=True`, which have the same keys after every reset and step."""

from typing import Any

import numpy as np

from coin_envs.core.picks import code_seen_by, pick_statistics, unpack_picks
from coin_envs.engine.tracked_batch import TrackedBatch


def full_infos(tracked: TrackedBatch, player: int) -> dict[str, np.ndarray]:
    """Return a player's last picks, and its counts and rates so far, as new arrays (N,)."""
    picks = unpack_picks(code_seen_by(tracked.last_step, player))
    own, other = tracked.counts(player)
    speed, share = pick_statistics(own, other, tracked.t)
    return {
        "took_own": picks.red_own,
        "took_other": picks.red_other,
        "own_picks": own,
        "other_picks": other,
        "pick_speed": speed,
        "pick_own_color": share,
    }


def full_info_of_one(tracked: TrackedBatch, player: int) -> dict[str, Any]:
    """Return `full_infos` for a single game, as NumPy scalars."""
    return {key: values[0] for key, values in full_infos(tracked, player).items()}
