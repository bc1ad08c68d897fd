"""Who took whose coin: steps packed into words, their rewards, and the papers' statistics."""

import itertools
from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from operator import or_
from typing import Any

import numpy as np

from coin_envs.core.params import ACTION_BITS, Flag, Word, make_params, widen
from coin_envs.core.rules import Rules
from coin_envs.core.transition import Picks, Took, rewards

PICK_CODES = 16
_shared_params = lru_cache(maxsize=256)(make_params)


def own_and_other(took: Took) -> tuple[list[Flag], list[Flag]]:
    """For each player, whether it took its own coin, and whether it took any other's."""
    seats = range(len(took))
    others = [[took[me][owner] for owner in seats if owner != me] for me in seats]
    return [took[me][me] for me in seats], [reduce(or_, flags) for flags in others]


def rewards_of(rules: Rules, took: Took, real: type = np.float32) -> np.ndarray:
    """Each player's reward (P, ...) for steps on which they `took` so, bool (P, P, ...)."""
    return np.stack(rewards(_shared_params(rules, real), took))


@cache
def _places(players: int) -> list[tuple[int, int]]:
    """The word and the lowest bit of each field of a packed step. No field spans two words."""
    places, word, bit = [], 0, 0
    for size in [1] * players**2 + [ACTION_BITS] * players:
        if bit + size > 32:
            word, bit = word + 1, 0
        places.append((word, bit))
        bit += size
    return places


def step_words(players: int) -> int:
    """The number of words in a packed step: one for up to four players, and three for eight."""
    return _places(players)[-1][0] + 1


def pack_steps(xp: Any, took: Took, actions: Sequence[Word]) -> list[Word]:
    """Pack steps into `step_words` words each, from the lowest bit on.

    First come P bits for each taker, one for each owner from itself on in seat order. Then come
    three bits for each action, which must be uint32 and in range.
    """
    players = len(took)
    pairs = itertools.product(range(players), repeat=2)
    flags = [took[me][(me + ahead) % players] for me, ahead in pairs]
    words: list[list[Word]] = [[] for _ in range(step_words(players))]
    for field, (word, bit) in enumerate(_places(players)):
        if field < len(flags):
            words[word].append(xp.where(flags[field], np.uint32(1 << bit), 0))
        else:
            action = actions[field - len(flags)]
            words[word].append((widen(action) if bit + ACTION_BITS > 16 else action) << bit)
    return [reduce(or_, fields) for fields in words]


def unpack_steps(players: int, words: Any) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `pack_steps`: `took`, bool (P, P, ...), and the actions, int64 (P, ...)."""
    fields, seats = [words[word] >> bit for word, bit in _places(players)], range(players)
    took = [[fields[me * players + (owner - me) % players] & 1 for owner in seats] for me in seats]
    return np.array(took, bool), np.array(fields[players**2 :], np.int64) % 2**ACTION_BITS


# The rest is for two players, whose picks are the four lowest bits of a packed step.


def pick_code(xp: Any, picks: Picks) -> Word:
    """Pack the picks into four bits, with the first of `Picks` lowest."""
    bits = [xp.where(pick, 1 << i, 0) for i, pick in enumerate(picks)]
    return bits[0] | bits[1] | bits[2] | bits[3]


def unpack_picks(step: Word) -> Picks:
    """The picks of a pick code or a packed step."""
    return Picks._make((step & (1 << i)) != 0 for i in range(4))


def code_seen_by(step: Word, player: int) -> Word:
    """The pick code with `player` in red's place."""
    return ((step & 3) << 2) | ((step >> 2) & 3) if player else step & 15


def reward_table(rules: Rules) -> np.ndarray:
    """Each player's reward for each pick code: float32 (16, 2)."""
    return rewards_of(rules, unpack_picks(np.arange(PICK_CODES)).took).T.copy()


def reward_weights(rules: Rules) -> np.ndarray:
    """What one of each of `Picks` is worth to each player: float64 (2, 4)."""
    return rewards_of(rules, Picks._make(np.eye(4)).took, np.float64)


def pick_statistics(own: Any, other: Any, steps: Any) -> tuple[Any, Any]:
    """Coins taken per step, and the share of them that were the taker's own (NaN if none)."""
    taken = np.add(own, other, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return taken / steps, own / taken
