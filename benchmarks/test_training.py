"""Training: a user's network beside the built-in one, and what a run's folder costs."""

import itertools
import math

import pytest

from benchmarks.turns import Job
from coin_envs.learn import train

torch = pytest.importorskip("torch")


class Gru(torch.nn.Module):
    """A user's own network, with the sizes of the built-in "gru"."""

    width = memory_size = 64

    def __init__(self, rules, outputs):
        super().__init__()
        self.first = torch.nn.Linear(math.prod(rules.obs_shape), self.width)
        self.cell = torch.nn.GRUCell(self.width, self.memory_size)
        self.head = torch.nn.Linear(self.memory_size, outputs)

    def forward(self, obs, memory):
        memory = self.cell(self.first(obs.flatten(1)).relu(), memory)
        return self.head(memory), memory


class SmallGru(Gru):
    """The same with the state of "events", and about as many weights."""

    memory_size = 16


def run(steps, **options):
    return Job(lambda: train("loqa", steps=steps, progress=False, **options), steps)


@pytest.mark.parametrize("algorithm", ["ppo", "adalign"])
def test_a_users_network(compare, algorithm):
    own, built_in = (Gru, "gru") if algorithm == "ppo" else (SmallGru, "events")
    ours, theirs = compare(
        f"{algorithm} with a user's GRU",
        run(51_200, algorithm=algorithm, network=own),
        {f"the network {built_in}": run(51_200, algorithm=algorithm, network=built_in)},
        least=0.5,
        rounds=7,
    )
    assert ours.history[-1]["steps"] == theirs.history[-1]["steps"] == 51_200


@pytest.mark.large
@pytest.mark.parametrize(("algorithm", "steps"), [("ppo", 2_000_000), ("adalign", 3_000_000)])
def test_a_folder(compare, tmp_path, algorithm, steps):
    """A whole default run with a folder, which includes its final policies and picture."""
    folders, options = (tmp_path / str(n) for n in itertools.count()), {"algorithm": algorithm}
    ours, theirs = compare(
        f"{algorithm} with a folder",
        Job(lambda: train("loqa", folder=next(folders), progress=False, **options), steps),
        {"no folder": run(steps, **options)},
        least=1 / 1.03,
        rounds=3,
    )
    assert ours.history[-1]["red_entropy"] == theirs.history[-1]["red_entropy"]


@pytest.mark.large
@pytest.mark.parametrize(("algorithm", "steps"), [("ppo", 256_000), ("adalign", 256_000)])
def test_a_default_run(compare, algorithm, steps):
    """The rate to watch from one release to the next."""
    (result,) = compare(f"{algorithm}, steps trained", run(steps, algorithm=algorithm), rounds=7)
    assert result.history[-1]["steps"] == steps
