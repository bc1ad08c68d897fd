import numpy as np
import pytest

from coin_envs import PRESETS, CoinGameBatch, make_rules, rollout
from coin_envs.policies import Policy
from tests import reference
from tests.agents import Recurrent
from tests.games import assert_same


@pytest.mark.parametrize("name", PRESETS)
def test_episode_i_is_game_i_of_the_batch(name):
    played = rollout("tit_for_tat", "random", episodes=21, rules=name, seed=5)
    games = CoinGameBatch(21, rules=name)
    assert_same(games.reset(seed=5), played.obs[:, 0].swapaxes(0, 1))
    for t in range(games.rules.max_steps):
        step = games.step(played.actions[:, t].T)
        assert_same(step.obs, played.obs[:, t + 1].swapaxes(0, 1))
        for field in ("rewards", "took_own", "took_other"):
            assert_same(getattr(step, field), getattr(played, field)[:, t].T)
    assert (played.actions.dtype, played.action_prob.dtype) == (np.int64, np.float32)
    assert (played.action_prob[..., 1] == np.float32(1 / games.rules.num_actions)).all()


def test_episodes_do_not_depend_on_their_number():
    few, many = (rollout("grim", "defect", episodes=n, seed=1) for n in (4100, 9000))
    assert_same([few.obs, few.actions], [many.obs[:4100], many.actions[:4100]])
    network = Recurrent()
    few, many = (rollout(network, network, episodes=n) for n in (3, 30))
    np.testing.assert_allclose(few.action_prob, many.action_prob[:3], atol=1e-5)


def test_actions_are_drawn_by_the_documented_words():
    probs = np.array([0.5, 0.0, 0.125, 0.375])

    def fixed(obs):
        return np.tile(probs, (len(obs), 1))

    played = rollout(fixed, fixed, episodes=50, seed=9)
    for t in (0, 7):
        words = np.array(reference.words(9, np.arange(50, dtype=np.uint64), 0, t, 3)).T
        expected = np.searchsorted(probs.cumsum(), (words >> 1) / 2**31, side="right")
        assert_same(played.actions[:, t], expected)
    assert_same(played.action_prob, probs[played.actions].astype(np.float32))


def test_a_view_has_the_viewer_first_and_stays_as_it_was():
    views = []

    class Spy(Policy):
        def act(self, view, memory):
            views.append(view)
            return np.full((30, 4), 0.25), None

    played = rollout("defect", Spy(), episodes=30, rules="asymmetric")
    assert (views[0].last_action == -1).all() and not views[0].rewards.any()
    for t, view in enumerate(views[1:], 1):
        assert (view.player, view.rules, set(view.t)) == (1, played.rules, {t})
        assert_same(view.obs, played.obs[:, t, 1])
        assert view.obs[np.arange(30), *view.positions[0].T, 0].all()
        assert_same(view.coins[0, :, 0] >= 0, view.obs[..., 2].any(axis=(1, 2)))
        assert_same(view.last_action, played.actions[:, t - 1, ::-1].T)
        for field in ("rewards", "took_own", "took_other"):
            assert_same(getattr(view, field), getattr(played, field)[:, t - 1, ::-1].T)


def test_a_function_that_gives_actions_has_no_probability():
    played = rollout(lambda obs: np.full(len(obs), 2), "random", episodes=3)
    assert (played.actions[..., 0] == 2).all()
    assert np.isnan(played.action_prob).all(axis=(0, 1)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ([[0.5, 0.5, 0.5, -0.5]], "no probabilities"),
        ([[0.5, 0.5, 0.5, 0.5]], "sum to 1"),
        ([[np.nan, 0, 0, 1]], "no probabilities"),
        ([[0.5, 0.5]], r"expected \(1, 4\)"),
        ([4], "action 4"),
        ([-1], "action -1"),
        ([[0, 1, 0, 0]], "output='probs'"),
    ],
)
def test_bad_output_names_the_policy(output, message):
    def broken(obs):
        return np.array(output)

    with pytest.raises(ValueError, match=f"'broken'.*{message}"):
        rollout(broken, "random", episodes=1)


def test_too_many_episodes_are_refused_at_once():
    with pytest.raises(ValueError, match="32 GiB"):
        rollout("random", "random", rules=make_rules(max_steps=2**27))


def test_rule_fields_and_the_repr():
    played = rollout("tft", "defect", rules="loqa", max_steps=16, episodes=1200)
    assert played.actions.shape == (1200, 16, 2)
    assert repr(played) == "<Episodes: 1,200 x 16 steps under loqa with max_steps=16>"
    with pytest.raises(ValueError, match="did you mean 'max_steps'"):
        rollout("tft", "defect", max_step=16)


def test_an_episode_is_shown_with_the_players_names():
    played = rollout("tft", "defect", episodes=2, max_steps=3)
    assert "tit_for_tat" in played.to_text() and "defect" in played.to_text(episode=-1)
    assert "ours" in played.to_text(names=("ours", "theirs"))
    with pytest.raises(ValueError, match="episode must be from -2 to 1"):
        played.to_text(episode=2)
