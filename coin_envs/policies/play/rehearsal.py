"""Show a policy a few real episodes, to test what it claims and to see what it reads."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from coin_envs.core.rules import Rules
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.play.views import view_of
from coin_envs.policies.protocol import Policy, ask

GAMES = 32
_MAX_STEPS = 256
_HISTORY, _QUESTIONS = 8, 4  # the steps that `hides_state` shows first, and those that it compares
_ROUNDS = 12  # chance alone looks like state in at most a third of the rounds
_ROUNDING = 1e-4


class RandomPlay(NamedTuple):
    """`GAMES` episodes between random players, cut off after 256 steps.

    Attributes:
        boards: The packed board before each step, (words, steps, GAMES).
        last: The step before that as `pack_steps` packs it, (words, steps, GAMES).
    """

    boards: np.ndarray
    last: np.ndarray


@lru_cache(maxsize=32)
def random_play(rules: Rules) -> RandomPlay:
    """Return the episodes that policies are probed with. They are the same on every call."""
    tracked, rng = TrackedBatch(rules, GAMES), np.random.default_rng(0)
    tracked.restart(0)
    boards, last = [], []
    for _ in range(min(rules.max_steps, _MAX_STEPS)):
        boards.append(tracked.boards.copy())
        last.append(tracked.last_steps.copy())
        for player in range(rules.players):
            tracked.set_actions(player, rng.integers(rules.num_actions, size=GAMES))
        tracked.play(observe=False)
    return RandomPlay(np.stack(boards, axis=1), np.stack(last, axis=1))


def replay(
    policy: Policy, rules: Rules, player: int, reads: set[str] | None = None
) -> Iterator[np.ndarray]:
    """Yield the policy's probabilities (GAMES, actions) at each step of `random_play`.

    The policy carries its memory from step to step, as in any game. `reads` is as for `view_of`.
    """
    play, memory = random_play(rules), policy.initial_memory(GAMES)
    for t in range(play.last.shape[1]):
        view = view_of(rules, player, play.boards[:, t], np.full(GAMES, t), play.last[:, t], reads)
        probs, memory = ask(policy, view, memory, GAMES)
        yield probs


def ignores_its_seat(red: Policy, blue: Policy, rules: Rules) -> bool:
    """Return whether these two are one agent that cannot tell which player it is.

    That is so if, under the shared view, it reads `view.obs` and no field that says where the
    viewer is. Two objects count as one agent if they are of one class and give the same answers.
    """
    if rules.obs_view != "shared" or type(red) is not type(blue):
        return False
    reads: set[str] = set()
    # A policy may fail here only because it expects its caller's number of games. Any other
    # error is raised again when the policy plays.
    with suppress(Exception):
        answers = []
        for probs in replay(blue, rules, 1, reads):
            if reads & {"player", "positions", "coins"}:
                return False
            answers.append(probs.copy())
        return "obs" in reads and (
            red is blue or all(map(np.array_equal, answers, replay(red, rules, 1)))
        )
    return False


def hides_state(policy: Policy, rules: Rules, source: Any) -> bool:
    """Return whether a function's or module's answer depends on its earlier calls.

    It is asked the same questions, always with a fresh memory, after two different histories.
    torch's random numbers are the same both times, so a module must answer alike. A function may
    draw random numbers elsewhere. It has state if it answers far more alike after the same history.
    """
    play, torch = random_play(rules), sys.modules.get("torch")

    def answer(step: int, games: np.ndarray) -> np.ndarray:
        t = step % play.last.shape[1]
        view = view_of(
            rules, 0, play.boards[:, t, games], np.full(GAMES, t), play.last[:, t, games]
        )
        return ask(policy, view, policy.initial_memory(GAMES), GAMES)[0].copy()

    def answer_after(shift: int) -> np.ndarray:
        games = np.arange(GAMES)
        with nullcontext() if torch is None else torch.random.fork_rng(devices=[]):
            for step in range(_HISTORY):
                answer(step, np.roll(games, shift))
            return np.array([answer(_HISTORY + step, games) for step in range(_QUESTIONS)])

    def depends_on_history() -> bool:
        first = answer_after(0)
        change = np.abs(answer_after(1) - first).sum()
        return change > _ROUNDING and change > 3 * np.abs(answer_after(0) - first).sum()

    with suppress(Exception):  # as in `ignores_its_seat`
        if torch is not None and isinstance(source, torch.nn.Module):
            return np.abs(answer_after(0) - answer_after(1)).max() > _ROUNDING
        return all(depends_on_history() for _ in range(_ROUNDS))
    return False
