"""The four classes, without a running Ray."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import ray
from ray.rllib.env.env_context import EnvContext
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

from coin_envs import PRESETS, CoinGameBatch, make_rules
from coin_envs.core.rules import seat_names
from coin_envs.rllib import (
    AsymCoinGame,
    AsymVectorizedCoinGame,
    CoinGame,
    VectorizedCoinGame,
    ppo_config,
    register_envs,
)
from tests.games import busy
from tests.local_ray import private_home

RED, BLUE = AGENTS = ("player_red", "player_blue")
CLASSES = (CoinGame, AsymCoinGame, VectorizedCoinGame, AsymVectorizedCoinGame)
ONE_AND_MANY = [(CoinGame, {}), (VectorizedCoinGame, {"batch_size": 5})]
# Periodic actions could miss a coin for good, and then two seeds would give the same future.
ACTIONS = np.random.default_rng(0).integers(4, size=(200, 2))


def play(env, steps=None):
    """Everything that comes of fixed actions, as text that can be compared and hashed."""
    first, seen = env.step_count_in_current_episode, []
    for t in range(first, env.max_steps if steps is None else first + steps):
        shape = env.action_spaces[RED].shape
        obs, *rest = env.step(
            {RED: np.full(shape, ACTIONS[t, 0]), BLUE: np.full(shape, ACTIONS[t, 1])}
        )
        seen.append((obs[RED].tobytes(), rest))
    return repr(seen)


def episode(env, seed=None):
    env.reset(seed=seed)
    return play(env)


@pytest.mark.parametrize("preset", [*map(busy, PRESETS), make_rules(busy("mate"), noise=0.3)])
@pytest.mark.parametrize("size", [None, 7])
def test_plays_as_the_core_does(preset, size):
    config = {"rules": preset, "seed": 5}
    env = VectorizedCoinGame({**config, "batch_size": size}) if size else CoinGame(config)
    games, rng = CoinGameBatch(size or 1, rules=preset), np.random.default_rng(0)
    which = slice(None) if size else 0
    agents = [f"player_{seat}" for seat in seat_names(preset)]
    for seed in (5, None):
        obs, infos = env.reset()
        assert infos == {agent: {} for agent in agents}
        np.testing.assert_array_equal([*obs.values()], games.reset(seed=seed)[:, which])
        own = other = 0
        for t in range(1, env.max_steps + 1):
            actions = rng.integers(env.rules.num_actions, size=(len(agents), size or 1))
            step = games.step(actions)
            obs, rewards, ended, cut, infos = env.step(
                dict(zip(agents, actions[:, which], strict=True))
            )
            own = own + step.took_own.sum(axis=1)
            other = other + step.took.sum(axis=(1, 2)) - step.took_own.sum(axis=1)
            assert env.step_count_in_current_episode == t
            assert ended == dict.fromkeys((*agents, "__all__"), False)
            assert cut == dict.fromkeys(ended, t == env.max_steps)
            for i, agent in enumerate(agents):
                assert obs[agent] in env.observation_spaces[agent]
                assert np.array_equal(obs[agent], step.obs[i, which])
                assert np.array_equal(rewards[agent], step.rewards[i, which])
                assert np.array_equal(infos[agent].pop("took_own"), step.took_own[i, which])
                assert np.array_equal(infos[agent].pop("took_other"), step.took_other[i, which])
                assert bool(infos[agent]) == cut["__all__"]
        for i, agent in enumerate(agents):
            taken = own[i] + other[i]
            assert infos[agent] == {
                "own_picks": own[i],
                "other_picks": other[i],
                "pick_speed": taken / (env.max_steps * (size or 1)),
                **({"pick_own_color": own[i] / taken} if taken else {}),
            }


def test_each_seat_needs_an_id():
    env = CoinGame({"rules": "loqa3", "players_ids": [2, 1, 0]})
    check_multiagent_environments(env)
    assert env.possible_agents == [2, 1, 0]
    for ids in (["a", "b"], ["a", "b", "a"]):
        with pytest.raises(ValueError, match="3 different ids"):
            CoinGame({"rules": "loqa3", "players_ids": ids})


def test_a_look_ahead_in_a_room_draws_its_own_coins():
    def futures():
        env = CoinGame({"rules": busy("meltingpot"), "seed": 0})
        env.reset()
        state, real = env._save_env(), play(env)
        return [real, *(env._load_env(state) or play(env) for _ in range(2))]

    assert futures() == futures() and len(set(futures())) == 3


@pytest.mark.parametrize("cls", CLASSES)
def test_an_old_config_passes_rllibs_check_and_is_left_alone(cls):
    old = {"players_ids": ["a", "b"], "max_steps": 4, "grid_size": 5, "get_additional_info": True}
    for config in (copy.deepcopy(old), EnvContext(copy.deepcopy(old), worker_index=1)):
        attributes = dict(getattr(config, "__dict__", {}))
        env = cls(config)
        check_multiagent_environments(env)
        assert (config, getattr(config, "__dict__", {})) == (old, attributes)
        assert env.possible_agents == env.players_ids == ["a", "b"]
        asymmetric = cls.__name__.startswith("Asym")
        assert env.rules == make_rules(max_steps=4, grid_size=5, asymmetric=asymmetric)


@pytest.mark.parametrize(
    ("config", "axis"),
    [({}, ()), ({"force_vectorize": True}, (1,)), ({"batch_size": 3}, (3,))],
)
def test_the_spaces_tell_of_the_batch_axis(config, axis):
    env = AsymVectorizedCoinGame({"grid_size": 6, **config})
    env.reset(seed=0)
    obs, rewards, *_ = env.step(env.action_space.sample())
    assert obs in env.observation_space
    assert obs[RED].shape == env.get_observation_space(RED).shape == (*axis, 6, 6, 4)
    assert np.shape(rewards[BLUE]) == env.get_action_space(BLUE).shape == axis


@pytest.mark.parametrize(("cls", "config"), ONE_AND_MANY)
def test_results_are_not_overwritten_by_later_steps(cls, config):
    env = cls(config)
    env.reset(seed=0)
    result = env.step(env.action_space.sample())
    kept = copy.deepcopy(result)
    play(env, 3)
    np.testing.assert_equal(result, kept)


@pytest.mark.parametrize(
    ("config", "view"),
    [
        ({}, "own"),
        ({"same_obs_for_each_player": True}, "shared"),
        ({"rules": "lola"}, "shared"),
        ({"rules": "lola", "same_obs_for_each_player": False}, "own"),
        ({"rules": "pax", "same_obs_for_each_player": False}, "egocentric"),
    ],
)
def test_same_obs_for_each_player(config, view):
    env = CoinGame(config)
    obs, _ = env.reset(seed=1)
    assert env.rules.obs_view == view
    assert np.array_equal(obs[RED], obs[BLUE]) == (view == "shared")


@pytest.mark.parametrize("key", ["output_additional_info", "get_additional_info"])
def test_the_last_steps_statistics_can_be_left_out(key):
    assert "pick_speed" not in episode(CoinGame({key: False}))
    assert "pick_speed" in episode(CoinGame({key: True}))


@pytest.mark.parametrize(
    ("cls", "config", "message"),
    [
        (CoinGame, {"max_step": 3}, "did you mean 'max_steps'"),
        (CoinGame, {"player_ids": ["a", "b"]}, "did you mean 'players_ids'"),
        (VectorizedCoinGame, {"force_vectorized": True}, "did you mean 'force_vectorize'"),
        (CoinGame, {"batch_size": 2}, "VectorizedCoinGame"),
        (VectorizedCoinGame, {"batch_size": 0}, "batch_size must be at least 1"),
        (VectorizedCoinGame, {"batch_size": 10**12}, "32 GiB"),
        (AsymCoinGame, {"asymmetric": False}, "asymmetric=False"),
        (AsymVectorizedCoinGame, {"asymmetric": False}, "asymmetric=False"),
        (CoinGame, {"players_ids": "ab"}, "must be a list"),
        (CoinGame, {"players_ids": ["a", "a"]}, "2 different"),
        (CoinGame, {"players_ids": ["a", "__all__"]}, "__all__"),
        (CoinGame, {"seed": -1}, "seed must be"),
        (CoinGame, {"get_additional_info": "false"}, "True or False"),
        (CoinGame, {"get_additional_info": False, "output_additional_info": True}, "contradicts"),
        (CoinGame, {"same_obs_for_each_player": True, "obs_view": "own"}, "contradicts"),
        (CoinGame, "loqa", "must be a dict"),
    ],
)
def test_a_bad_config_is_refused(cls, config, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cls(config)


@pytest.mark.parametrize(("cls", "config"), ONE_AND_MANY)
def test_a_bad_step_moves_nothing(cls, config):
    env = cls(config)
    good = env.action_space.sample()
    with pytest.raises(RuntimeError, match="reset"):
        env.step(good)
    env.reset(seed=0)
    for bad, message in [
        ({**good, BLUE: good[BLUE] + 4}, "expected 0 to 3"),
        ({**good, BLUE: good[BLUE] * 1.0}, "integers"),
        ({**good, BLUE: [0, 1]}, "shape"),
        ({RED: good[RED]}, "no action for player_blue"),
        ({**good, "player_bleu": 0}, "did you mean 'player_blue'"),
        ([0, 0], "dict by agent"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            env.step(bad)
    assert play(env) == episode(cls(config), 0)
    with pytest.raises(RuntimeError, match="ended"):
        env.step(good)


@pytest.mark.parametrize("config", [{}, {"seed": 3}])
@pytest.mark.parametrize("checked", [False, True])
def test_workers_and_sub_environments_play_different_games(config, checked):
    def run(rllib_seed):
        games = []
        for worker in (1, 2):
            context = EnvContext({"grid_size": 16, **config}, worker_index=worker)
            for index in range(3):
                env = CoinGame(context)
                if checked:
                    check_multiagent_environments(env)
                games.append(episode(env, rllib_seed and rllib_seed + worker + index))
        return games

    assert len({*run(None), *run(10), *run(11)}) == 18
    assert run(10) == run(10)
    assert (run(None) == run(None)) == (checked or bool(config))


def test_the_configs_seed_outlasts_rllibs_check():
    envs = [CoinGame(EnvContext({"seed": seed}, worker_index=0)) for seed in (1, 2)]
    for env in envs:
        check_multiagent_environments(env)
    assert episode(envs[0]) != episode(envs[1])


@pytest.mark.parametrize(("cls", "config"), ONE_AND_MANY)
def test_a_saved_state_restores_the_board_the_clock_and_the_counts(cls, config):
    env = cls({"max_steps": 60, **config})
    env.reset(seed=0)
    play(env, 30)
    state, twin = env._save_env(), copy.deepcopy(env)
    future = play(env), episode(env)
    assert (play(twin), episode(twin)) == future
    twin._load_env(state)
    board = twin.render()
    for target in (env, cls({"max_steps": 60, **config})):
        target._load_env(pickle.loads(pickle.dumps(state)))
        assert target.step_count_in_current_episode == 30
        assert np.array_equal(target.render(), board)
        assert np.array_equal(target._tracked.pick_counts, twin._tracked.pick_counts)


@pytest.mark.parametrize(("cls", "config"), ONE_AND_MANY)
def test_no_look_ahead_sees_another_future_and_a_seed_repeats_them_all(cls, config):
    def futures():
        real, spare = (cls({"max_steps": 200, "seed": 0, **config}) for _ in range(2))
        real.reset()
        state, seen = real._save_env(), []
        for _ in range(3):
            spare._load_env(state)
            seen += [play(spare), play(real)]
            real._load_env(state)
        return [*seen, play(real)]

    assert len(set(futures())) == 7
    assert futures() == futures()


def test_the_old_attributes_take_effect_or_raise():
    env = AsymCoinGame({"players_ids": ["a", "b"], "obs_flat": True})
    assert (env.player_red_id, env.player_blue_id, env.grid_size) == ("a", "b", 3)
    assert env.asymmetric and not CoinGame().asymmetric
    env.rules, env.max_steps = "default", 2
    env.both_players_can_pick_the_same_coin = False
    assert env.rules == make_rules("asymmetric", max_steps=2, tie="random", obs_flat=True)
    env.reset()
    assert [env.step({"a": 0, "b": 0})[3]["__all__"] for _ in range(2)] == [False, True]
    for name in ("red_pos", "players_ids", "batch_size", "output_additional_info", "opponent"):
        with pytest.raises(AttributeError, match=name):
            setattr(env, name, 1)
    with pytest.raises(ValueError, match="asymmetric=False"):
        env.asymmetric = False


def test_a_subclass_may_have_its_own_spaces():
    class Marked(AsymCoinGame):
        def __init__(self):
            super().__init__({"max_steps": 3})
            self.observation_spaces = {}

    assert Marked().rules == make_rules("asymmetric", max_steps=3)


@pytest.mark.parametrize(("cls", "config"), ONE_AND_MANY)
def test_seed_gives_new_chance_and_keeps_the_board(cls, config):
    env = cls({"max_steps": 200, **config})
    env.reset(seed=0)
    play(env, 20)
    state, picture, futures = env._save_env(), env.render(), [play(env)]
    for seed in (None, None, 0, 1, 1):
        env._load_env(state)
        (used,) = env.seed(seed)
        assert seed in (None, used)
        assert env.step_count_in_current_episode == 20
        assert np.array_equal(env.render(), picture)
        futures.append(play(env))
    assert len(set(futures)) == 5
    assert futures[-1] == futures[-2]


def test_seed_then_reset_is_a_seeded_reset():
    env, expected = CoinGame({"seed": 9}), episode(CoinGame(), 4)
    for _ in range(2):
        env.seed(4)
        assert episode(env) == expected


def test_a_state_of_another_game_is_refused():
    env = CoinGame()
    with pytest.raises(RuntimeError, match="reset"):
        env._save_env()
    env.reset()
    for other in (CoinGame({"grid_size": 4}), VectorizedCoinGame({"batch_size": 2})):
        with pytest.raises(ValueError, match="1 game"):
            other._load_env(env._save_env())
    with pytest.raises(TypeError, match="_save_env"):
        env._load_env({})


def test_nothing_here_starts_ray():
    with private_home():
        register_envs()
        for batched in (False, True):
            ppo_config(batched=batched).validate()
    assert not ray.is_initialized()


@pytest.mark.parametrize("missing", ["ray", "torch"])
def test_a_missing_extra_is_named(missing):
    code = f"import sys; sys.modules[{missing!r}] = None; import coin_envs.rllib"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert missing in errors.splitlines()[-1]
    assert errors.endswith("coin-envs[rllib]\n")


def test_new_fields_and_rules_as_a_dict():
    rules = make_rules(edges="walls", noise=0.2, pickup="both")
    plain, walled = CoinGame(), CoinGame({"edges": "walls", "noise": 0.2, "pickup": "both"})
    assert walled.rules == CoinGame({"rules": rules.to_dict()}).rules == rules
    assert CoinGame(ppo_config(rules.to_dict()).env_config).rules.noise == 0.2
    for env in (plain, walled):
        env.reset(seed=0)
    assert not np.array_equal(plain.render(), walled.render())
