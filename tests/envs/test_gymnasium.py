import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from coin_envs import PRESETS, make_rules, rollout
from coin_envs.policies import Policy
from tests.games import assert_same


class Echo(Policy):
    """Leans toward the sum of the other's actions so far: memory that is no table."""

    def initial_memory(self, n):
        return np.zeros((n, 1))

    def act(self, view, memory):
        assert (view.t < view.rules.max_steps).all()
        memory = memory + view.last_action[1, :, None]
        return 0.1 + 0.6 * np.eye(4)[memory[:, 0].astype(int) % 4], memory


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("env_id", ["CoinGame-v0", "AsymCoinGame-v0"])
def test_check_env_passes_without_warnings(env_id, name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(env_id, rules=name).unwrapped)


@pytest.mark.parametrize("player", [0, 1])
@pytest.mark.parametrize("opponent", ["tit_for_tat", Echo()])
def test_an_episode_is_the_one_that_rollout_plays(player, opponent):
    pair = ["defect", "defect"]
    pair[1 - player] = opponent
    played = rollout(*pair, episodes=1, rules="asymmetric", seed=4)
    env = gymnasium.make("AsymCoinGame-v0", opponent=opponent, player=("red", "blue")[player])
    assert_same(env.reset(seed=4), (played.obs[0, 0, player], {}))
    own, other = played.took_own[0, :, player], played.took_other[0, :, player]
    for t, action in enumerate(played.actions[0, :, player]):
        obs, reward, terminated, truncated, info = env.step(action)
        assert_same(obs, played.obs[0, t + 1, player])
        assert (reward, terminated, truncated) == (played.rewards[0, t, player], False, t == 19)
        assert (info.pop("took_own"), info.pop("took_other")) == (own[t], other[t])
        assert bool(info) == truncated
    taken = own.sum() + other.sum()
    counts = {"own_picks": own.sum(), "other_picks": other.sum()}
    assert info == {**counts, "pick_speed": taken / 20, "pick_own_color": own.sum() / taken}
    with pytest.raises(RuntimeError, match="ended"):
        env.step(0)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"opponent": "tit_for_tat", "player": "blue", "rules": "pax"},
        {"opponent": Echo()},
        {"opponent": "grim", "rules": "mate", "noise": 0.3},
        {"opponent": Echo(), "max_episode_steps": 3},
        {"max_episode_steps": 4},
    ],
)
def test_the_native_batch_equals_sync(mode, options):
    options = {"id": "CoinGame-v0", "num_envs": 5, "max_steps": 4, **options}
    native = gymnasium.make_vec(**options, autoreset_mode=mode)
    sync = gymnasium.make_vec(
        **options, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    assert native.metadata["autoreset_mode"] is mode
    assert (native.observation_space, native.action_space) == (
        sync.observation_space,
        sync.action_space,
    )

    def reset(seed, mask):
        assert_same(*(env.reset(seed=seed, options={"reset_mask": mask}) for env in (native, sync)))

    assert_same(native.reset(seed=3), sync.reset(seed=3))
    for t, actions in enumerate(np.random.default_rng(0).integers(4, size=(45, 5))):
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        if mode is AutoresetMode.DISABLED and result[3].any():
            reset(None, result[3])
        if t > 10 and t % 7 == 0:
            reset([None, 9, [None, 1, 2, None, 4]][t % 3], (np.arange(5) + t) % 3 > 0)


def test_async_equals_native():
    options = {"id": "AsymCoinGame-v0", "num_envs": 2, "max_steps": 3, "opponent": "grim"}
    native = gymnasium.make_vec(**options)
    forked = gymnasium.make_vec(**options, vectorization_mode="async")
    assert_same(native.reset(seed=1), forked.reset(seed=1))
    for actions in np.random.default_rng(0).integers(4, size=(9, 2)):
        assert_same(native.step(actions), forked.step(actions))
    forked.close()


def test_the_usual_wrappers():
    env = gymnasium.make("CoinGame-v0", max_episode_steps=7)
    env = wrappers.RecordEpisodeStatistics(wrappers.FlattenObservation(env))
    assert env.reset(seed=0)[0].shape == (36,)
    results = [env.step(t % 4) for t in range(7)]
    assert [result[3] for result in results] == [False] * 6 + [True]
    assert results[-1][4]["episode"]["r"] == sum(result[1] for result in results)

    envs = wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec("CoinGame-v0", 3))
    envs.reset(seed=0)
    infos = [envs.step([0, 1, 2])[4] for _ in range(41)]
    assert [info["episode"]["l"].tolist() for info in infos if "episode" in info] == [[20] * 3] * 2


def test_record_video(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gymnasium.make("CoinGame-v0", render_mode="rgb_array", max_steps=3)
    env = wrappers.RecordVideo(env, str(tmp_path / "videos"))
    env.reset(seed=0)
    for _ in range(3):
        env.step(0)
    env.close()
    (video,) = tmp_path.glob("videos/*.mp4")
    with moviepy.VideoFileClip(video) as clip:
        assert clip.n_frames == 4


def test_render_modes(capsys):
    env = gymnasium.make("CoinGame-v0", render_mode="ansi")
    envs = gymnasium.make_vec("CoinGame-v0", 2, render_mode="ansi")
    env.reset(seed=1)
    envs.reset(seed=0)
    assert envs.render()[1] == env.render() != envs.render()[0]
    gymnasium.make("CoinGame-v0", render_mode="human").reset(seed=1)  # there is no screen here
    assert capsys.readouterr().out.strip() == env.render().strip()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("make", [gymnasium.make, lambda *a, **k: gymnasium.make_vec(*a, 3, **k)])
def test_a_copy_plays_the_same_future(make, clone):
    env = make("CoinGame-v0", opponent="tit_for_tat").unwrapped
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(20)]
    for action in actions[:8]:
        env.step(action)
    twin = clone(env)
    assert_same([twin.step(a) for a in actions[8:]], [env.step(a) for a in actions[8:]])


@pytest.mark.parametrize("bad", [4, -1, 256, 2**32, 2**70, 1.0, True, None, "left", [1, 2]])
def test_a_bad_action_moves_nothing(bad):
    single = gymnasium.make("CoinGame-v0", opponent=Echo()).unwrapped
    vector = gymnasium.make_vec("CoinGame-v0", 2, opponent=Echo())
    for env, wrap in ((single, lambda a: a), (vector, lambda a: [a, a])):
        env.reset(seed=0)
        env.step(wrap(1))
        twin = copy.deepcopy(env)
        with pytest.raises((ValueError, TypeError), match="action"):
            env.step(wrap(bad))
        assert_same([env.step(wrap(2)) for _ in range(9)], [twin.step(wrap(2)) for _ in range(9)])


def test_bad_set_ups():
    for make in (gymnasium.make, gymnasium.make_vec):
        for options, message in [
            ({"id": "AsymCoinGame-v0", "asymmetric": False}, "asymmetric=False"),
            ({"id": "CoinGame-v0", "opponent": "defekt"}, "did you mean 'defect'"),
            ({"id": "CoinGame-v0", "player": "green"}, "player"),
            ({"id": "CoinGame-v0", "max_step": 3}, "did you mean 'max_steps'"),
            ({"id": "CoinGame-v0", "rules": "pax", "opponent": "pola_defect"}, "one coin"),
        ]:
            with pytest.raises(ValueError, match=message):
                make(**options)
    assert gymnasium.make("AsymCoinGame-v0", rules="pola").unwrapped.rules == make_rules(
        "pola", asymmetric=True
    )
    envs = gymnasium.make_vec("CoinGame-v0", 2, max_steps=1, autoreset_mode="Disabled")
    with pytest.raises(RuntimeError, match="reset"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ValueError, match="seed"):
        envs.reset(seed=2**64 - 1)
    envs.reset()
    envs.step([0, 0])
    with pytest.raises(RuntimeError, match="reset_mask"):
        envs.step([0, 0])
