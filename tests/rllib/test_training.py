"""PPO on a real, local Ray."""

from functools import cache

import numpy as np
import pytest
import tree
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.examples.rl_modules.classes.random_rlm import RandomRLModule

from coin_envs import PRESETS, make_rules
from coin_envs.analysis import evaluate, league
from coin_envs.engine.tracked_batch import agent_names
from coin_envs.rllib import ppo_config, register_envs, to_policy
from tests.games import busy

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("ray_cluster")]

RED, BLUE = AGENTS = ("player_red", "player_blue")
BOTH_WAYS = pytest.mark.parametrize("batched", [False, True], ids=["stock", "batched"])


def episodes_for(preset):
    """Enough episodes for every player to take a coin, which is rare under two presets."""
    return 40 if preset in ("mixed_motive", "mate4") else 4


def small(batched, preset="default"):
    steps = episodes_for(preset) * busy(preset).max_steps
    config = ppo_config(busy(preset), num_envs=4, batched=batched).debugging(seed=0)
    return config.training(train_batch_size_per_learner=steps, minibatch_size=steps, num_epochs=1)


def train_once(config):
    algo = config.build_algo()
    try:
        return algo.train()
    finally:
        algo.stop()


@cache
def first_result(batched, preset):
    return train_once(small(batched, preset))


def weights(algo, agent=RED):
    return np.concatenate([each.ravel() for each in algo.get_module(agent).get_state().values()])


def check_picks(result):
    for agent in AGENTS:
        assert np.isfinite(result["agent_episode_returns_mean"][agent])
        assert 0 < result["pick_speed"][agent] < 1
        assert 0 <= result["pick_own_color"][agent] <= 1


@BOTH_WAYS
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_trains(preset, batched):
    whole, length = PRESETS[preset].max_steps, busy(preset).max_steps
    config, games = ppo_config(preset, batched=batched), {"meltingpot": 32, "socialjax": 16}
    assert config.num_envs_per_env_runner == games.get(preset, 64)
    assert config.total_train_batch_size >= games.get(preset, 64) * min(whole, 256)
    result = first_result(batched, preset)
    check_picks(result["env_runners"])
    assert result["env_runners"]["num_env_steps_sampled_lifetime"] == episodes_for(preset) * length
    assert result["env_runners"]["episode_len_mean"] == length
    for agent in agent_names(PRESETS[preset]):
        assert np.isfinite(result["learners"][agent]["total_loss"])


def test_the_batched_path_reports_what_the_stock_one_does():
    def names(batched):
        result = first_result(batched, "default")
        parts = {part: result[part] for part in ("env_runners", "learners")}
        paths = ("/".join(path) for path, _ in tree.flatten_with_path(parts))
        inner = ("connector", "timer", "env_to_module")
        return {path for path in paths if not any(word in path for word in inner)}

    assert names(True) == names(False)


@pytest.mark.parametrize(("batched", "runners"), [(False, 0), (True, 1)])
def test_train_evaluate_save_and_restore(batched, runners, tmp_path):
    config = small(batched).env_runners(num_env_runners=runners)
    algo = config.evaluation(evaluation_interval=2, evaluation_duration=8).build_algo()
    untrained = weights(algo)
    algo.train()
    result = algo.train()
    trained, path = weights(algo), algo.save_to_path(tmp_path)
    live, saved = to_policy(algo.get_module(BLUE), rules="default"), to_policy(path)
    whole = to_policy(algo)
    algo.stop()
    scores = [evaluate("defect", each).reward_per_step for each in (live, saved, whole)]
    np.testing.assert_array_equal(scores, scores[:1] * 3)
    assert not np.array_equal(trained, untrained)
    assert result["fault_tolerance"]["num_healthy_workers"] == runners
    assert result["env_runners"]["weights_seq_no"] == 1
    check_picks(result["env_runners"])
    check_picks(result["evaluation"]["env_runners"])
    assert result["evaluation"]["env_runners"]["num_episodes"] == 8

    restored = Algorithm.from_checkpoint(path)
    np.testing.assert_array_equal(weights(restored), trained)
    result = restored.train()
    restored.stop()
    assert result["training_iteration"] == 3
    assert result["env_runners"]["num_env_steps_sampled_lifetime"] == 3 * 80
    assert result["env_runners"]["weights_seq_no"] == 2


def test_tune_runs_the_batched_path_under_the_name_ppo(tmp_path):
    config = small(True).training(lr=tune.grid_search([0.002]))
    run = tune.RunConfig(storage_path=tmp_path, stop={"training_iteration": 2}, verbose=0)
    (trial,) = tune.Tuner("PPO", param_space=config, run_config=run).fit()
    assert trial.error is None
    check_picks(trial.metrics["env_runners"])
    assert "fragments_to_batch" in str(trial.metrics["learners"]["__all_modules__"])
    assert trial.metrics["learners"][RED]["default_optimizer_learning_rate"] == 0.002


@BOTH_WAYS
def test_registered_ids_and_old_settings(batched):
    register_envs()
    old = {"players_ids": ["a", "b"], "max_steps": 10, "grid_size": 2, "get_additional_info": True}
    config = small(batched).environment("coin_envs/AsymVectorizedCoinGame-v0", env_config=old)
    result = train_once(config.multi_agent(policies={"a", "b"}))["env_runners"]
    assert result["episode_len_mean"] == 10
    assert result["pick_speed"].keys() == {"a", "b"}
    assert result["episode_return_mean"] > 0  # only a rich red makes random play pay


@pytest.mark.parametrize("prefix", ["", "Asym"])
def test_a_stock_config_trains_on_the_v1_ids(prefix, tmp_path):
    register_envs()
    config = PPOConfig().environment(f"coin_envs/{prefix}CoinGame-v1")
    config.multi_agent(policies=set(AGENTS), policy_mapping_fn=lambda agent, *_, **__: agent)
    config.env_runners(num_env_runners=0)  # this line and the next only make it quick
    config.training(train_batch_size_per_learner=40, minibatch_size=40, num_epochs=1)
    algo = config.build_algo()
    result = algo.train()
    policies = to_policy(algo), to_policy(algo.save_to_path(tmp_path))
    algo.stop()
    assert np.isfinite(result["learners"][RED]["total_loss"])
    assert {each.rules for each in policies} == {make_rules(asymmetric=bool(prefix))}


def test_a_fixed_opponent_and_a_stock_evaluation_beside_the_batch():
    specs = {RED: RLModuleSpec(), BLUE: RLModuleSpec(module_class=RandomRLModule)}
    config = small(True).rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))
    config.evaluation(evaluation_interval=1, evaluation_config={"env_runner_cls": None})
    config.evaluation(evaluation_duration=4)
    seen = []
    config.multi_agent(policies_to_train=[RED]).callbacks(
        on_train_result=lambda **_: seen.append(1)
    )
    result = train_once(config)
    assert seen == [1]
    assert "total_loss" in result["learners"][RED]
    assert "total_loss" not in result["learners"].get(BLUE, {})
    assert result["evaluation"]["env_runners"]["num_episodes"] == 4


def test_batched_players_learn_to_take_either_color_and_enter_a_league():
    algo = ppo_config(batched=True).debugging(seed=0).build_algo()
    for _ in range(16):
        reported = algo.train()["env_runners"]
    red, blue = (to_policy(algo.get_module(a), rules="default", player=a) for a in AGENTS)
    algo.stop()
    outcome = evaluate(red, blue, method="exact")
    assert (outcome.pick_speed > 0.5).all()
    np.testing.assert_allclose(outcome.pick_own_color, 0.5, atol=0.1)
    speeds = [reported["pick_speed"][agent] for agent in AGENTS]
    np.testing.assert_allclose(speeds, outcome.pick_speed, atol=0.07)
    table = league({"ppo": red, "cooperate": "cooperate"})
    assert table["ppo", "cooperate"].reward_per_step[0] > 0.5
