"""Train tables on exact expectations.

Each update moves a table's logits along the natural policy gradient,

    logits(x, a) += lr (gain(x, a) / visits(x) - entropy log p(a | x)),

where the algorithm supplies the gains. Dividing by the visits lets rare states learn as fast as
common ones, and a reciprocator needs those: they are the states after a theft.

The setting `finish` is the share of the updates, at the end, that take larger steps and play only
the present partner. They remove thefts that paid only because a past partner did not retaliate.
"""

from typing import Any

import numpy as np

from coin_envs.core.boards import board_count, possible_indices
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.table import Table
from coin_envs.learn.exact.scores import scores
from coin_envs.learn.exact.updates import LOGIT_RANGE, UPDATES, direction, softmax
from coin_envs.learn.plan import Plan, Row, Weights
from coin_envs.policies.loading import TablePolicy, as_policy
from coin_envs.policies.protocol import Policy
from coin_envs.policies.tables.tabulation import tabulate
from coin_envs.solver.limits import MAX_KEPT_VALUES, check_boards, check_work
from coin_envs.solver.memories import memory_update
from coin_envs.solver.product import product
from coin_envs.solver.symmetry import representatives, seats_are_alike

_SNAPSHOT_EVERY = 5  # updates
_HISTORY_ROWS = 20
_FINISH_SPEEDUP = 4.0  # the factor on lr in the finish
_SHAPER_FLOOR = 0.02  # added to the probabilities that a shaper starts from, so that they can move


class ExactTrainer:
    """A run of exact learners, as `plan.Trainer` describes it.

    It trains one table for both seats, a table for each, or red's against a fixed one. Only the
    rows that some state uses are learned, as (rows, actions).
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, rules = plan, plan.rules
        check_boards(rules)
        self.updates, self.done = plan.methods[0].settings.updates, 0
        # Alone, a shaper meets a new naive learner in each trial, which starts as `random`.
        self._trials = plan.self_play and plan.methods[0].name == "exact_shaper"
        opponent = as_policy("random") if self._trials else plan.opponent
        self_play = plan.self_play and not self._trials
        self._methods = plan.methods * (2 if self_play and not seats_are_alike(rules) else 1)
        self._memories = [memory_update(each.settings.memory, rules) for each in self._methods]
        self._stands_for, self._opponent, first = representatives(rules), None, 0
        if opponent is not None:
            self._opponent = _table_of(opponent, rules, 1)
            fixed = _with_time_in_memory(self._opponent)
            self._memories.append(fixed.update)
            first, boards = fixed.start, possible_indices(rules)
            rows, shifted = fixed.probs[:, :, boards], fixed.probs[:, :, self._stands_for[boards]]
            if not np.allclose(rows, shifted, rtol=0, atol=1e-9):  # it tells shifted boards apart
                self._stands_for = np.arange(board_count(rules))

        self._games, memories = [], (self._memories[0], self._memories[-1])
        for player, method in enumerate(self._methods):
            starts = method.settings.exploring_starts
            game = product(rules, memories, (0, first), self._stands_for, starts)
            check_work(len(game.start), rules.max_steps, MAX_KEPT_VALUES)
            self._used = [np.unique(game.rows if self_play else each) for each in game.rows]
            rows = np.array(
                [np.searchsorted(*each) for each in zip(self._used, game.rows, strict=True)]
            )
            game = game._replace(rows=rows, rewards=game.rewards / plan.largest_payoff)
            self._games.append(game.seen_by(player))
        self._fixed = [] if opponent is None else [self._used_rows(fixed.probs, 1)]

        self._rng = np.random.default_rng(plan.seed)
        self._logits = [self._first_logits(player) for player in range(len(self._methods))]
        self._moments = [np.zeros((2, 1, 1))] * len(self._logits)  # of a shaper's Adam
        self._snapshots: list[list[np.ndarray]] = []
        self._scored = set(np.linspace(0, self.updates, _HISTORY_ROWS + 1).round().tolist())

    def count(self, updates: int) -> int:
        return updates

    def update(self) -> list[Row]:
        rows = [] if self.done else [self._row()]
        probs, steps = [*map(softmax, self._logits), *self._fixed], self.plan.rules.max_steps
        past: list[Any] = [None, None]
        if getattr(self._methods[0].settings, "past_share", 0) and not self._finishing(0):
            if self.done % _SNAPSHOT_EVERY == 0:
                self._snapshots.append(probs)
            past = self._snapshots[self._rng.integers(len(self._snapshots))]
        for player, (method, game) in enumerate(zip(self._methods, self._games, strict=True)):
            partner, settings = (player + 1) % len(probs), method.settings
            given = game, steps, settings, probs[player], probs[partner]
            if method.name == "exact_shaper":
                moments = self._moments[player]
                step, self._moments[player] = _shaper().adam_step(*given, moments, self.done)
            else:
                visits, gains = UPDATES[method.name](*given, past[partner])
                step = direction(np.log(probs[player]), visits, gains, settings.entropy)
            lr = settings.lr * (_FINISH_SPEEDUP if self._finishing(player) else 1)
            logits = self._logits[player] + lr * step
            self._logits[player] = (logits - logits.max(-1, keepdims=True)).clip(min=-LOGIT_RANGE)
        self.done += 1
        return [*rows, self._row()] if self.done in self._scored else rows

    def weights(self) -> list[Weights]:
        return [{"probs": each} for each in self._present()[0]]

    def policies(self, weights: list[Weights]) -> list[Policy]:
        policies: list[Policy] = []
        for seat, player in enumerate(self.plan.learners):
            table = self._table(weights[seat % len(weights)]["probs"], seat % len(weights))
            name = f"exact_naive_{player}" if self._trials and seat else self.plan.policy_name(seat)
            policies.append(TablePolicy(name, self.plan.rules, (table,)).declared(None, seat))
        return policies

    def state(self) -> Any:
        learned = {
            "logits": [*self._logits],
            "snapshots": [*self._snapshots],
            "moments": [*self._moments],
        }
        return {"done": self.done, "chance": self._rng.bit_generator.state, **learned}

    def restore(self, state: Any) -> None:
        self.done, self._rng.bit_generator.state = state["done"], state["chance"]
        self._logits, self._snapshots = [*state["logits"]], [*state["snapshots"]]
        self._moments = [*state["moments"]]

    def _first_logits(self, player: int) -> np.ndarray:
        rules, method = self.plan.rules, self._methods[player]
        noise = self._rng.normal(0, 0.1, (len(self._used[player]), rules.num_actions))
        if method.name != "exact_shaper":
            return noise
        _shaper().check_trial(self._games[player], rules.max_steps, method.settings)
        # From random logits a shaper does not find retaliation. So it starts as `cooperate` in its
        # first memory and as `defect` in the others, which with the default memory is `grim`.
        kind, mean = (
            _table_of(as_policy(s), rules, player).probs[0, 0] for s in ("cooperate", "defect")
        )
        start = np.stack([kind, *[mean] * (len(self._memories[player]) - 1)])
        return np.log(self._used_rows(start, player) + _SHAPER_FLOOR) + noise

    def _finishing(self, player: int) -> bool:
        return self.done >= (1 - self._methods[player].settings.finish) * self.updates

    def _present(self) -> tuple[list[np.ndarray], Row]:
        """The learned probabilities. A lone shaper adds its partner's, and the trial's means."""
        probs, steps = [*map(softmax, self._logits)], self.plan.rules.max_steps
        if not self._trials:
            return probs, {}
        game, settings = self._games[0], self._methods[0].settings
        totals, _, partner = _shaper().trial(game, steps, settings, probs[0], self._fixed[0])
        means = (totals.mean(0) * self.plan.largest_payoff / steps).tolist()
        return [*probs, partner], {f"{p}_trial_reward": means[i] for i, p in enumerate(PLAYERS)}

    def _row(self) -> Row:
        """A row of the history. It is for the reader alone, and steers nothing."""
        probs, trial = self._present()
        tables = [self._table(each, player) for player, each in enumerate(probs)]
        opponent = None if self._trials else self._opponent
        return {"updates": self.done, **scores(tables, opponent, self.plan.rules), **trial}

    def _used_rows(self, probs: np.ndarray, player: int) -> np.ndarray:
        return probs.reshape(-1, probs.shape[-1])[self._used[player]]

    def _table(self, probs: np.ndarray, player: int) -> Table:
        """Spread the learned rows over all memories and boards."""
        update, actions = self._memories[player], self.plan.rules.num_actions
        whole = np.full((len(update), len(self._stands_for), actions), 1 / actions)
        whole.reshape(-1, actions)[self._used[player]] = probs
        return Table(whole[None, :, self._stands_for], update, start=0)


def _shaper() -> Any:
    """The shaper's module, which is the only one here that needs torch."""
    from coin_envs.learn.exact import shaper

    return shaper


def _table_of(policy: Policy, rules: Rules, player: int) -> Table:
    return tabulate(policy, rules, player).over(board_count(rules))


def _with_time_in_memory(table: Table) -> Table:
    """Return a table with the same play and no time axis. Its memory is the time and the memory."""
    times, memories = table.probs.shape[:2]
    later = np.minimum(np.arange(times) + 1, times - 1)
    update = (later[:, None, None] * memories + table.update).reshape(times * memories, -1)
    return Table(
        table.probs.reshape(1, times * memories, *table.probs.shape[2:]), update, table.start
    )
