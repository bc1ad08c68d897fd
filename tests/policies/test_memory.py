"""Functions with a memory, and every kind of memory through partial resets."""

from collections import namedtuple

import gymnasium
import jax
import numpy as np
import pytest

from coin_envs import rollout
from coin_envs.analysis import evaluate
from coin_envs.policies import Policy, as_policy
from tests.games import assert_same

Carry = namedtuple("Carry", ["steps", "rest"])


def nested(xp):
    return {"carry": Carry(0, [xp.zeros(3, np.int32), None]), "bias": xp.ones((2, 2), np.float32)}


def counter(obs, memory):
    """Plays the number of steps so far, modulo 4. Its integer memory turns into floats."""
    steps, (total, _) = memory["carry"]
    assert memory["bias"].shape == (len(obs), 2, 2) and type(total) is type(memory["bias"])
    action = (total[:, 2] * 2).astype(np.int32) % 4
    return action, {**memory, "carry": Carry(steps + 1, [total + 0.5, None])}


class Counter(Policy):
    """The same, with a memory that starts as `first(n)`."""

    def __init__(self, first):
        self.initial_memory = first

    def act(self, view, memory):
        steps = np.zeros(len(view.obs), int) if memory is None else np.array(memory)
        return np.eye(4)[steps % 4], (steps + 1).tolist()


COUNTERS = {
    "numpy": lambda: as_policy(counter, memory=nested(np)),
    "jax": lambda: as_policy(counter, memory=nested(jax.numpy)),
    "none": lambda: Counter(lambda n: None),
    "list": lambda: Counter(lambda n: [0] * n),
}


@pytest.mark.parametrize("kind", COUNTERS)
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_each_game_keeps_its_own_memory_through_partial_resets(kind, mode):
    class ByClock(Policy):
        def act(self, view, memory):
            return np.eye(4)[view.t % 4], None

    seen = []
    for opponent in (COUNTERS[kind](), ByClock()):
        envs = gymnasium.make_vec(
            "CoinGame-v0", 3, opponent=opponent, max_steps=6, autoreset_mode=mode
        )
        envs.reset(seed=0)
        seen.append([])
        for t in range(16):
            if t in (2, 3):
                envs.reset(options={"reset_mask": np.arange(3) == t - 2})
            seen[-1].append(envs.step(np.zeros(3, int))[0])
    assert_same(*seen)


def test_a_jitted_function_plays_as_its_numpy_twin():
    weights = np.random.default_rng(0).normal(size=(36, 4)).astype(np.float32)

    def agent(obs, memory):
        trace = 0.5 * memory[0] + obs.reshape(len(obs), -1) @ weights
        return trace, (trace,)

    first = (np.ones(4, np.float32),)
    ours, twin = (as_policy(f, memory=first, output="logits") for f in (jax.jit(agent), agent))
    first[0][:] = 50  # the policies hold copies
    got, expected = (rollout(each, each, episodes=8) for each in (ours, twin))
    assert_same(got.actions, expected.actions)
    logits = 0.5 + got.obs[:, 0, 0].reshape(8, -1) @ weights
    probs = np.asarray(jax.nn.softmax(logits))[np.arange(8), got.actions[:, 0, 0]]
    np.testing.assert_allclose(got.action_prob[:, 0, 0], probs, atol=1e-5)
    assert not evaluate(ours, "defect", episodes=8).exact


def test_it_is_under_the_seat_guard():
    red, blue = (as_policy(counter, memory=nested(np)) for _ in range(2))
    with pytest.raises(ValueError, match="player="):
        rollout(red, blue, rules="pola")
    seated = as_policy(red, player="red")
    assert rollout(seated, seated, rules="pola", episodes=1).actions[0, :3, 1].tolist() == [0, 1, 2]


def uniform(obs):
    return np.full((len(obs), 4), 0.25)


@pytest.mark.parametrize(
    ("policy", "memory", "message"),
    [
        (lambda obs, m: uniform(obs), np.zeros(3), r"must return \(output, memory\)"),
        (lambda obs, m: (m, uniform(obs)), np.zeros(3), r"array \(5, 3\).*got \(5, 4\)"),
        (lambda obs, m: (uniform(obs), m[0]), (0, 0), "a tuple of 2"),
        (lambda obs, m: (uniform(obs), {}), {"h": 0}, r"keys \['h'\]"),
        (lambda obs: (uniform(obs), 0), None, "memory="),
        (uniform, "zeros", "got str"),
        ("grim", 0, "is for a function"),
    ],
)
def test_mistakes_are_named(policy, memory, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rollout(as_policy(policy, memory=memory), "random", episodes=5)
