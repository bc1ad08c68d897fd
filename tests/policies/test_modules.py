"""Torch modules in the forms in which people deploy them."""

import copy

import numpy as np
import pytest
import torch

from coin_envs import rollout
from coin_envs.analysis import evaluate
from coin_envs.inference import AgentBatch, ModelRunner
from tests.agents import Recurrent

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
OBS = torch.zeros(2, 3, 3, 4)


def network():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = torch.nn.Linear(36, 16), torch.nn.LayerNorm(16), torch.nn.Linear(16, 4)
    return torch.nn.Sequential(torch.nn.Flatten(), *layers).eval()


def frozen(module):
    return torch.jit.freeze(torch.jit.script(module))


def exported(module):
    batch = {0: torch.export.Dim("batch")}
    return torch.export.export(module, (OBS,), dynamic_shapes=(batch,)).module()


def mixed(module):
    module.bfloat16()[2].float()
    module.register_parameter("log_temperature", torch.nn.Parameter(torch.zeros(1).double()))
    return module


FORMS = {
    "double": lambda module: module.double(),
    "half": lambda module: module.half(),
    "bfloat16": lambda module: module.bfloat16(),
    "mixed": mixed,
    "traced": lambda module: torch.jit.trace(module, OBS),
    "frozen": frozen,
    "frozen half": lambda module: frozen(module.half()),
    "frozen in a wrapper": lambda module: torch.nn.Sequential(frozen(module), torch.nn.Dropout()),
    "quantized": lambda module: torch.ao.quantization.quantize_dynamic(module),
    "exported": pytest.param(exported, marks=pytest.mark.slow),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_deployed_module_scores_as_the_original(form):
    right = evaluate(network(), "defect").reward_per_step
    outcome = evaluate(form(network()), "defect", episodes=4000)
    assert (abs(outcome.reward_per_step - right) < 0.002 + 2 * outcome.ci95).all()


@pytest.mark.parametrize("form", [FORMS["double"], FORMS["bfloat16"], torch.nn.DataParallel])
def test_a_recurrent_one_keeps_its_memory(form):
    module = Recurrent()
    played = [
        rollout(m, "random", episodes=1, max_steps=4) for m in (form(copy.deepcopy(module)), module)
    ]
    np.testing.assert_allclose(played[0].action_prob, played[1].action_prob, atol=0.02)


def test_the_runner_takes_a_half_module_with_torchs_names_for_its_state():
    class Summing(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.eye(2))

        def forward(self, obs_0, h0):
            total = (obs_0 + h0) @ self.weight
            return {"continuous_actions": total, "hn": total}

    runner = ModelRunner.from_torch(Summing().half(), [("obs_0", (None, 2)), ("h0", (None, 2))])
    sums = [runner.decide(AgentBatch([7], [[[1, 2]]])).continuous.tolist() for _ in range(2)]
    assert sums == [[[1, 2]], [[2, 4]]]
