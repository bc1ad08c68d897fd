import tempfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from coin_envs import CoinGameBatch, Episodes, make_rules, rollout
from coin_envs.datasets import write
from tests.datasets.parts import FIELDS, assert_holds, contents
from tests.games import TWO_PLAYER_PRESETS, any_rules, coin_fields


def played(rules="default", episodes=6, seed=0):
    return rollout("random", "random", episodes=episodes, rules=rules, seed=seed)


@pytest.mark.parametrize("preset", TWO_PLAYER_PRESETS)
def test_presets_come_back(tmp_path, preset):
    episodes = played(preset, 40)
    data = write(tmp_path, episodes, shard_size=16)
    assert_holds(data, episodes)
    assert (data.policies, data.seed) == (None, None)


@given(any_rules)
def test_whatever_the_rules_give_is_taken(rules):
    # On small boards, players and coins meet often.
    small = make_rules(
        rules, grid_size=min(rules.grid_size, 5), max_steps=rules.max_steps**2 // 3 + 1
    )
    episodes = played(small, 200)
    with tempfile.TemporaryDirectory() as folder:
        assert_holds(write(folder, episodes), episodes)


@pytest.mark.parametrize("fields", coin_fields(), ids=lambda f: "-".join(map(str, f.values())))
def test_every_way_of_taking_coins_is_taken_also_with_noise(tmp_path, fields):
    for board in ({"edges": "walls"}, {"obs_view": "egocentric", "noise": 0.5}):
        episodes = played(make_rules(**fields, **board), 50)
        assert_holds(write(tmp_path, episodes, overwrite=True), episodes)


def test_episodes_from_a_users_loop(tmp_path):
    rules = make_rules(payoffs=((0.1, 0.2, -0.7),) * 2)
    games = CoinGameBatch(8, rules=rules)
    actions = np.random.default_rng(0).integers(4, size=(20, 2, 8), dtype=np.int8)
    obs = [games.reset(seed=5)]
    steps = [games.step(each) for each in actions]

    def stacked(arrays):
        return np.moveaxis(np.stack(arrays), 2, 0)

    own, other = (stacked([getattr(s, name) for s in steps]) for name in FIELDS[3:5])
    episodes = Episodes(
        rules=rules,
        obs=stacked(obs + [step.obs for step in steps]).astype(np.float64),
        actions=stacked(actions),
        rewards=0.1 * own + 0.2 * other - 0.7 * other[..., ::-1],
        took_own=own.astype(int),
        took_other=other,
        action_prob=np.full((8, 20, 2), np.nan),
    )
    batch = write(tmp_path, episodes)[:]
    for name in FIELDS:
        np.testing.assert_allclose(batch[name], getattr(episodes, name), atol=1e-6)


def rows(episodes, part):
    return replace(episodes, **{name: getattr(episodes, name)[part] for name in FIELDS})


def test_batches_fill_shards(tmp_path):
    episodes = played(episodes=25)
    parts = (rows(episodes, slice(*cut)) for cut in [(0, 3), (3, 3), (3, 24), (24, 25)])
    assert_holds(write(tmp_path, parts, shard_size=10), episodes)
    assert [len(np.load(path)) for path in sorted(tmp_path.glob("*.steps.npy"))] == [10, 10, 5]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("rewards", lambda old: old + 0.01, "step 7: rewards"),
        ("rewards", lambda old: np.nan, "step 7: rewards"),
        ("actions", lambda old: 4, "step 7: actions must be from 0 to 3"),
        ("actions", lambda old: -1, "step 7: actions must be from 0 to 3"),
        ("actions", lambda old: old ^ 1, "step 7: the next obs does not show the players"),
        ("took_own", lambda old: ~old, "step 7: took_own and took_other"),
        ("took_other", lambda old: ~old, "step 7: took_own and took_other"),
        ("action_prob", np.log, "step 7: action_prob"),
        ("action_prob", lambda old: 1.5, "step 7: action_prob"),
        ("obs", lambda old: 0, "step 7: red's obs shows no board"),
        ("obs", lambda old: 1, "step 7: red's obs shows no board"),
        ("obs", lambda old: old * 255, "step 7: obs is not one board"),
        ("obs", lambda old: old[0], "step 7: obs is not one board"),
    ],
)
def test_what_the_rules_cannot_give_is_refused(tmp_path, name, change, message):
    episodes = played()
    getattr(episodes, name)[4, 7] = change(getattr(episodes, name)[4, 7])
    with pytest.raises(ValueError, match=f"episode 10, {message}"):
        write(tmp_path, [played(), episodes], shard_size=4)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("taken", [False, True])
def test_a_coin_keeps_its_color_until_it_is_taken(tmp_path, taken):
    episodes = played(make_rules(max_steps=1), 50)
    picked = (episodes.took_own | episodes.took_other).any(axis=(1, 2))
    i = np.flatnonzero(picked == taken)[0]
    episodes.obs[i, 1] = episodes.obs[i, 1][..., [0, 1, 3, 2]]
    with pytest.raises(ValueError, match=f"episode {i}, step 0: the next obs .* the coins"):
        write(tmp_path, episodes)


def test_a_coin_does_not_wander(tmp_path):
    episodes = played(make_rules(max_steps=1, spawn="anywhere"), 50)
    i = np.flatnonzero(~(episodes.took_own | episodes.took_other).any(axis=(1, 2)))[0]
    episodes.obs[i, 1, ..., 2:] = np.roll(episodes.obs[i, 1, ..., 2:], 1, axis=1)
    with pytest.raises(ValueError, match=f"episode {i}, step 0: the next obs .* the coins"):
        write(tmp_path, episodes)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"start": "independent"}, "start='distinct'"),
        ({"spawn": "anywhere"}, "no board"),
        ({"coins": 2}, "no board"),
        ({"tie": "random"}, "took_own and took_other"),
        ({"obs_view": "shared"}, "obs_view='own'"),
        ({"shared_reward": True}, "rewards"),
        ({"max_steps": 19}, r"obs has shape \(200, 20,"),
    ],
)
def test_another_versions_play_is_refused(tmp_path, fields, message):
    with pytest.raises(ValueError, match=message):
        write(tmp_path, replace(played(make_rules(**fields), 200), rules=make_rules()))


@pytest.mark.parametrize(
    ("actual", "claimed", "message"),
    [
        ({"edges": "walls"}, {}, "where their actions lead.*edges='wrap'"),
        ({}, {"edges": "walls"}, "where their actions lead.*edges='walls'"),
        ({"noise": 0.1}, {}, "where their actions lead"),
        ({"noise": 0.1}, {"noise": 0.1, "edges": "walls"}, "where their actions lead"),
        ({"next_owner": "random"}, {}, "the coins as this step leaves them"),
        ({"spawn": "elsewhere"}, {}, "no board"),
        ({"spawn": "anywhere"}, {"spawn": "elsewhere"}, "no board|no reset"),
        ({"pickup": "both"}, {}, "no board"),
        ({}, {"pickup": "both"}, "took_own and took_other"),
    ],
)
def test_walls_noise_and_coin_rules_are_checked(tmp_path, actual, claimed, message):
    with pytest.raises(ValueError, match=message):
        write(tmp_path, replace(played(make_rules(**actual), 200), rules=make_rules(**claimed)))


def test_a_first_board_must_be_one_that_a_reset_gives(tmp_path):
    """Under `elsewhere`, a coin may come back under a player, but never starts there."""
    longer = played(make_rules(spawn="elsewhere", start="independent"), 200)
    later = {name: getattr(longer, name)[:, 1:] for name in FIELDS}
    with pytest.raises(ValueError, match="step 0: obs shows a board that no reset can give"):
        write(tmp_path, Episodes(make_rules(longer.rules, max_steps=19), **later))


@pytest.mark.parametrize(
    ("episodes", "error", "message"),
    [
        (lambda: [], ValueError, "no episodes"),
        (lambda: rows(played(), slice(0)), ValueError, "no episodes"),
        (lambda: [played(), played("asymmetric")], ValueError, "episode 6 has {'payoffs'"),
        (lambda: vars(played()), TypeError, "coin_envs.Episodes"),
        (lambda: None, TypeError, "coin_envs.Episodes"),
        (lambda: replace(played(), actions=played().actions * 1.0), TypeError, "integers"),
        (lambda: replace(played(), action_prob=None), TypeError, "NaN where it is unknown"),
    ],
)
def test_a_refusal_keeps_the_old_dataset(tmp_path, episodes, error, message):
    write(tmp_path, played())
    before = contents(tmp_path)
    with pytest.raises(error, match=message):
        write(tmp_path, episodes(), shard_size=2, overwrite=True)
    assert contents(tmp_path) == before


def test_a_dataset_can_be_rewritten_from_itself(tmp_path):
    old = write(tmp_path, played(), shard_size=1)
    kept = (Episodes(old.rules, *(old[[i]][name] for name in FIELDS)) for i in (4, 0, 2))
    with pytest.raises(ValueError, match="overwrite=True"):
        write(tmp_path, kept)
    assert_holds(write(tmp_path, kept, shard_size=1, overwrite=True), rows(played(), [4, 0, 2]))
    assert len(contents(tmp_path)) == 3 * 3 + 1
