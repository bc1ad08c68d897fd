"""PPO, and the loop that it shares with the other sampled learners."""

import contextlib
import csv
import pickle

import numpy as np
import pytest

from coin_envs import PRESETS, CoinGameBatch, make_rules, rollout
from coin_envs.analysis import best_response, evaluate, league
from coin_envs.analysis.advantages import advantages
from coin_envs.core.presets import SETTINGS
from coin_envs.learn.settings import ALGORITHMS, setting_names
from coin_envs.policies import Policy, as_policy

torch = pytest.importorskip("torch")

from coin_envs.learn import rewards, train  # noqa: E402
from coin_envs.learn.sampled.arena import Arena  # noqa: E402
from coin_envs.learn.sampled.networks import step, unroll  # noqa: E402
from coin_envs.learn.sampled.ppo import Ppo  # noqa: E402


def brief(rules="default", **options):
    return train(rules, **{"steps": 480, "num_envs": 8, "progress": False, **options})


NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_red_learns_to_exploit_a_cooperator(device):
    result = train(opponent="cooperate", steps=250_000, device=device, progress=False)
    best = best_response("cooperate").reward_per_step
    assert result.history[0]["red_reward_per_step"] < 0.25 * best
    assert evaluate(result.red, result.blue, method="exact").reward_per_step[0] > 0.9 * best


@pytest.mark.slow
def test_red_learns_to_leave_the_coins_of_an_opponent_that_retaliates():
    result = train(opponent="tit_for_tat", steps=1_000_000, progress=False)
    assert evaluate(result.red, result.blue).reward_per_step[0] > 0.335


def test_the_defaults_are_far_sighted_only_against_an_opponent_with_memory():
    def sight(**options):
        settings = brief(steps=1, **options).settings
        return settings["discount"], settings["gae_lambda"]

    def stubborn(obs):
        return np.zeros(len(obs), int)

    assert sight() == sight(opponent="defect") == (0.8, 0.5)
    assert sight(opponent=as_policy(stubborn, output="actions")) == (0.8, 0.5)
    assert sight(opponent="grim") == sight(opponent=brief(network="gru").blue) == (0.96, 0.9)
    assert sight(opponent="grim", discount=0.8) == (0.8, 0.9)


@pytest.mark.parametrize("network", ["mlp", "gru"])
def test_a_seed_fixes_the_run_and_torch_is_left_as_it_was(network):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = brief(network=network, seed=5)
    brief(make_rules(max_steps=1), steps=1, hidden=2, threads=threads + 1)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(1)
        again = brief(network=network, seed=5)
    assert first.history == again.history != brief(network=network, seed=6).history


def default_dtype(dtype):
    stack = contextlib.ExitStack()
    stack.callback(torch.set_default_dtype, torch.get_default_dtype())
    torch.set_default_dtype(dtype)
    return stack


@pytest.mark.parametrize("algorithm", ["ppo", "adalign"])
def test_the_callers_torch_state_changes_nothing(algorithm):
    expected = brief(algorithm=algorithm).history
    for state in (
        lambda: torch.autocast("cpu", torch.bfloat16),
        torch.inference_mode,
        lambda: default_dtype(torch.float64),
        lambda: torch.device("meta"),
    ):
        with state():
            assert brief(algorithm=algorithm).history == expected


def test_the_rules_are_the_given_ones_or_the_opponents():
    assert not {name for each in ALGORITHMS for name in setting_names(each)} & set(SETTINGS)
    opponent = brief({"rules": "pola"}, max_steps=5, lr=0.5)
    assert (opponent.rules, opponent.settings["lr"]) == (make_rules("pola", max_steps=5), 0.5)
    assert brief(None, opponent=opponent, steps=1).rules == opponent.rules
    assert brief("loqa", opponent=opponent, steps=1).rules == PRESETS["loqa"]


def test_two_learners_keep_their_own_settings():
    assert brief(algorithm=("ppo", "ppo")).history == brief().history
    pair = brief(algorithm=("adalign", "ppo"), blue_settings={"lr": 0}, checkpoints=3)
    first, _, last = pair.checkpoints.values()
    assert list(pair.checkpoints) == [160, 320, 480] and last.red is pair.red
    for player, learned in (("red", True), ("blue", False)):
        weights = (getattr(each, player).source.parameters() for each in (first, last))
        assert all(map(torch.equal, *weights)) != learned
    assert (pair.settings["past_share"], pair.blue_settings["discount"]) == (0, 0.96)
    assert (pair.red.name, pair.blue.name) == ("adalign_red", "ppo_blue")


def test_shaped_rewards_follow_their_equations():
    game = np.array([[1, -2], [0, 1], [0, 0]])[..., None]  # d is 3, 0.5 and 0.25 for red
    np.testing.assert_allclose(rewards.prosocial(0.25)(game)[0, :, 0], [0.25, -1.25])
    expected = [[1 - 0.3, -2 - 6], [-0.05, 1 - 1], [-0.025, -0.5]]
    for library in (np.asarray, torch.tensor):
        np.testing.assert_allclose(
            rewards.inequity(2, 0.1, 0.5)(library(game))[..., 0], expected, 1e-6
        )


def test_shaped_rewards_are_learned_from_and_the_games_own_are_reported():
    shaped = brief(reward=rewards.prosocial(0.5), steps=1).history[0]
    plain = brief(steps=1).history[0]
    assert shaped["red_reward_per_step"] == plain["red_reward_per_step"]
    assert shaped["red_value_loss"] != plain["red_value_loss"]


def test_advantages_follow_their_definition():
    rng = np.random.default_rng(0)
    rewards, values = rng.normal(size=5), rng.normal(size=6)
    errors = rewards + 0.9 * values[1:] - values[:-1]
    expected = [sum(0.63**k * error for k, error in enumerate(errors[t:])) for t in range(5)]
    got = advantages(torch.tensor(rewards), torch.tensor(values), 0.9, 0.7)
    np.testing.assert_allclose(got, expected)


def test_an_episodes_end_is_valued_by_its_last_board_not_the_next_episodes_first(monkeypatch):
    seen, learn = [], Ppo.learn

    def watched(self, segment, progress):
        samples, last_obs = self._samples(segment), segment.obs[-1][self.seat]
        value = step(self.network, last_obs, self._memory)[0][:, -1]
        expected = segment.rewards[-1, self.seat] + 0.8 * value
        torch.testing.assert_close(samples.returns[-1], expected)
        seen.append((samples.actions, last_obs))
        return learn(self, segment, progress)

    monkeypatch.setattr(Ppo, "learn", watched)
    brief(steps=1)
    (red, red_last), (blue, blue_last) = seen
    games = CoinGameBatch(8)
    games.reset(seed=0)
    last = [games.step(pair) for pair in zip(red, blue, strict=True)][-1]
    assert last.truncated.all()
    np.testing.assert_array_equal(torch.stack([red_last, blue_last]), last.obs)


def test_a_gru_replays_each_segment_from_the_memory_that_it_acted_on(monkeypatch):
    blank, descend = [], Ppo._descend

    def watched(self, batch, memory, lr):
        log_probs = unroll(self.network, batch.obs, memory)[..., :-1].log_softmax(-1)
        taken = log_probs.gather(-1, batch.actions[..., None])[..., 0]
        torch.testing.assert_close(taken, batch.log_probs)
        blank.append(not memory.any())
        return descend(self, batch, memory, lr)

    monkeypatch.setattr(Ppo, "_descend", watched)
    result = brief(network="gru", opponent="random", horizon=8, steps=320)
    assert [row["steps"] // 8 for row in result.history] == [6, 13, 20, 26, 33, 40]
    assert blank == [True, False, False] * 2


@pytest.mark.parametrize("seat", [0, 1])
def test_an_opponent_plays_as_it_does_in_a_rollout(seat):
    pair = ("defect", "tit_for_tat")
    expected = rollout(*pair, episodes=16, rules="mfos", seed=4)
    arena = Arena(CoinGameBatch(16, rules="mfos"), as_policy(pair[seat]), 4, 1 - seat)
    arena.start(0)
    actions = torch.tensor(expected.actions[:, :, 1 - seat]).T
    earned = [arena.step(each[None])[1] for each in actions]
    np.testing.assert_array_equal(torch.stack(earned).permute(2, 0, 1), expected.rewards)


def test_an_opponent_gets_its_whole_view_and_a_fresh_memory_for_each_episode():
    times = []

    class Circling(Policy):
        def initial_memory(self, n):
            return np.full(n, -1)

        def act(self, view, memory):
            np.testing.assert_array_equal(view.last_action[0], memory)
            times.append((view.player, int(view.t[0])))
            action = (memory + 1) % 4
            return np.eye(4)[action], action

    opponent = Circling()
    result = brief(make_rules(max_steps=3), opponent=opponent, steps=48)
    assert times == [(1, 0), (1, 1), (1, 2)] * 2
    assert (result.blue, result.learners) == (opponent, ("red",))


def test_results_carry_their_rules_and_seat_into_a_league_under_other_rules():
    result = pickle.loads(pickle.dumps(brief("pola")))
    assert (result.blue.rules, result.red.player, result.blue.player) == (PRESETS["pola"], 0, 1)
    home = evaluate(result.red, result.blue, rules="pola").reward_per_step
    table = league([result.red, result.blue], rules="loqa")  # the same game, shown differently
    np.testing.assert_allclose(table["ppo_red", "ppo_blue"].reward_per_step, home, atol=1e-7)
    np.testing.assert_allclose(table["ppo_blue", "ppo_red"].reward_per_step, home[::-1], atol=1e-7)


def test_the_scale_of_the_payoffs_does_not_change_what_is_learned():
    plain, scaled = brief(), brief(make_rules(payoffs=[[1024, 1024, -2048]] * 2))
    assert plain.history[-1]["red_entropy"] == scaled.history[-1]["red_entropy"]


def test_the_history_is_drawn_and_written(tmp_path):
    result = brief()
    reward = result.plot().axes[0].lines[1]
    assert list(reward.get_xdata()) == [160, 320, 480]
    assert list(reward.get_ydata()) == [row["blue_reward_per_step"] for row in result.history]
    assert result._repr_png_().startswith(b"\x89PNG")
    result.to_csv(tmp_path / "history.csv")
    rows = csv.DictReader((tmp_path / "history.csv").read_text().splitlines())
    assert [{k: float(v) for k, v in row.items()} for row in rows] == result.history


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps must be at least 1"),
        ({"network": "lstm"}, "unknown network 'lstm'"),
        ({"entropi": 0.1}, "did you mean 'entropy'"),
        ({"gamma": 0.9}, "did you mean 'discount'"),
        ({"grid_sise": 4}, "did you mean 'grid_size'"),
        ({"state_size": 8}, "no effect on the network 'mlp'"),
        ({"checkpoints": 4}, "more than the run's 3 updates"),
        ({"reward": lambda rewards: rewards[:, 0]}, r"shape \(20, 2, 8\), and gave \(20, 8\)"),
        ({"algorithm": ("ppo", "exact_naive")}, "both sampled or both exact"),
        ({"algorithm": ("ppo", "ppo"), "opponent": "grim"}, "not both"),
        ({"algorithm": ("ppo", "ppo"), "blue_settings": {"num_envs": 4}}, "share num_envs"),
        ({"blue_settings": {"lr": 0}}, "need a pair"),
        ({"lr": float("nan")}, "lr must be from 0 to 1"),
        ({"device": "gpu"}, "unknown device"),
        ({"opponent": "defekt"}, "did you mean 'defect'"),
        ({"num_envs": 10**8}, "limit is 32 GiB"),
        ({"entropy": 1e300}, "diverged"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        brief(**options)
