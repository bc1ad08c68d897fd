"""Every call that plays, scores, records or saves settles the rules and the seats alike."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from coin_envs import make_rules, rollout
from coin_envs.analysis import best_response, evaluate, league, optimum, reciprocity
from coin_envs.datasets import record
from coin_envs.learn import exploit
from coin_envs.policies import TablePolicy, as_policy, save_policy
from tests.agents import Recurrent, cooperator

OWN = make_rules("asymmetric", max_steps=6)
CALLS = {
    "evaluate": lambda policy, **given: evaluate(policy, "defect", **given),
    "rollout": lambda policy, **given: rollout(policy, "defect", episodes=2, **given),
    "record": lambda policy, **given: record(
        "data", policy, "defect", episodes=2, overwrite=True, **given
    ),
    "league": lambda policy, **given: league({"ours": policy}, **given),
    "best_response": best_response,
    "exploit": exploit,
    "reciprocity": reciprocity,
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_rules_are_the_callers_or_else_the_policys(call):
    run = optimum(OWN)
    assert call(run).rules == OWN
    assert call(run, noise=0.5).rules == make_rules(OWN, noise=0.5)
    assert call(run, rules="loqa", max_steps=4).rules == make_rules("loqa", max_steps=4)
    assert call(run, rules={"max_steps": 3}).rules == make_rules(max_steps=3)
    assert call("grim").rules == make_rules()
    if call is not CALLS["record"]:
        assert "asymmetric with max_steps=6" in str(call(run))


def test_different_rules_are_refused_by_name():
    a, b = as_policy("grim", rules="loqa"), as_policy("defect", rules="asymmetric")
    for call in (evaluate, rollout, lambda *pair: league(pair)):
        with pytest.raises(ValueError, match="'grim' for loqa; 'defect' for asymmetric"):
            call(a, b)
    with pytest.raises(ValueError, match="different rules"):
        save_policy(SimpleNamespace(red=a, blue=b), "pair.npz")


def test_a_run_plays_each_seat_with_its_own_half():
    run = optimum("mixed_motive", max_steps=6)
    save_policy(run, "run.npz")
    for policy in (run, "run.npz"):
        assert evaluate(policy, policy).reward_per_step == pytest.approx(run.reward_per_step)
    assert league([run]).standings[run.name].self_play == pytest.approx(run.reward_per_step[0])
    for group in ((run.red, run.blue), [run.blue, "grim", run.red]):
        with pytest.raises(ValueError, match="two seeds or one pair"):
            league({"ours": group})


def test_a_saved_half_remembers_its_seat():
    run = optimum(OWN)
    save_policy(run.blue, "blue.npz")
    assert (
        best_response("blue.npz").reward_per_step
        == best_response(run, player="red").reward_per_step
    )


def test_nothing_is_saved_under_rules_that_nobody_gave(tmp_path):
    function = cooperator("default")
    for save in (
        lambda: save_policy(function, "agent.npz"),
        lambda: save_policy("grim", "agent.npz"),
        lambda: save_policy(Recurrent(), "agent.onnx"),
        lambda: TablePolicy.from_policy(function),
    ):
        with pytest.raises(ValueError, match="give rules="):
            save()
    assert not list(tmp_path.iterdir())


class KeepsState(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.state = Recurrent(), None

    def forward(self, obs):
        if self.state is None or len(self.state) != len(obs):
            self.state = obs.new_zeros(len(obs), 8)
        logits, self.state = self.inner(obs, self.state)
        return logits


def test_hidden_state_is_refused():
    module = KeepsState()

    def probabilities(obs):
        return module(torch.tensor(obs).float()).softmax(1)

    for policy in (module, probabilities, lambda obs: (probabilities(obs)[:, 0] * 50).long() % 4):
        with pytest.raises(ValueError, match="keeps state of its own"):
            rollout(policy, "defect", episodes=2)


def test_chance_is_not_taken_for_state():
    class Noisy(torch.nn.Module):
        def forward(self, obs):
            self.last = torch.randn(len(obs), 4)
            return self.last

    draw = np.random.default_rng(0)
    functions = (
        lambda obs: draw.dirichlet(np.ones(4), len(obs)),
        lambda obs: np.full(len(obs), draw.integers(2)),
        lambda obs: (draw.random(len(obs)) < 0.01) * 1,
    )
    for policy in (Noisy(), *functions * 5):
        assert len(rollout(policy, "defect", episodes=2)) == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_uses_one_thread_and_leaves_the_module_alone():
    network, threads = Recurrent(), torch.get_num_threads()
    options = {"entries": {"net": network}, "episodes": 20, "max_steps": 4}
    torch.set_num_threads(2)
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            assert pool.submit(torch.get_num_threads).result() == 1
            assert str(league(**options, executor=pool)) == str(league(**options))
    finally:
        torch.set_num_threads(threads)
    assert not any(weight.is_shared() for weight in network.parameters())
