"""`full_info=True`, `rules=` as a dict, and unknown keywords, in every environment."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

import coin_envs
from tests.games import assert_same

AGENTS = ("player_red", "player_blue")
MAKERS = [
    partial(gymnasium.make, "CoinGame-v0"),
    partial(gymnasium.make_vec, "CoinGame-v0", 2),
    coin_envs.parallel_env,
    coin_envs.env,
]


def expected_info(played, player, t):
    """The full info after t steps of the first episode."""
    own, other = played.took_own[0, :t, player], played.took_other[0, :t, player]
    taken = own.sum() + other.sum()
    return {
        "took_own": own[-1:].any(),
        "took_other": other[-1:].any(),
        "own_picks": own.sum(),
        "other_picks": other.sum(),
        "pick_speed": taken / t if t else np.float64("nan"),
        "pick_own_color": own.sum() / taken if taken else np.float64("nan"),
    }


@pytest.mark.filterwarnings("error")
def test_full_infos_hold_the_counts_and_rates_so_far():
    played = coin_envs.rollout("defect", "defect", episodes=1, seed=3)
    single = gymnasium.make("CoinGame-v0", opponent="defect", player="blue", full_info=True)
    parallel, aec = coin_envs.parallel_env(full_info=True), coin_envs.env(full_info=True)

    def check(t, blue, both):
        expected = {agent: expected_info(played, i, t) for i, agent in enumerate(AGENTS)}
        assert_same([blue, both, aec.infos], [expected["player_blue"], expected, expected])
        assert all(isinstance(value, np.generic) for value in blue.values())

    for _ in range(2):
        aec.reset(seed=3)
        check(0, single.reset(seed=3)[1], parallel.reset(seed=3)[1])
        for t, actions in enumerate(played.actions[0], 1):
            for action in actions:
                aec.step(action)
            both = parallel.step(dict(zip(AGENTS, actions, strict=True)))[4]
            check(t, single.step(actions[1])[4], both)


def flags_as_bool(info):
    """Gymnasium's own vector environments keep NumPy's booleans in arrays of objects."""
    for key in {"took_own", "took_other"} & info.keys():
        info[key] = info[key].astype(bool)
    if "final_info" in info:
        flags_as_bool(info["final_info"])
    return info


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 3])
def test_full_infos_of_the_native_batch_equal_sync(mode, limit):
    options = {"max_steps": 4, "max_episode_steps": limit, "full_info": True, "player": "blue"}
    make = partial(gymnasium.make_vec, "CoinGame-v0", 5, **options)
    native = make(autoreset_mode=mode)
    sync = make(vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})

    def reset(mask, seed=None):
        ours, theirs = (e.reset(seed=seed, options={"reset_mask": mask}) for e in (native, sync))
        assert_same(ours[1], flags_as_bool(theirs[1]))

    reset(np.ones(5, bool), seed=3)
    for t, actions in enumerate(np.random.default_rng(0).integers(4, size=(30, 5))):
        *_, truncated, info = native.step(actions)
        assert_same(info, flags_as_bool(sync.step(actions)[4]))
        if mode is AutoresetMode.DISABLED and truncated.any():
            reset(truncated)
        if t == 12:
            reset(np.arange(5) < 2)


@pytest.mark.parametrize("make", MAKERS)
def test_rules_as_a_dict(make):
    env = make(rules=coin_envs.PRESETS["pax"].to_dict(), max_steps=7)
    assert env.unwrapped.rules == coin_envs.make_rules("pax", max_steps=7)
    with pytest.raises(ValueError, match="did you mean 'grid_size'"):
        make(rules={"gridsize": 4})


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_spec_goes_through_json(make):
    env = make("AsymCoinGame-v0", rules=coin_envs.make_rules("pola", grid_size=4), full_info=True)
    again = make(EnvSpec.from_json(env.spec.to_json()))
    assert again.unwrapped.rules == env.unwrapped.rules
    assert_same(again.reset(seed=1), env.reset(seed=1))


@pytest.mark.parametrize("make", MAKERS)
def test_an_unknown_keyword_is_refused_in_pythons_words_too(make):
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        make(frameskip=1)
    with pytest.raises(ValueError, match="did you mean 'max_steps'"):
        make(max_step=1)
    with pytest.raises(TypeError, match="full_info must be True or False"):
        make(full_info="no")


@pytest.mark.parametrize(
    "fields",
    [
        {"edges": "walls", "noise": 0.3, "next_owner": "random", "spawn": "elsewhere"},
        {"coins": 2, "pickup": "both", "noise": 0.1, "max_steps": 200},
    ],
)
def test_walls_noise_and_coin_rules_hold_everywhere(fields):
    rules = coin_envs.make_rules(**fields)
    played = coin_envs.rollout("random", "tit_for_tat", episodes=1, rules=rules, seed=5)
    single, vector = (make(opponent="tit_for_tat", **fields) for make in MAKERS[:2])
    parallel, aec = (make(**fields) for make in MAKERS[2:])
    for env in (single, vector, parallel, aec):
        env.reset(seed=5)
    assert played.rewards.any()
    for t, (red, blue) in enumerate(played.actions[0]):
        aec.step(red)
        aec.step(blue)
        results = [
            single.step(red)[:2],
            [each[0] for each in vector.step([red, red])[:2]],
            [each["player_red"] for each in parallel.step({AGENTS[0]: red, AGENTS[1]: blue})[:2]],
            (aec.observe("player_red"), aec.rewards["player_red"]),
        ]
        assert_same(results, [(played.obs[0, t + 1, 0], float(played.rewards[0, t, 0]))] * 4)


@pytest.mark.parametrize("make", MAKERS)
def test_walls_are_drawn(make):
    for edges in ("wrap", "walls"):
        env = make(edges=edges, render_mode="ansi")
        env.reset(seed=0)
        assert ("#" in str(env.render())) == (edges == "walls")
