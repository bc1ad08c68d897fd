"""A league of recurrent networks, beside playing its pairs one at a time."""

from itertools import product

import pytest
import torch

from benchmarks.turns import Job
from coin_envs.analysis import evaluate, league
from coin_envs.policies import as_policy


class Gru(torch.nn.Module):
    """An untrained network with a layer and a GRU of width 64."""

    memory_size = 64

    def __init__(self):
        super().__init__()
        self.layer, self.cell = torch.nn.Linear(36, 64), torch.nn.GRUCell(64, 64)
        self.head = torch.nn.Linear(64, 4)

    def forward(self, obs, memory):
        memory = self.cell(self.layer(obs.flatten(1)).relu(), memory)
        return self.head(memory), memory


@pytest.mark.parametrize("count", [2, pytest.param(15, marks=pytest.mark.large)])
def test_league_of_grus(compare, count):
    """The league also plays the scripts against each member, which the pairs leave out."""
    torch.manual_seed(0)
    members = {str(i): as_policy(Gru(), rules="loqa", player="red") for i in range(count)}
    table, pairs = compare(
        f"league of {count} GRUs to ±0.01",
        Job(lambda: league(members, tolerance=0.01, progress=False)),
        {
            "its pairs one at a time": Job(
                lambda: [evaluate(*p, tolerance=0.01) for p in product(members.values(), repeat=2)]
            )
        },
        rounds=3,
    )
    assert table["0", "1"].reward_per_step == pytest.approx(pairs[1].reward_per_step, abs=0.002)
