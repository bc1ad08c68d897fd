"""One PPO iteration in RLlib, sampling and learning, on the batched runner and the stock one."""

from contextlib import ExitStack

import pytest

from benchmarks.turns import Job
from tests.local_ray import local_ray

STEPS = 5120  # env steps in one call of `train`


def ppo(batched):
    from coin_envs.rllib import ppo_config

    # Said again here, so that a change of the defaults cannot change what is timed.
    return (
        ppo_config("default", num_envs=64, batched=batched)
        .rl_module(model_config={"fcnet_hiddens": [64, 64], "fcnet_activation": "relu"})
        .training(train_batch_size_per_learner=STEPS, minibatch_size=1024, num_epochs=4)
        .debugging(seed=0)
        .build_algo()
    )


@pytest.mark.tour
@pytest.mark.ray
def test_ppo(compare):
    pytest.importorskip("ray.rllib")
    torch = pytest.importorskip("torch")
    with local_ray(), ExitStack() as cleanup:
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        algos = [ppo(batched) for batched in (True, False)]
        for algo in algos:
            cleanup.callback(algo.stop)
        batched, stock = (Job(algo.train, STEPS) for algo in algos)
        results = compare("RLlib PPO, batched", batched, {"stock": stock}, least=4, rounds=3)
    for result in results:
        assert result["env_runners"]["num_env_steps_sampled"] == STEPS
        assert result["learners"]["player_red"]["num_module_steps_trained"] >= 4 * STEPS
