"""Reads actions from a model's outputs, sampling where it gives log-probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from coin_envs.inference.agents import AgentBatch, allowed_actions, require_live

DISCRETE, CONTINUOUS = "discrete_actions", "continuous_actions"


@dataclass(frozen=True, eq=False)
class Decision:
    """The actions of B agents, in the batch's order. A kind that the model lacks is (B, 0).

    Attributes:
        discrete: (B, branches) int64.
        continuous: (B, n) float32.
    """

    discrete: np.ndarray
    continuous: np.ndarray


class MaskedChoiceError(ValueError):
    """A model that chooses by itself chose an action that was not allowed."""


@dataclass(frozen=True)
class ActionReader:
    """How one model's outputs become a `Decision`."""

    version: int | None
    branches: tuple[int, ...] | None
    deterministic: bool
    takes_mask: bool

    def output_name(self, kind: str, names: Mapping[str, object]) -> str | None:
        """The output to read for `kind`, or None if the model lacks that kind of action."""
        twin = f"deterministic_{kind}"
        if self.deterministic and twin in names:
            return twin
        return kind if kind in names else None

    def output_names(self, names: Mapping[str, object]) -> list[str]:
        """The outputs to read; a model without any is an error."""
        found = [self.output_name(kind, names) for kind in (DISCRETE, CONTINUOUS)]
        if not any(found):
            raise ValueError(
                f"the model has no output {DISCRETE!r} or {CONTINUOUS!r}; "
                f"its outputs are {', '.join(map(str, names)) or 'none'}"
            )
        return [name for name in found if name]

    def is_choice(self, dtype: np.dtype) -> bool:
        """Whether a discrete output holds actions rather than log-probabilities."""
        return self.version == 3 or dtype.kind in "biu"

    def read(
        self,
        agents: AgentBatch,
        outputs: Mapping[str, np.ndarray],
        random: Callable[[], np.random.Generator],
    ) -> Decision:
        """The decision, in arrays that share nothing with `outputs`."""
        self.output_names(outputs)
        continuous = self._table(CONTINUOUS, agents, outputs).astype(np.float32)
        require_live(agents, np.isfinite(continuous), f"{CONTINUOUS!r} holds NaN or infinity")
        table = self._table(DISCRETE, agents, outputs)
        if not table.shape[1]:
            allowed_actions(agents, ())
            discrete = table.astype(np.int64)
        elif self.is_choice(table.dtype):
            discrete = self._check_choices(agents, table)
        else:
            discrete = self._sample(agents, table, random)
        return Decision(discrete, continuous)

    def _table(
        self, kind: str, agents: AgentBatch, outputs: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        name = self.output_name(kind, outputs)
        if name is None:
            return np.empty((len(agents), 0))
        array = outputs[name]
        if array.shape[:1] != (len(agents),):
            raise ValueError(f"{name!r} has shape {array.shape} for {len(agents)} agents")
        return array.reshape(len(agents), -1)

    def _check_choices(self, agents: AgentBatch, table: np.ndarray) -> np.ndarray:
        branches, count = self.branches, table.shape[1]
        if agents.action_mask is not None:
            if not self.takes_mask:
                raise ValueError(
                    "action_mask cannot be applied: the model chooses its actions itself "
                    "and has no input 'action_masks'"
                )
            branches = branches or (agents.action_mask.shape[1],)
        if branches is not None and len(branches) != count:
            raise ValueError(
                f"{DISCRETE!r} has {count} columns, one for each branch, but the branches are "
                f"{branches}; give their sizes as branches="
            )
        valid = (table >= 0) & (table < (branches or np.inf)) & (table == np.round(table))
        require_live(agents, valid, f"{DISCRETE!r} is no action of the branches {branches}")
        actions = np.where(valid, table, 0).astype(np.int64)
        allowed = allowed_actions(agents, branches)
        if allowed is not None and branches:
            starts = np.cumsum(branches) - branches
            chosen = np.take_along_axis(allowed, actions + starts, axis=1)
            problem = "the model chose an action that action_mask forbids"
            require_live(agents, chosen, problem, MaskedChoiceError)
        return actions

    def _sample(
        self, agents: AgentBatch, table: np.ndarray, random: Callable[[], np.random.Generator]
    ) -> np.ndarray:
        branches = self.branches or (table.shape[1],)
        if sum(branches) != table.shape[1]:
            raise ValueError(
                f"{DISCRETE!r} holds {table.shape[1]} log-probabilities for each agent, "
                f"but the branches are {branches}"
            )
        scores = table.astype(np.float64)
        scores[agents.done] = np.nan_to_num(scores[agents.done], nan=0, posinf=0)
        allowed = allowed_actions(agents, branches)
        if allowed is not None:
            scores[~allowed] = -np.inf
        require_live(agents, scores < np.inf, f"{DISCRETE!r} holds NaN or infinity")
        rng = None if self.deterministic else random()
        columns = []
        for branch, part in enumerate(np.split(scores, np.cumsum(branches)[:-1], axis=1)):
            best = part.max(axis=1, keepdims=True)
            problem = f"every allowed action of branch {branch} has probability 0"
            require_live(agents, best > -np.inf, problem)
            # The largest of log-probability plus Gumbel noise is an exact sample.
            noise = 0 if rng is None else rng.gumbel(size=part.shape)
            columns.append((part - best + noise).argmax(axis=1))
        return np.stack(columns, axis=1).astype(np.int64)
