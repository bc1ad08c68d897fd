"""Policies that try to pass as tables. Each must be solved rightly, or else be sampled."""

import copy
import dataclasses

import numpy as np
import pytest
import torch

from coin_envs import make_rules, rollout
from coin_envs.analysis import best_response, evaluate, league
from coin_envs.policies import Policy, TablePolicy, as_policy, save_policy
from coin_envs.policies.protocol import are_probabilities
from tests.agents import Custom, cooperator
from tests.games import assert_same

COOPERATE, DEFECT = as_policy("cooperate"), as_policy("defect")


def greedy_where(view, greedy):
    return np.where(greedy[:, None], DEFECT.act(view, None)[0], COOPERATE.act(view, None)[0])


class LazyGrim(Policy):
    """`grim`, with a memory that is `None` at first and then a column of booleans."""

    memory_states = 2

    def act(self, view, memory):
        angry = view.took_other[1] & ~view.took_own[1]
        if memory is not None:
            angry |= memory[:, 0]
        return greedy_where(view, angry), angry[:, None]


class Stateless(Policy):
    """Defects where `greedy(view)` is true."""

    memory_states = 1

    def __init__(self, greedy):
        self.greedy = greedy

    def act(self, view, memory):
        return greedy_where(view, self.greedy(view)), None


def test_a_memory_that_starts_as_none_is_solved():
    outcome = evaluate(LazyGrim(), "defect", method="exact")
    assert outcome.reward_per_step == pytest.approx(evaluate("grim", "defect").reward_per_step)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_what_is_read_from_a_copy_of_the_view_counts(duplicate):
    late = Stateless(lambda view: duplicate(view).t > 4)
    for policy in (late, as_policy(late, rules="loqa")):
        table = TablePolicy.from_policy(policy, rules=make_rules(max_steps=8))
        assert_same(
            *(rollout(each, "random", episodes=50, rules=table.rules) for each in (table, policy))
        )
    robbed = Stateless(lambda view: duplicate(view).took_other[1])
    with pytest.raises(ValueError, match="acts on the last picks"):
        evaluate(robbed, "defect", method="exact")


def swallowing(view):
    try:
        return view.rewards[0] < 0
    except Exception:
        return np.zeros(len(view.obs), bool)


class Clock(Policy):
    """Counts the steps of an episode on itself, where the solver cannot see them."""

    memory_states = 1

    def initial_memory(self, n):
        self.steps = 0

    def act(self, view, memory):
        self.steps += 1
        return greedy_where(view, np.full(len(view.obs), self.steps > 15)), None


class Crowd(Policy):
    """Its memory of one game depends on the other games of the batch."""

    memory_states = 2

    def act(self, view, memory):
        angry = np.full(len(view.obs), view.took_other[1].any())
        return greedy_where(view, angry), angry


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        (Stateless(swallowing), r"reads view\.rewards"),
        (Stateless(lambda view: dataclasses.replace(view).t > 3), r"reads view\.last_action"),
        (Custom(lambda v, m: (v.t, (m, m))), "not an integer"),
        (Clock(), "at step 15 of an episode"),
        (Crowd(), "of an episode"),
    ],
)
def test_what_only_looks_like_a_table_is_refused_or_sampled(policy, reason):
    for call in (lambda: evaluate(policy, "defect", method="exact"), lambda: best_response(policy)):
        with pytest.raises(ValueError, match=reason):
            call()
    if not isinstance(policy, Custom):
        assert not evaluate(policy, "defect", episodes=5).exact


class Softmax(torch.nn.Module):
    """Rounds its probabilities to `inner`, and returns them as `outer`."""

    def __init__(self, inner, outer):
        super().__init__()
        self.inner, self.outer = inner, outer
        self.weights = torch.randn(36, 4, generator=torch.Generator().manual_seed(0))

    def forward(self, obs):
        return (obs.flatten(1) @ self.weights).softmax(1).to(self.inner).to(self.outer)


@pytest.mark.parametrize("inner", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("widened", [False, True])
def test_probabilities_in_low_precision(inner, widened, tmp_path):
    module = Softmax(inner, torch.float32 if widened else inner)
    with pytest.raises(ValueError, match="output='probs'"):
        evaluate(module, "defect")
    precise = as_policy(Softmax(torch.float32, torch.float32), output="probs")
    right = evaluate(precise, "defect", rules="default").reward_per_step
    save_policy(as_policy(module, output="probs"), tmp_path / "low.npz", rules="default")
    for policy in (tmp_path / "low.npz", lambda obs: module(torch.tensor(obs).float())):
        outcome = evaluate(policy, "defect", method="exact")
        assert outcome.reward_per_step == pytest.approx(right, abs=2e-4)


def test_only_low_precision_gets_the_wider_tolerance():
    rows = [[0.5, 0.501], [0.5, 0.5 + 2**-10], [0.5, 0.5 + 5 * 2**-10], [0.5, 0.5 + 2**-7]]
    assert are_probabilities(np.array(rows)).tolist() == [False, True, False, True]
    assert not are_probabilities(np.array([[0.5, 0.53125], [np.inf, -np.inf]])).any()


class Wrapper(Policy):
    """A class around a function of the observation."""

    memory_states = 1

    def __init__(self, function):
        self.function = function

    def act(self, view, memory):
        return self.function(view.obs), None


@pytest.fixture(scope="module")
def red_network():
    return cooperator(make_rules("marltoolbox"))


@pytest.mark.parametrize("method", ["exact", "sample"])
def test_a_class_that_cannot_tell_its_seat_is_refused(red_network, method):
    one, twin = Wrapper(red_network), Wrapper(red_network)
    declared = as_policy(one, rules="marltoolbox")
    options = {"rules": make_rules("marltoolbox", max_steps=4), "episodes": 4}
    for call in (
        lambda: evaluate(one, one, method=method, **options),
        lambda: evaluate(declared, declared, method=method, episodes=4),
        lambda: rollout(one, twin, **options),
        lambda: league([one], method=method, progress=False, **options),
    ):
        with pytest.raises(ValueError, match=r"'Wrapper' sits in both seats.*player="):
            call()


def test_its_table_needs_the_seat_named(red_network):
    table = TablePolicy.from_policy("grim", rules="marltoolbox")
    assert evaluate(table, table, rules="marltoolbox").exact
    table = TablePolicy.from_policy(Wrapper(red_network), rules="marltoolbox")
    with pytest.raises(ValueError, match="player="):
        evaluate(table, table, rules="marltoolbox")


def test_a_class_that_can_tell_its_seat_plays_itself(red_network):
    seated = as_policy(Wrapper(red_network), player="red")
    looks = Custom(lambda view, memory: (view.obs.argmax() + view.player + memory, memory))
    other = Wrapper(lambda obs: red_network(obs)[:, ::-1])
    for pair in (
        (seated, seated),
        (looks, looks),
        (LazyGrim(),) * 2,
        (Wrapper(red_network), other),
    ):
        assert len(rollout(*pair, rules="marltoolbox", episodes=2)) == 2
    own_view = Wrapper(red_network)
    assert len(rollout(own_view, own_view, episodes=2)) == 2
