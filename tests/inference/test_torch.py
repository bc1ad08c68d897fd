import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coin_envs.inference import AgentBatch, ModelRunner
from coin_envs.inference.torch_module import call_module

torch = pytest.importorskip("torch")


class Lstm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(3, 4, num_layers=2, dropout=0.5)

    def forward(self, obs_0, h_in, c_in):
        out, (h, c) = self.lstm(obs_0[None], (h_in, c_in))
        return {"continuous_actions": out[0], "h_out": h, "c_out": c}


LSTM_INPUTS = [("obs_0", (None, 3)), ("h_in", (2, None, 4)), ("c_in", (2, None, 4))]


class Counter(torch.nn.Module):
    """Works in place and returns its arguments, so the runner's buffers come back to it."""

    memory_size = 1

    def forward(self, vector_observation, recurrent_in, prev_action, scale=1):
        recurrent_in += scale * vector_observation
        prev_action += 1
        return {
            "continuous_actions": recurrent_in,
            "recurrent_out": recurrent_in,
            "discrete_actions": prev_action,
        }


class Returning(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, obs_0):
        return self.function(obs_0)


def test_an_lstm_in_changing_company_equals_each_agents_whole_sequence():
    torch.manual_seed(0)
    module, rng = Lstm(), np.random.default_rng(0)
    runner = ModelRunner.from_torch(module, LSTM_INPUTS)
    seen = {agent: [] for agent in range(5)}
    for _ in range(12):
        ids = rng.permutation(5)[: rng.integers(1, 6)]
        obs = rng.random((len(ids), 3), np.float32)
        actions = runner.decide(AgentBatch(ids, [obs])).continuous
        for agent, *step in zip(ids, obs, actions, strict=True):
            seen[agent].append(step)
    for steps in seen.values():
        obs, actions = map(np.array, zip(*steps, strict=True))
        assert_allclose(actions, module.eval().lstm(torch.tensor(obs))[0].detach(), atol=1e-6)


def test_inputs_come_from_forward_and_no_buffer_leaks():
    runner, obs = ModelRunner.from_torch(Counter()), np.float32([[1], [2], [3]])
    first = runner.decide(AgentBatch([1, 2, 3], [obs]))
    second = runner.decide(AgentBatch([3, 9], [obs[:2]]))
    assert_array_equal(np.hstack([first.discrete, first.continuous]), [[1, 1], [1, 2], [1, 3]])
    assert_array_equal(np.hstack([second.discrete, second.continuous]), [[2, 4], [1, 2]])
    assert_array_equal(obs, [[1], [2], [3]])


def test_an_empty_batch_has_the_modules_widths():
    runner = ModelRunner.from_torch(Lstm(), LSTM_INPUTS)
    decision = runner.decide(AgentBatch([], [np.empty((0, 3))]))
    assert (decision.discrete.shape, decision.continuous.shape) == ((0, 0), (0, 4))
    assert runner.num_agents == 0


def test_bad_log_probabilities_matter_only_for_live_agents():
    runner = ModelRunner.from_torch(Returning(lambda x: {"discrete_actions": (x / x.sum()).log()}))
    assert runner.decide(AgentBatch([5], [[[0, 3]]])).discrete == 1
    assert runner.decide(AgentBatch([5], [[[0, 0]]], [True], [[0, 1]])).discrete == 1
    with pytest.raises(ValueError, match="agent 5: 'discrete_actions' holds NaN"):
        runner.decide(AgentBatch([5], [[[0, 0]]]))
    with pytest.raises(ValueError, match=r"agent 5: every allowed action .* probability 0"):
        runner.decide(AgentBatch([5], [[[0, 3]]], action_mask=[[1, 0]]))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x, TypeError, "must return a dict"),
        (lambda x: {"logits": x}, ValueError, "its outputs are logits"),
        (lambda x: {"discrete_actions": x[:1]}, ValueError, r"\(1, 3\) for 2 agents"),
        (torch.nn.Linear(4, 1), ValueError, r"failed on obs_0 \(2, 3\)"),
    ],
)
def test_a_module_that_does_not_fit(function, error, message):
    with pytest.raises(error, match=message):
        ModelRunner.from_torch(Returning(function)).decide(AgentBatch([0, 1], [np.ones((2, 3))]))


def test_what_cannot_be_wrapped():
    with pytest.raises(ValueError, match="size of the input 'h_in' is unknown; give inputs="):
        ModelRunner.from_torch(Lstm())
    with pytest.raises(TypeError, match=r"torch\.nn\.Module, got str"):
        ModelRunner.from_torch("model.pt")


@pytest.mark.parametrize("outer", [True, False])
def test_every_submodule_keeps_its_mode_even_after_an_error(outer):
    inside = []
    module = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Dropout()).train(outer)
    module[0].train(not outer)
    module.register_forward_pre_hook(
        lambda *_: inside.extend([torch.is_grad_enabled(), *(m.training for m in module.modules())])
    )
    ones = np.broadcast_to(np.float32(1), (3, 2))
    assert_allclose(call_module(module, ones), ones, atol=1e-4)
    with pytest.raises(RuntimeError):
        call_module(module, np.ones((3, 5), np.float32))
    assert inside == [False] * 8
    assert [each.training for each in module.modules()] == [outer, not outer, outer]
    assert not module[0].running_mean.any()


def test_threads_and_the_callers_torch_state_change_neither_the_answer_nor_the_module():
    module = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8))
    module[0].register_forward_hook(lambda *_: time.sleep(0.001))  # lets another thread in
    obs = np.random.default_rng(0).random((5, 3), np.float32)
    expected = call_module(module, obs)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(call_module, [module] * 20, [obs] * 20))
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        answers.append(call_module(module, obs))
    assert_array_equal(answers, [expected] * 21)
    assert module[1].training and not module[1].running_mean.any()


class Tally(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = weight
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, obs):
        self.calls += 1
        return obs + self.weight * self.calls


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("wrap", [lambda module: module, torch.jit.script])
def test_a_buffer_is_never_written_and_state_in_one_is_refused(wrap):
    counting, remembering, obs = wrap(Tally(0)), wrap(Tally(1)), np.ones(2, np.float32)
    assert_array_equal(call_module(counting, obs), obs)
    with pytest.raises(ValueError, match="keeps state in its buffer 'calls'"):
        call_module(remembering, obs)
    assert counting.calls == remembering.calls == 0
