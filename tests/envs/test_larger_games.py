"""Every form plays every preset with the batch's bits, and seats more players and the room."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import coin_envs
from coin_envs import PRESETS, CoinGameBatch, RoomRules, make_rules, rollout
from coin_envs.core.rules import seat_names
from coin_envs.policies import as_policy
from tests.envs.test_attributes import EVERY_FORM, SINGLE, VECTOR, episode, finish
from tests.envs.test_gymnasium import Echo
from tests.games import assert_same, busy

GYMNASIUM = pytest.mark.parametrize("make", [SINGLE, VECTOR])


@pytest.mark.parametrize("name", PRESETS)
def test_every_form_plays_the_episode_that_rollout_plays(name):
    rules = busy(name)
    seats, me = seat_names(rules), min(2, rules.players - 1)
    lineup = ["random", "tit_for_tat", "defect", "tit_for_tat"][: rules.players]
    played = rollout(*lineup, episodes=1, rules=rules, seed=4)
    options = {"rules": rules, "player": seats[me], "opponent": [*lineup[:me], *lineup[me + 1 :]]}
    single, vector = SINGLE(**options, full_info=True), VECTOR(**options)
    parallel, aec = coin_envs.parallel_env(rules=rules), coin_envs.env(rules=rules)
    agents = [f"player_{seat}" for seat in seats]
    assert parallel.possible_agents == aec.possible_agents == agents
    aec.reset(seed=4)
    first = [single.reset(seed=4)[0], vector.reset(seed=4)[0][0]]
    assert_same([*first, parallel.reset(seed=4)[0][agents[me]]], [played.obs[0, 0, me]] * 3)
    for t, actions in enumerate(played.actions[0]):
        obs, rewards, _, _, infos = parallel.step(dict(zip(agents, actions, strict=True)))
        for action in actions:
            aec.step(action)
        for seat, agent in enumerate(agents):
            assert_same([obs[agent], aec.observe(agent)], [played.obs[0, t + 1, seat]] * 2)
            assert rewards[agent] == aec.rewards[agent] == played.rewards[0, t, seat]
            assert obs[agent] in parallel.observation_space(agent)
        one, many = single.step(actions[me]), vector.step([actions[me]] * 3)
        assert_same([one[0], many[0][0]], [obs[agents[me]]] * 2)
        assert one[1] == many[1][0] == rewards[agents[me]]
        for key in ("took_own", "took_other"):
            expected = getattr(played, key)[0, t, me]
            assert one[4][key] == many[4][key][0] == infos[agents[me]][key] == expected
    assert one[3] and many[3].all() and not parallel.agents
    assert one[4]["own_picks"] == many[4]["own_picks"][0] == played.took_own[0, :, me].sum()


@pytest.mark.parametrize("make", [gymnasium.make, partial(gymnasium.make_vec, num_envs=2)])
def test_coin_room_is_the_coin_game_with_melting_pots_rules(make):
    room, game = make("CoinRoom-v0"), make("CoinGame-v0", rules="meltingpot")
    assert room.rules == RoomRules() and room.spec.max_episode_steps == 2000
    assert_same(room.reset(seed=0), game.reset(seed=0))
    assert make("CoinRoom-v0", rules="socialjax", growth=0.01).rules.growth == (0.01, 0.01)


@GYMNASIUM
def test_the_last_opponent_fills_the_seats_and_too_many_are_refused(make):
    make = partial(make, rules="mate4", max_steps=30, player="blue")
    short = episode(make(opponent=["defect", "cooperate"]), 0)
    assert_same(short, episode(make(opponent=("defect", "cooperate", "cooperate")), 0))
    assert repr(short) != repr(episode(make(opponent="defect"), 0))
    for options, message in [
        ({"opponent": ["defect"] * 4}, "3 seat.* gives 4 policies"),
        ({"opponent": []}, "gives 0 policies"),
        ({"player": "purple"}, "player"),
        ({"opponent": as_policy(Echo(), rules="mate")}, "'Echo' was made for .*=3, not 5"),
        ({"opponent": as_policy(Echo(), rules="meltingpot")}, "for meltingpot, another game"),
        ({"opponent": lambda obs: 0, "obs_view": "shared", "obs_others": "apart"}, "is looking"),
    ]:
        with pytest.raises(ValueError, match=message):
            make(**options)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("name", ["loqa3", "socialjax"])
def test_a_vector_changes_opponents_as_sync_does(name, mode):
    make = partial(VECTOR, rules=busy(name), max_steps=6, opponent="grim", player="blue")
    native = make(autoreset_mode=mode)
    sync = make(vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    assert_same(native.reset(seed=0), sync.reset(seed=0))
    for t, actions in enumerate(np.random.default_rng(0).integers(4, size=(24, 3))):
        if t == 2:  # the games are out of step from here on
            for env in (native, sync):
                env.reset(options={"reset_mask": np.arange(3) == 1})
        if t == 4:
            native.opponent = ["defect", "random"][: native.players - 1]
            sync.set_attr("opponent", [native.opponent] * 3)
        assert_same(native.step(actions), sync.step(actions))


@GYMNASIUM
def test_a_room_may_grow_and_its_random_stream_goes_on(make):
    make = partial(make, rules=busy("meltingpot"), opponent="defect", render_mode="ansi")
    env, old, fresh = make(), make(), make(grid_size=(9, 12))
    for each in (env, old, fresh):
        each.reset(seed=0)
    env.grid_size = (9, 12)
    assert env.render() == old.render()
    assert_same(finish(env), finish(old))
    assert_same(episode(env), episode(fresh))
    assert env.render() == fresh.render()
    assert_same(episode(make.func(env.spec), 1), episode(env, 1))


@EVERY_FORM
def test_other_players_or_another_game_are_refused(make):
    crowded = {"coins": 1, "spawn": "anywhere", "start": "independent", "obs_flat": True}
    for rules, name, value, message in [
        ("loqa3", "players", 4, "observation_space"),
        ("mate4", "players", 3, "observation_space"),  # the largest count of others changes
        ("default", "growth", 0.01, "observation_space"),
        ("meltingpot", "obs_view", "socialjax", "observation_space"),
        ("meltingpot", "tie", "red", "no 'tie'"),
        (
            make_rules(grid_size=4, **crowded),
            "rules",
            make_rules(grid_size=2, players=8, **crowded),  # which also has 64 numbers
            "number of players from 2 to 8",
        ),
    ]:
        env = make(rules=rules)
        with pytest.raises(ValueError, match=message):
            setattr(env, name, value)
        assert env.rules == make_rules(rules)


@pytest.mark.parametrize("fields", [{}, {"obs_layout": "chw"}, {"obs_flat": True}])
def test_a_rooms_state_shows_the_whole_room(fields):
    rules = make_rules(busy("socialjax"), **fields)
    env, games = coin_envs.parallel_env(rules=rules), CoinGameBatch(1, rules=rules)
    env.reset(seed=0), games.reset(seed=0)
    for actions in np.random.default_rng(0).integers(7, size=(10, 2)):
        env.step(dict(zip(env.agents, actions, strict=True))), games.step(actions[:, None])
    room, state = games.get_state(), env.state()
    assert state in env.state_space
    planes = state if "obs_layout" in fields else np.moveaxis(state.reshape(16, 11, 8), -1, 0)
    assert room.coins.any() and np.array_equal(planes[2:4], room.coins[:, 0])
    for player, cell in enumerate(room.positions[:, 0].tolist()):
        assert np.argwhere(planes[player]).tolist() == [cell]
        assert planes[4:, *cell].tolist() == np.eye(4)[room.headings[player, 0]].tolist()
    with pytest.raises(ValueError, match="state_space"):
        env.grid_size = 9


def test_the_state_keeps_pooled_players_apart_and_every_player_must_act():
    env = coin_envs.parallel_env(rules="mate4", obs_flat=False)
    env.reset(seed=0)
    shared = CoinGameBatch(1, rules=env.rules, obs_view="shared", obs_others="apart")
    assert_same(env.state(), shared.reset(seed=0)[0, 0])
    with pytest.raises(ValueError, match="no action for player_green"):
        env.step({"player_red": 0, "player_blue": 0})
