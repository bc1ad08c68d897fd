"""What the batched runner samples, and the connector that makes PPO's train batch of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.utils.torch_utils import convert_to_torch_tensor

from coin_envs.analysis.advantages import advantages

_SMALLEST_SPREAD = 1e-4  # as in RLlib's own standardizing of advantages


@dataclass(frozen=True, eq=False)
class Fragment:
    """T steps of a batch of games, within one episode. RLlib handles it as an episode.

    Attributes:
        columns: For each module, what happened in the M seats that it held, as arrays (T, M, ...).
            The observations are (T + 1, M, ...).
        size: T times the number of games.
        players: The number of players in a game.
        gamma, lambda_: The config's values. RLlib does not pass the config to a connector.
    """

    columns: dict[str, dict[str, Any]]
    size: int
    players: int
    gamma: float
    lambda_: float

    def __len__(self) -> int:
        return self.size

    def env_steps(self) -> int:
        return self.size

    def agent_steps(self) -> int:
        return self.players * self.size


class FragmentsToBatch(ConnectorV2):
    """The whole learner pipeline of the batched path: values, advantages and tensors."""

    def __call__(self, *, rl_module: Any, batch: dict, episodes: list, **_: Any) -> dict:
        for name, module in rl_module.items():
            fragments = [fragment for fragment in episodes if name in fragment.columns]
            # A module without values is a fixed opponent: RLlib lets no such module learn.
            if fragments and isinstance(module.unwrapped(), ValueFunctionAPI):
                batch[name] = _train_batch(name, module.unwrapped(), fragments)
        return batch


def make_connector(observation_space: Any, action_space: Any) -> FragmentsToBatch:
    """The config's `learner_connector`."""
    return FragmentsToBatch(observation_space, action_space)


def _train_batch(name: str, module: Any, fragments: list[Fragment]) -> dict[str, Any]:
    device = next(module.parameters()).device
    parts = [_rows(fragment, fragment.columns[name], module, device) for fragment in fragments]
    rows = tree.map_structure(lambda *each: np.concatenate(each), *parts)
    gains = rows[Columns.ADVANTAGES]
    rows[Columns.ADVANTAGES] = (gains - gains.mean()) / max(_SMALLEST_SPREAD, gains.std())
    return convert_to_torch_tensor(rows, device)


def _rows(fragment: Fragment, columns: dict[str, Any], module: Any, device: Any) -> dict[str, Any]:
    obs = columns[Columns.OBS]
    with torch.no_grad():
        values = module.compute_values({Columns.OBS: torch.tensor(_flat(obs), device=device)})
    values = values.numpy(force=True).reshape(obs.shape[:2])
    gains = advantages(columns[Columns.REWARDS], values, fragment.gamma, fragment.lambda_)
    added = {Columns.ADVANTAGES: gains, Columns.VALUE_TARGETS: gains + values[:-1]}
    return tree.map_structure(_flat, {**columns, **added, Columns.OBS: obs[:-1]})


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, *array.shape[2:])
