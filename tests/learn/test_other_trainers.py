"""Stable-Baselines3 and TorchRL on the environments."""

import gymnasium
import numpy as np
import pytest

import coin_envs
from coin_envs.analysis import evaluate, league

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def one_thread_and_a_private_generator():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.random.fork_rng():
        yield
    torch.set_num_threads(threads)


@pytest.mark.slow
def test_stable_baselines3_trains_and_its_result_plays_in_the_league():
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env("CoinGame-v0", n_envs=32, seed=0, env_kwargs={"opponent": "cooperate"})
    model = sb3.PPO(
        "MlpPolicy",
        envs,
        n_steps=40,
        batch_size=640,
        n_epochs=6,
        learning_rate=1e-2,
        gamma=0.8,
        gae_lambda=0.5,
        policy_kwargs={"activation_fn": torch.nn.ReLU},
        seed=0,
        device="cpu",
    ).learn(12_000)

    def probabilities(obs):
        with torch.no_grad():
            return model.policy.get_distribution(torch.tensor(obs)).distribution.probs.numpy()

    def greedy(obs):
        return model.predict(obs, deterministic=True)[0]

    entries = {"sb3": probabilities, "greedy": greedy, "cooperate": "cooperate"}
    table = league(entries, episodes=50)
    untrained = evaluate("random", "cooperate").reward_per_step[0]
    assert (table["sb3", "cooperate"].exact, table["greedy", "cooperate"].exact) == (True, False)
    for name in ("sb3", "greedy"):
        assert table[name, "cooperate"].reward_per_step[0] > 2 * untrained


def test_torchrl_wraps_the_parallel_environment():
    envs = pytest.importorskip("torchrl.envs")
    group = {"players": ["player_red", "player_blue"]}
    wrapped = envs.PettingZooWrapper(coin_envs.parallel_env(), group_map=group, seed=0)
    envs.check_env_specs(wrapped)
    played = wrapped.rollout(50, tensordict=wrapped.reset(seed=7), auto_reset=False)
    assert played["next", "truncated"].flatten().tolist() == [False] * 19 + [True]
    assert not played["next", "terminated"].any()

    games = coin_envs.CoinGameBatch(1)
    games.reset(seed=7)
    steps = [games.step(actions[:, None]) for actions in played["players", "action"].numpy()]
    after = played["next", "players"]
    np.testing.assert_array_equal(after["observation"], [step.obs[:, 0] for step in steps])
    np.testing.assert_array_equal(after["reward"], [step.rewards for step in steps])


def test_torchrl_opens_the_game_by_its_id_and_as_a_vector():
    envs = pytest.importorskip("torchrl.envs")
    assert envs.GymEnv("CoinGame-v0", frame_skip=2, max_steps=8).rollout(50).shape == (4,)
    for mode in ("same_step", "disabled"):
        games = gymnasium.make_vec("CoinGame-v0", 3, autoreset_mode=mode, max_steps=4)
        played = envs.GymWrapper(games).rollout(9, break_when_any_done=False)
        assert played["next", "truncated"][..., 0].tolist() == [[t % 4 == 3 for t in range(9)]] * 3
    with pytest.raises(RuntimeError, match="SAME_STEP"):
        envs.GymWrapper(gymnasium.make_vec("CoinGame-v0", 3))


def test_torchrl_keeps_full_infos():
    envs = pytest.importorskip("torchrl.envs")
    single = envs.GymEnv("CoinGame-v0", full_info=True).auto_register_info_dict()
    single.set_seed(0)
    group = {"players": ["player_red", "player_blue"]}
    both = envs.PettingZooWrapper(coin_envs.parallel_env(full_info=True), group_map=group, seed=0)
    for infos in (single.rollout(20)["next"], both.rollout(20)["next", "players", "info"]):
        np.testing.assert_array_equal(infos["own_picks"], infos["took_own"].cumsum(0))


def test_stable_baselines3s_monitor_logs_a_share_that_may_be_undefined():
    pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_util import make_vec_env

    options, keys = {"full_info": True, "max_steps": 1}, {"info_keywords": ("pick_own_color",)}
    envs = make_vec_env("CoinGame-v0", 40, seed=0, env_kwargs=options, monitor_kwargs=keys)
    envs.reset()
    shares = [info["episode"]["pick_own_color"] for info in envs.step(np.zeros(40, int))[3]]
    assert 0 < np.isnan(shares).sum() < 40


def test_the_manuals_wrapper_lets_stable_baselines3_bootstrap_through_supersuit():
    sb3, supersuit = pytest.importorskip("stable_baselines3"), pytest.importorskip("supersuit")
    from pettingzoo.utils import BaseParallelWrapper

    class MarkTimeLimit(BaseParallelWrapper):
        def step(self, actions):
            *step, truncations, infos = self.env.step(actions)
            for agent, info in infos.items():
                info["TimeLimit.truncated"] = truncations[agent]
            return *step, truncations, infos

    pairs = supersuit.pettingzoo_env_to_vec_env_v1(MarkTimeLimit(coin_envs.parallel_env()))
    envs = supersuit.concat_vec_envs_v1(pairs, 2, base_class="stable_baselines3")
    envs.reset()
    for _ in range(20):
        *_, dones, infos = envs.step(np.zeros(4, int))
        assert [info["TimeLimit.truncated"] for info in infos] == dones.tolist()
    assert dones.all() and all("terminal_observation" in info for info in infos)

    sb3.common.utils.set_random_seed(0)
    envs.venv.reset(seed=0)
    assert sb3.PPO("MlpPolicy", envs, n_steps=32, n_epochs=1).learn(128).num_timesteps == 128
