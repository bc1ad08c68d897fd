"""What RLlib's runners play, without a running Ray."""

import pytest
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

from coin_envs.rllib import CoinGame, VectorizedCoinGame, ppo_config


def config_for(batched=False, **env_config):
    config = ppo_config(num_envs=2, batched=batched).evaluation(evaluation_interval=1)
    env_config = {"grid_size": 12, "max_steps": 2, **env_config}
    return config.environment(env_config=env_config, disable_env_checking=False)


def runner_for(config):
    return (config.env_runner_cls or MultiAgentEnvRunner)(config=config)


def first_boards(runner):
    boards = []
    for part in runner.sample(num_episodes=2):
        if hasattr(part, "columns"):
            boards += list(part.columns["player_red"]["obs"][0])
        else:
            boards.append(part.get_observations(0)["player_red"])
    return [board.tobytes() for board in boards]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("seeded_by", ["rllib", "env_config", None])
def test_a_run_replays_no_game_in_training_or_evaluation_or_after_a_restore(batched, seeded_by):
    def run():
        config = config_for(batched, seed=3 if seeded_by == "env_config" else None)
        config.debugging(seed=3 if seeded_by == "rllib" else None)
        training, restored = runner_for(config), runner_for(config)
        boards = first_boards(training) + first_boards(training)
        restored.set_state({"num_env_steps_sampled_lifetime": 8})
        evaluation = runner_for(config.get_evaluation_config_object())
        return boards + first_boards(restored) + first_boards(evaluation)

    first, second = run(), run()
    assert len(set(first)) == 8
    assert first == second if seeded_by else not set(first) & set(second)


def test_a_creator_may_copy_its_config():
    config = config_for(seed=3).environment(lambda context: CoinGame(dict(context)))
    assert len(set(first_boards(runner_for(config)))) == 2


@pytest.mark.parametrize("batched", [False, True])
def test_a_curriculum_reaches_the_runners_games(batched):
    runner = runner_for(config_for(batched))
    runner.sample(num_episodes=2)
    for env in runner.env.envs:
        env.unwrapped.max_steps = 5
    assert sum(map(len, runner.sample(num_episodes=2))) == 10


def test_what_the_stock_runner_cannot_play_is_named():
    with pytest.raises(ValueError, match="batched=True"):
        runner_for(config_for(batch_size=4).environment(VectorizedCoinGame))
    with pytest.raises(ValueError, match="coin_envs/CoinGame-v1"):
        runner_for(config_for(obs_dtype="uint8"))
