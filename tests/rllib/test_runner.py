"""The batched runner and its connector, against the game and against RLlib's own pipeline."""

import numpy as np
import pytest
import ray
import torch
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.utils.postprocessing.value_predictions import compute_value_targets

from coin_envs import CoinGameBatch, make_rules
from coin_envs.engine.tracked_batch import agent_names
from coin_envs.rllib import ppo_config
from coin_envs.rllib.fragments import FragmentsToBatch
from coin_envs.rllib.runner import BatchedRunner
from tests.games import busy

RED, BLUE = AGENTS = ("player_red", "player_blue")
NOISY = make_rules("asymmetric", noise=0.2, edges="walls", next_owner="random")


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *args, **kwargs: pytest.fail("Ray was started"))


def batched(rules="default", num_envs=8):
    return ppo_config(rules, num_envs, batched=True).debugging(seed=0)


def metrics(runner):
    def peek(value):
        return {k: peek(v) for k, v in value.items()} if isinstance(value, dict) else value.peek()

    return peek(runner.get_metrics())


def test_samples_and_metrics_are_those_of_the_real_game():
    runner = BatchedRunner(config=batched(NOISY))
    # The second call starts within an episode, and goes on into the next.
    fragments = runner.sample(num_timesteps=8 * 15) + runner.sample(num_timesteps=8 * 25)
    assert [len(each) for each in fragments] == [8 * 15, 8 * 5, 8 * 20]
    games = CoinGameBatch(8, rules=NOISY, obs_flat=True, obs_dtype="float32")
    obs, steps = games.reset(seed=runner._game_seed()), []
    for fragment in fragments:
        got = {
            name: np.stack([fragment.columns[agent][name] for agent in AGENTS], axis=1)
            for name in ("obs", "actions", "rewards")
        }
        np.testing.assert_array_equal(got["obs"][0], obs)
        played = [games.step(actions) for actions in got["actions"]]
        np.testing.assert_array_equal(got["obs"][1:], [step.obs for step in played])
        np.testing.assert_array_equal(got["rewards"], [step.rewards for step in played])
        obs = games.reset() if played[-1].truncated.all() else played[-1].obs
        steps += played
    returns, own, other = (
        np.reshape([getattr(step, name) for step in steps], (2, 20, 2, 8)).sum(axis=1)
        for name in ("rewards", "took_own", "took_other")
    )
    result = metrics(runner)
    assert (result["num_episodes"], result["num_env_steps_sampled"]) == (16, 320)
    assert result["episode_return_max"] == returns.sum(axis=1).max()
    for i, agent in enumerate(AGENTS):
        taken = own[:, i] + other[:, i]
        share = own[:, i][taken > 0] / taken[taken > 0]
        assert result["agent_episode_returns_mean"][agent] == pytest.approx(returns[:, i].mean())
        assert result["pick_speed"][agent] == pytest.approx(taken.mean() / 20)
        assert result["pick_own_color"][agent] == pytest.approx(share.mean())


@pytest.mark.parametrize("name", ["mate4", "meltingpot"])
def test_a_larger_game_is_sampled_and_counted_by_seat(name):
    rules = busy(name)
    agents, players = agent_names(rules), rules.players
    runner = BatchedRunner(config=batched(rules).multi_agent(count_steps_by="agent_steps"))
    (fragment,) = runner.sample(num_timesteps=8 * 50 * players)
    assert (fragment.env_steps(), fragment.agent_steps()) == (8 * 50, 8 * 50 * players)
    games = CoinGameBatch(8, rules=rules, obs_flat=True, obs_dtype="float32")
    games.reset(seed=runner._game_seed())
    columns = [fragment.columns[agent] for agent in agents]
    played = [games.step(each) for each in np.stack([c["actions"] for c in columns], axis=1)]
    returns = metrics(runner)["agent_episode_returns_mean"]
    for seat, (agent, got) in enumerate(zip(agents, columns, strict=True)):
        np.testing.assert_array_equal(got["obs"][1:], [step.obs[seat] for step in played])
        np.testing.assert_array_equal(got["rewards"], [step.rewards[seat] for step in played])
        assert returns[agent] == pytest.approx(got["rewards"].sum() / 8)


def test_the_train_batch_has_rllibs_value_targets():
    config = batched().training(gamma=0.7, lambda_=0.6)
    runner = BatchedRunner(config=config)
    fragments = runner.sample(num_timesteps=8 * 27)
    modules = config.get_multi_rl_module_spec(spaces=runner.get_spaces()).build()
    modules.set_state(runner.module.get_state())
    batch = FragmentsToBatch()(rl_module=modules, batch={}, episodes=fragments)
    for agent in AGENTS:
        module, rows, targets = modules[agent].requires_grad_(False), batch[agent], []
        for columns in (fragment.columns[agent] for fragment in fragments):
            values = module.compute_values({"obs": torch.tensor(columns["obs"])}).numpy()
            rewards, never = np.pad(columns["rewards"], ((0, 1), (0, 0))), np.zeros(len(values))
            cut = np.eye(len(values))[-2]
            games = [
                compute_value_targets(values[:, i], rewards[:, i], never, cut, 0.7, 0.6)[:-1]
                for i in range(8)
            ]
            targets += np.transpose(games).ravel().tolist()
        np.testing.assert_allclose(rows["value_targets"], targets, atol=1e-5)
        gains = (rows["value_targets"] - module.compute_values(rows)).numpy()
        standardized = (gains - gains.mean()) / gains.std()
        np.testing.assert_allclose(rows["advantages"], standardized, atol=1e-4)
        logits = module.forward_train(rows)["action_dist_inputs"]
        logp = logits.log_softmax(-1)[range(len(logits)), rows["actions"].long()]
        np.testing.assert_allclose(rows["action_logp"], logp, atol=1e-5)


@pytest.mark.parametrize("policies", [AGENTS, ("both",)])
def test_one_forward_pass_for_each_policy(policies):
    config = batched().multi_agent(
        policies=set(policies), policy_mapping_fn=lambda agent, _: policies[-(agent == BLUE)]
    )
    runner, calls = BatchedRunner(config=config), []
    for name in policies:
        runner.module[name].pi.register_forward_hook(lambda _, __, out: calls.append(len(out)))
    runner.sample(num_timesteps=8 * 3)
    assert calls == [16 // len(policies)] * 3 * len(policies)


def test_a_mapping_may_differ_from_episode_to_episode():
    order = {}

    def mapping(agent, episode):
        return RED if agent == RED or order.setdefault(episode.id_, len(order)) % 4 else BLUE

    runner = BatchedRunner(config=batched().multi_agent(policy_mapping_fn=mapping))
    runner.sample(num_episodes=16)
    assert metrics(runner)["num_module_steps_sampled"] == {RED: 28 * 20, BLUE: 4 * 20}


def test_a_mapping_to_no_module_is_named():
    config = batched().multi_agent(policy_mapping_fn=lambda agent, _: agent)
    runner = BatchedRunner(config=config)
    runner.config.policy_mapping_fn = lambda *_: "player_rde"
    with pytest.raises(ValueError, match="did you mean 'player_red'"):
        runner.sample()


def test_counts_are_honored():
    runner = BatchedRunner(config=batched().multi_agent(count_steps_by="agent_steps"))
    assert sum(each.agent_steps() for each in runner.sample(num_timesteps=64)) == 64
    assert sum(each.env_steps() for each in runner.sample(num_episodes=11)) == 11 * 20
    assert metrics(runner)["num_episodes"] == 11
    runner.sample(num_timesteps=16 * 19)
    assert [len(each) for each in runner.sample(num_timesteps=32, force_reset=True)] == [16]


def test_without_exploring_the_likeliest_action_is_played():
    runner = BatchedRunner(config=batched())
    for explore in (False, True):
        columns = runner.sample(num_episodes=8, explore=explore)[0].columns[RED]
        assert (columns["actions"] == columns["action_dist_inputs"].argmax(-1)).all() != explore


@pytest.mark.parametrize("seeded_by", ["rllib", "env_config"])
@pytest.mark.parametrize("is_batched", [False, True])
def test_a_seed_repeats_a_run_and_no_two_of_its_games_are_alike(is_batched, seeded_by):
    def first_boards(seed, worker):
        config = ppo_config(num_envs=3, batched=is_batched)
        config.environment(env_config={"grid_size": 16}, disable_env_checking=False)
        if seeded_by == "rllib":
            config.debugging(seed=seed)
        else:
            config.environment(env_config={"seed": seed})
        cls = BatchedRunner if is_batched else MultiAgentEnvRunner
        sampled = cls(config=config, worker_index=worker).sample(num_timesteps=3)
        if is_batched:
            return [board.tobytes() for board in sampled[0].columns[RED]["obs"][0]]
        return [each.get_observations(0)[RED].tobytes() for each in sampled]

    boards = first_boards(0, 1)
    assert boards == first_boards(0, 1)
    assert len({*boards, *first_boards(0, 2), *first_boards(1, 1)}) == 9


def test_the_runner_refuses_by_itself():
    specs = {RED: RLModuleSpec(), BLUE: RLModuleSpec(model_config={"use_lstm": True})}
    config = batched().rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))
    with pytest.raises(ValueError, match="the recurrent module 'player_blue'"):
        BatchedRunner(config=config)
    with pytest.raises(ValueError, match="on_episode_end"):
        BatchedRunner(config=batched().callbacks(on_episode_end=print))
