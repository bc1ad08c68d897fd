"""Making a recurrent model's inputs for many agents, beside a loop over the agents."""

import numpy as np
import pytest

from benchmarks.turns import Job
from coin_envs.inference import AgentBatch, TensorGenerator

MEMORY, SENSORS, BRANCHES = 128, (6, 2), (2, 3)
INPUTS = [
    ("vector_observation", (None, sum(SENSORS))),
    ("action_masks", (None, sum(BRANCHES))),
    ("prev_action", (None, len(BRANCHES)), "int64"),
    ("recurrent_in", (None, 1, MEMORY)),
]


class Scene:
    """`count` known agents with scattered ids. They come back shuffled; 1% are new, 1% done."""

    def __init__(self, count):
        rng = np.random.default_rng(0)
        known, new = np.split(rng.choice(2**40, count + count // 100, replace=False), [count])
        memory = rng.random((count, 1, MEMORY), np.float32)
        actions = rng.integers(BRANCHES, size=(count, len(BRANCHES)))
        self.sensors = [rng.random((count, size), np.float32) for size in SENSORS]
        self.ids = rng.permutation(np.concatenate([known[len(new) :], new]))
        self.done = rng.random(count) < 0.01
        self.mask = rng.random((count, sum(BRANCHES))) < 0.8
        self.mask[:, [0, -1]] = True
        self.generator = TensorGenerator(INPUTS, branches=BRANCHES)
        self.generator.update(
            AgentBatch(known, self.sensors), {"recurrent_out": memory}, discrete=actions
        )
        self.states = dict(zip(known.tolist(), zip(memory, actions, strict=True), strict=True))

    def batched(self):
        return self.generator.inputs(AgentBatch(self.ids, self.sensors, self.done, self.mask))

    def looped(self):
        """The same tensors, row by row from a dict. It checks nothing, which favors it."""
        count = len(self.ids)
        vector = np.zeros((count, sum(SENSORS)), np.float32)
        masks = np.zeros((count, sum(BRANCHES)), np.float32)
        actions = np.zeros((count, len(BRANCHES)), np.int64)
        memory = np.zeros((count, 1, MEMORY), np.float32)
        first, second = self.sensors
        split = SENSORS[0]
        for row, (agent, done) in enumerate(
            zip(self.ids.tolist(), self.done.tolist(), strict=True)
        ):
            masks[row] = self.mask[row]
            if done:
                continue
            vector[row, :split] = first[row]
            vector[row, split:] = second[row]
            if agent in self.states:
                memory[row], actions[row] = self.states[agent]
        tensors = (vector, masks, actions, memory)
        return {spec[0]: tensor for spec, tensor in zip(INPUTS, tensors, strict=True)}


@pytest.mark.tour
def test_beside_a_loop(compare):
    scene = Scene(4096)
    job, loop = Job(scene.batched, 4096), {"Python loop": Job(scene.looped, 4096)}
    np.testing.assert_equal(*compare("model inputs, 4,096 agents", job, loop, least=10))


def test_ten_times_the_agents(compare):
    scene, fewer = Scene(40_960), {"4,096 agents": Job(Scene(4096).batched, 4096)}
    what, job = "model inputs, 40,960 agents", Job(scene.batched, 40_960)
    np.testing.assert_equal(compare(what, job, fewer, least=1 / 2)[0], scene.looped())
