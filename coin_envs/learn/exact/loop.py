"""Train tables on exact expectations.

Each update moves a table's logits along the natural policy gradient,

    logits(x, a) += lr (gain(x, a) / visits(x) - entropy log p(a | x)),

where the algorithm supplies the gains. Dividing by the visits lets rare states learn as fast as
common ones, and a reciprocator needs those: they are the states after a theft.

The setting `finish` is the share of the updates, at the end, that take larger steps and play only
the present partner. They remove thefts that paid only because a past partner did not retaliate.
"""

import time

import numpy as np

from coin_envs._support.progress import progress_bar
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.table import Table
from coin_envs.learn.exact.scores import scores
from coin_envs.learn.exact.settings import NaiveSettings
from coin_envs.learn.exact.updates import UPDATES
from coin_envs.learn.result import TrainResult
from coin_envs.policies.tables.policy import table_policy
from coin_envs.solver.limits import MAX_KEPT_VALUES, check_boards, check_work
from coin_envs.solver.memories import memory_update
from coin_envs.solver.product import product
from coin_envs.solver.symmetry import representatives, seats_are_alike

_SNAPSHOT_EVERY = 5  # updates
_HISTORY_ROWS = 20
_FINISH_SPEEDUP = 4.0  # the factor on lr in the finish
_LARGEST_STEP = 2.0  # of a logit, in units of lr
_LOGIT_RANGE = 50.0  # below the largest in a row, so that no probability rounds to 0


def run(
    rules: Rules, algorithm: str, settings: NaiveSettings, *, seed: int, progress: bool
) -> TrainResult:
    """Train one table for both seats, or a table for each where the seats differ."""
    check_boards(rules)
    update, stands_for = memory_update(settings.memory, rules), representatives(rules)
    game = product(
        rules, (update, update), stands_for=stands_for, exploring_starts=settings.exploring_starts
    )
    check_work(len(game.start), rules.max_steps, MAX_KEPT_VALUES)
    # Rewards count in units of the largest payoff, so that the same settings suit any scale.
    game = game._replace(rewards=game.rewards / (np.abs(rules.payoffs).max() or 1))
    # Only the rows that some state uses are learned; `spread` gives the others their values.
    used, rows = np.unique(game.rows, return_inverse=True)
    game = game._replace(rows=rows.reshape(2, -1))
    games = [game.seen_by(player) for player in range(1 if seats_are_alike(rules) else 2)]

    def spread(probs: np.ndarray) -> Table:
        whole = np.full((len(update), len(stands_for), rules.num_actions), 1 / rules.num_actions)
        whole.reshape(-1, rules.num_actions)[used] = probs
        return Table(whole[None, :, stands_for], update, start=0)

    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 0.1, (len(games), len(used), rules.num_actions))
    snapshots, history, began = [], [], time.perf_counter()
    scored = set(np.linspace(0, settings.updates, _HISTORY_ROWS + 1).round().astype(int).tolist())
    with progress_bar("updates" if progress else None, settings.updates) as advance:
        for done in range(settings.updates + 1):
            probs = np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
            if done in scored:  # for the reader alone: the scores steer nothing
                history.append({"updates": done, **scores([*map(spread, probs)], rules)})
            if done == settings.updates:
                break
            if done % _SNAPSHOT_EVERY == 0:
                snapshots.append(probs)
            finishing = done >= (1 - settings.finish) * settings.updates
            past = [None, None] if finishing else snapshots[rng.integers(len(snapshots))]
            lr = settings.lr * (_FINISH_SPEEDUP if finishing else 1)
            for player, seen in enumerate(games):
                partner = (player + 1) % len(games)
                visits, gains = UPDATES[algorithm](
                    seen, rules.max_steps, settings, probs[player], probs[partner], past[partner]
                )
                step = _direction(probs[player], visits, gains, settings.entropy)
                logits[player] = _bounded(logits[player] + lr * step)
            advance()

    policies = []
    for player, name in enumerate(PLAYERS):
        table = spread(probs[player % len(games)])
        policies.append(table_policy(f"{algorithm}_{name}", rules, (table,)))
        policies[-1].player = player
    return TrainResult(
        red=policies[0],
        blue=policies[1],
        history=history,
        rules=rules,
        learners=PLAYERS,
        settings=dict(vars(settings)),
        seconds=time.perf_counter() - began,
        algorithm=algorithm,
    )


def _direction(
    probs: np.ndarray, visits: np.ndarray, gains: np.ndarray, entropy: float
) -> np.ndarray:
    """Return what lr multiplies in the equation above, centered in each row and then clipped."""
    step = gains / (visits[:, None] + 1e-6) - entropy * np.log(probs)
    return np.clip(step - step.mean(axis=-1, keepdims=True), -_LARGEST_STEP, _LARGEST_STEP)


def _bounded(logits: np.ndarray) -> np.ndarray:
    """Shift each row so that its largest logit is 0, and raise those that lie too far below."""
    return np.maximum(logits - logits.max(axis=-1, keepdims=True), -_LOGIT_RANGE)
