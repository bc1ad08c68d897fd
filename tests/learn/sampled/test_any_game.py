"""The sampled learners in every kind of game: the default network, its optimizer and settings."""

import numpy as np
import pytest

from coin_envs import CoinGameBatch, make_rules, rollout
from coin_envs.analysis import evaluate
from coin_envs.learn import rewards, train
from coin_envs.learn.defaults import coin_time
from coin_envs.learn.plan import make_plan
from coin_envs.policies import as_policy

torch = pytest.importorskip("torch")

from coin_envs.learn.sampled import event_network  # noqa: E402
from coin_envs.learn.sampled.adalign import adalign  # noqa: E402
from coin_envs.learn.sampled.arena import Arena  # noqa: E402
from coin_envs.learn.sampled.networks import Agent, new_network  # noqa: E402
from coin_envs.learn.sampled.soap import Soap  # noqa: E402
from coin_envs.learn.settings import ShapingSettings  # noqa: E402


def brief(rules, **options):
    return train(
        rules, **{"max_steps": 6, "steps": 144, "num_envs": 12, "progress": False} | options
    )


@pytest.mark.parametrize("rules", ["loqa3", "meltingpot"])
@pytest.mark.parametrize(
    "options",
    [
        {"reward": rewards.inequity(1, 0.1, 0.9)},
        {"algorithm": "loqa", "reward": rewards.prosocial(0.5)},
        {"algorithm": ("ppo", "adalign")},
        {"algorithm": "adalign", "opponent": "tit_for_tat"},
    ],
    ids=["ppo", "loqa", "pair", "opponent"],
)
def test_each_seat_gets_a_policy_and_a_curve(rules, options):
    result = brief(rules, **options)
    players = result.rules.players
    assert [each.player for each in result.seats[: len(result.learners)]] == [
        *range(1 if "opponent" in options else players)
    ]
    assert len(evaluate(*result.seats, episodes=2).reward_per_step) == players
    assert len(result.plot().axes[0].lines) == players
    assert ("green_pick_speed" in result.history[-1]) == (players == 3)


def test_a_row_has_its_own_figures_first_and_the_others_in_seat_order():
    def update(play, settings):
        seen.append(play)
        return adalign(play, settings)

    seen = []
    brief("reciprocators", algorithm=update, past_share=0, steps=1)
    assert seen[0].player.tolist() == [0] * 12 + [1] * 12 + [2] * 12
    games, played = CoinGameBatch(12, rules="reciprocators"), seen[0]
    games.reset(seed=0)
    for actions, earned in zip(played.actions, played.rewards, strict=True):
        step = games.step(actions[:12].T)
        np.testing.assert_allclose(1.5 * earned[12:24].T, step.rewards[[1, 2, 0]], atol=1e-6)


@pytest.mark.parametrize("layout", ["hwc", "chw"])
def test_a_network_sees_the_shared_view_as_the_own_one(layout):
    shown = []
    for view in ("own", "shared"):
        games = CoinGameBatch(8, rules="reciprocators", obs_view=view, obs_layout=layout)
        (arena := Arena(games, None, 0)).start(0)
        shown.append(arena.obs)
    assert torch.equal(*shown)


def test_under_socialjaxs_view_each_network_sees_itself_in_the_same_plane():
    (arena := Arena(CoinGameBatch(8, rules="socialjax"), None, 0)).start(0)
    assert arena.obs[..., 5].sum((2, 3)).eq(1).all()


def test_an_opponent_fills_the_other_seats_as_in_a_rollout():
    expected = rollout("defect", "tit_for_tat", episodes=8, rules="loqa3", seed=4)
    (arena := Arena(CoinGameBatch(8, rules="loqa3"), as_policy("tit_for_tat"), 4)).start(0)
    earned = [arena.step(each[None])[1] for each in torch.tensor(expected.actions[:, :, 0]).T]
    np.testing.assert_array_equal(torch.stack(earned).permute(2, 0, 1), expected.rewards)


@pytest.mark.slow
def test_a_folder_keeps_a_policy_for_each_seat(tmp_path):
    pytest.importorskip("onnxscript")
    result = brief("loqa3", folder=tmp_path)
    assert sorted(each.stem for each in tmp_path.glob("*.onnx")) == ["blue", "green", "red"]
    expected = rollout(*result.seats, episodes=50).actions
    for whole in (result, tmp_path, brief("loqa3", folder=tmp_path)):
        np.testing.assert_array_equal(rollout(whole, whole, episodes=50).actions, expected)


@pytest.mark.parametrize(("rules", "reason"), [("mate4", "two players"), ("socialjax", "room")])
def test_the_exact_learners_refuse_the_larger_games(rules, reason):
    with pytest.raises(ValueError, match=f"exact_lola .*{reason}.*use adalign"):
        train(rules, algorithm="exact_lola")


@pytest.mark.parametrize("rules", ["loqa", {"rules": "meltingpot", "max_steps": 400}])
def test_the_guesser_learns_who_gained_and_who_lost(rules):
    played = rollout("defect", "defect", rules=rules, episodes=140)
    obs = torch.tensor(played.obs[:, :, 0], dtype=torch.float32).transpose(0, 1)
    earned = torch.tensor(played.rewards).transpose(0, 1)
    generator, settings = torch.Generator().manual_seed(0), ShapingSettings()
    agent = Agent(network := new_network(played.rules, settings, 1, generator), settings)
    events = network.events(earned, None, None)
    for _ in range(50):
        agent.train_guesser(obs[:, 35:], events[:, 35:], 0, generator)
    with torch.no_grad():  # on other episodes, and only on the steps in which red was robbed
        t, game = (earned[:, :35, 0] < 0).nonzero().T
        loss = network.guess_loss(obs[t, game], obs[t + 1, game], events[t, game])
    assert len(t) > 50 and loss < 0.1


def test_the_memory_is_of_the_steps_that_were_played(monkeypatch):
    """The first observation of an episode is no event, and each later one follows its own last."""
    rules, generator = make_rules(), torch.Generator().manual_seed(0)
    network = new_network(rules, ShapingSettings(), 1, generator)
    obs = torch.rand(3, 5, *rules.obs_shape, generator=generator).round()
    blank, sums, guess = torch.zeros(5, network.memory_size), [], event_network._guess
    assert not network(obs[0], blank)[1][:, -16:].std(0).any()
    monkeypatch.setattr(event_network, "_guess", lambda w, x: guess(w, sums.append(x) or x))
    network.unroll(obs, blank)
    network.guess_loss(obs[1], obs[2], torch.zeros(5, 4, dtype=torch.bool))
    torch.testing.assert_close(sums[0][:, 10:], sums[1].detach())


def test_soap_solves_a_badly_scaled_problem_on_which_adam_stalls():
    generator = torch.Generator().manual_seed(0)
    mix = torch.linalg.qr(torch.randn(8, 8, generator=generator))[0] * torch.logspace(0, -2, 8)
    target, errors = torch.randn(8, 12, generator=generator), []
    for kind in (Soap, torch.optim.Adam):
        optimizer = kind([weight := torch.zeros(8, 12, requires_grad=True)], 0.05)
        for _ in range(150):
            optimizer.zero_grad()
            (mix.T @ (weight - target)).square().sum().backward()
            optimizer.step()
        errors.append((weight - target).square().mean())
    assert errors[0] < errors[1] / 4


@pytest.mark.parametrize(
    "rules", ["loqa", "pax", "mate", {"grid_size": 7}, "reciprocators", "meltingpot", "socialjax"]
)
def test_the_formula_for_the_time_between_coins_is_near_that_of_cooperate(rules):
    speed = evaluate("cooperate", "cooperate", rules=rules, episodes=8, method="sample").pick_speed
    assert 0.7 < coin_time(make_rules(rules)) * speed.mean() < 1.3


def test_the_defaults_follow_the_rules_unless_they_are_given():
    def fitted(rules, **given):
        settings = make_plan(rules, algorithm="adalign", **given).methods[0].settings
        return settings.discount, settings.goodwill, settings.restart_every

    assert fitted("loqa") == (0.9, 0.5, 50)
    assert fitted("pax", payoffs=[[1, 1, -4]] * 2) == (0.8, 0.25, 16)
    assert fitted("meltingpot") == (0.96, 0.5, 473)
    assert fitted("meltingpot", growth=0, goodwill=0.1, restart_every=7) == (0.96, 0.1, 7)
