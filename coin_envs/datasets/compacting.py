"""Check a user's episodes against the rules, and convert them to the compact form of a `Trace`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from coin_envs.core.boards import is_possible, is_possible_start
from coin_envs.core.observation import read_boards
from coin_envs.core.packed_game import pack_board
from coin_envs.core.picks import pack_step
from coin_envs.core.replay import check_steps
from coin_envs.core.rules import Rules
from coin_envs.core.transition import ABSENT, Board, Picks
from coin_envs.policies.play.episodes import Episodes, Trace
from coin_envs.policies.protocol import SUM_TOLERANCE

_REWARD_ROUNDING = 1e-6  # of the largest payoff: a trainer may have summed in float64

_Require = Callable[[np.ndarray, str], None]


def checked_arrays(rules: Rules, episodes: Episodes) -> dict[str, np.ndarray]:
    """The fields of `episodes` as arrays of numbers, with the shapes that `rules` call for."""
    arrays = {name: np.asarray(value) for name, value in vars(episodes).items() if name != "rules"}
    count, steps = len(np.atleast_1d(arrays["actions"])), rules.max_steps
    for name, array in arrays.items():
        each = (steps + 1, 2, *rules.obs_shape) if name == "obs" else (steps, 2)
        if array.dtype.kind not in ("iu" if name == "actions" else "biuf"):
            kind = "integers" if name == "actions" else "numbers"
            hint = " (NaN where it is unknown)" if name == "action_prob" else ""
            raise TypeError(f"{name} must be an array of {kind}{hint}, got {array.dtype}")
        if array.shape != (count, *each):
            raise ValueError(
                f"{name} has shape {array.shape}; {count} whole episodes under these rules "
                f"have {(count, *each)}"
            )
    return arrays


def compact(rules: Rules, given: dict[str, np.ndarray], first: int) -> Trace:
    """Check and convert what `checked_arrays` gave. Errors number the episodes from `first`."""
    require = partial(_require, first)
    _check_ranges(rules, given, require)
    actions = given["actions"].astype(np.uint32)
    red, blue = actions[..., 0], actions[..., 1]
    picks = Picks._make(
        given[name][..., p] != 0 for p in (0, 1) for name in ("took_own", "took_other")
    )
    boards = read_boards(rules, given["obs"][:, :, 0], red, picks)
    shown = (boards.red != ABSENT) & (boards.blue != ABSENT) & is_possible(rules, boards)
    require(shown, "red's obs shows no board that these rules can give")
    steps = pack_step(np, picks, red, blue).astype(np.uint16)
    probs = given["action_prob"].astype(np.float32)
    made = Trace(rules, np.stack(pack_board(boards)), steps, probs)
    spelled = made.episodes()
    require(
        given["obs"] == spelled.obs,
        f"obs is not one board as red and blue see it under obs_view={rules.obs_view!r}",
    )
    _check_play(rules, boards, (red, blue), picks, require)
    slack = _REWARD_ROUNDING * np.abs(rules.payoffs).max()
    require(
        np.abs(given["rewards"] - spelled.rewards) <= slack,
        "rewards are not what the payoffs give for the coins taken",
    )
    return made


def _check_ranges(rules: Rules, given: dict[str, np.ndarray], require: _Require) -> None:
    actions, probs = given["actions"], given["action_prob"]
    require(
        (actions >= 0) & (actions < rules.num_actions),
        f"actions must be from 0 to {rules.num_actions - 1}",
    )
    require(
        ~((probs < 0) | (probs > 1 + SUM_TOLERANCE)),
        "action_prob must be from 0 to 1, or NaN; it is no log-probability",
    )
    for name in ("took_own", "took_other"):
        require((given[name] == 0) | (given[name] == 1), f"{name} must be true or false")


def _check_play(
    rules: Rules,
    boards: Board,
    actions: tuple[np.ndarray, np.ndarray],
    picks: Picks,
    require: _Require,
) -> None:
    """Check that some random draws lead from each board to the next, with those picks."""
    first = Board._make(cells[:, :1] for cells in boards)
    if rules.start == "distinct":
        apart = first.red != first.blue
        require(apart, "obs shows both players on one cell, under start='distinct'")
    require(is_possible_start(rules, first), "obs shows a board that no reset can give")
    before = Board._make(cells[:, :-1] for cells in boards)
    after = Board._make(cells[:, 1:] for cells in boards)
    possible = check_steps(rules, before, after, actions, picks)
    require(
        possible.moves,
        f"the next obs does not show the players where their actions lead, under {rules.moves} "
        f"and edges={rules.edges!r}",
    )
    require(possible.picks, "took_own and took_other are not the coins that the players reach")
    require(possible.coins, "the next obs does not show the coins as this step leaves them")


def _require(first: int, holds: np.ndarray, message: str) -> None:
    """Raise at the first episode and step at which `holds` (E, steps, ...) is false."""
    if not holds.all():
        episode, step = np.unravel_index(holds.argmin(), holds.shape)[:2]
        raise ValueError(f"episode {first + int(episode)}, step {step}: {message}")
