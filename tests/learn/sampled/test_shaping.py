"""The shaping learners: their updates against the equations, and the self-play around them."""

import dataclasses
import pickle

import numpy as np
import pytest

from coin_envs import CoinGameBatch, make_rules
from coin_envs.analysis import evaluate
from coin_envs.core.rules import is_symmetric
from coin_envs.learn import Trajectory, rewards, train
from coin_envs.learn.settings import ShapingSettings
from coin_envs.solver.symmetry import seats_are_alike
from tests.games import TWO_PLAYER_PRESETS

torch = pytest.importorskip("torch")

from coin_envs.learn.sampled import shaping  # noqa: E402
from coin_envs.learn.sampled.adalign import adalign  # noqa: E402
from coin_envs.learn.sampled.loqa import loqa  # noqa: E402


class Gru(torch.nn.Module):
    memory_size = 6

    def __init__(self, rules, outputs):
        super().__init__()
        self.cell = torch.nn.GRUCell(int(np.prod(rules.obs_shape)), 6)
        self.head = torch.nn.Linear(6, outputs)

    def forward(self, obs, memory):
        memory = self.cell(obs.flatten(1), memory)
        return self.head(memory), memory


def linear(rules, outputs):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(36, outputs))


def watching(seen):
    def update(play, settings):
        seen.append(play)
        return adalign(play, settings)

    return update


def brief(rules="default", **options):
    defaults = {"algorithm": "adalign", "steps": 320, "num_envs": 8, "progress": False}
    return train(rules, **defaults | options)


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("update", [adalign, loqa])
def test_the_weight_on_each_log_probability_follows_the_equations(update, players):
    rng, length, g, k, beta, others = np.random.default_rng(0), 6, 0.9, 0.8, 1.5, players - 1
    shapes = ((length, players), (length + 1, players), (length, 4), (length, others, 4))
    r, v, own, q = (rng.normal(size=shape) for shape in shapes)
    actions = rng.integers(4, size=(length, players))
    a = r + g * v[1:] - v[:-1]
    gains = a[:, 0] - (own[range(length), actions[:, 0]] - own.mean(1))  # the policy is uniform
    c = np.ones((length, others))
    for t, j in np.ndindex(length * (update is loqa), others):
        row, b = q[t, j].copy(), actions[t, j + 1]
        row[b] = sum(g**i * x for i, x in enumerate([*r[t:, j + 1], v[-1, j + 1]]))
        c[t, j] = 1 - np.exp(2 * row[b]) / np.exp(2 * row).sum()  # in the game's own rewards
    traces = [
        sum((g * k) ** (t - 1 - i) * c[i] * gains[i] for i in range(t)) for t in range(length)
    ]
    expected = [a[t, 0] + ((0.4 + beta * g * traces[t]) * a[t, 1:]).sum() for t in range(length)]

    arrays = {"actions": actions, "rewards": r, "values": v, "action_advantages": own}
    arrays["other_action_values"] = q.squeeze()
    log_probs = torch.full((length, 1, 4), np.log(0.25), dtype=torch.float64, requires_grad=True)
    tensors = {name: torch.tensor(array)[:, None] for name, array in arrays.items()}
    settings = ShapingSettings(
        discount=g, gae_lambda=0, trace_decay=k, beta=beta, goodwill=0.4, entropy=0
    )
    update(
        Trajectory(**tensors, log_probs=log_probs, progress=1, largest_payoff=2), settings
    ).backward()
    weights = -length * log_probs.grad[:, 0].numpy()
    np.testing.assert_allclose(weights, np.eye(4)[actions[:, 0]] * np.c_[expected], atol=1e-12)


def test_a_trace_runs_through_the_segments_of_an_episode_and_no_further():
    def update(play, settings):
        traces.append(play.trace(torch.ones_like(play.rewards), 1, "clock")[:, 0, 0])
        return adalign(play, settings)

    traces = []
    brief(algorithm=update, horizon=4, restart_every=8)
    assert torch.cat(traces).tolist() == [*range(8)] * 5


@pytest.mark.slow
def test_shaping_soon_beats_selfish_learning_with_itself_and_resists_a_defector():
    result = train("loqa", algorithm="adalign", steps=600_000, progress=False)
    alone, attacked = (
        evaluate(result.red, other, rules="loqa", episodes=500).reward_per_step[0]
        for other in (result.blue, "defect")
    )
    assert alone > 0.2  # selfish learners earn 0
    assert attacked > -0.1  # `cooperate` earns -0.27


@pytest.mark.parametrize("rules", ["default", "asymmetric"])
@pytest.mark.parametrize("network", ["events", Gru, linear])
def test_an_update_sees_the_probabilities_that_its_agent_acted_on(rules, network, monkeypatch):
    """So no row of a past self is learned from, and memory is kept within an episode."""
    acted, draw, checked = [], shaping.draw_actions, []

    def watched(logits, generator):
        acted.append(logits.reshape(2, 8, 4).log_softmax(-1))
        return draw(logits, generator)

    def update(play, settings):
        segment = torch.stack(acted[-len(play.actions) :])
        red, blue = segment[:, 0, [0, 1, 2, 3, 6, 7]], segment[:, 1, :6]
        expected = (
            torch.cat([red, blue], 1) if rules == "default" else (red, blue)[len(checked) % 2]
        )
        torch.testing.assert_close(play.log_probs.detach(), expected)
        checked.append(play.progress)
        return adalign(play, settings)

    monkeypatch.setattr(shaping, "draw_actions", watched)
    brief(rules, algorithm=update, network=network, horizon=10, lr=0.05, snapshot_every=2)
    assert sorted(set(checked)) == [0, 0.25, 0.5, 0.75]


@pytest.mark.parametrize("network", ["events", "mlp"])
def test_past_selves_play_as_they_were(network, monkeypatch):
    acted, draw = [], shaping.draw_actions

    def watched(logits, generator):
        acted.append(logits.reshape(2, 8, 4).softmax(-1)[..., 0])
        return draw(logits, generator)

    def always_right(play, settings):
        return -play.log_probs[..., 0].mean()

    monkeypatch.setattr(shaping, "draw_actions", watched)
    settings = {"optimizer": "adam", "lr": 0.1, "snapshot_every": 100}
    result = brief(algorithm=always_right, network=network, steps=640, **settings)
    is_past = np.array([[0, 0, 0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0, 1, 1]], bool)
    assert (acted[-1][is_past] < 0.4).all() and (acted[-1][~is_past] > 0.9).all()
    assert (result.algorithm, result.red.name) == ("always_right", "always_right_red")


def test_each_row_has_its_own_actions_and_rewards_first():
    update = watching(seen := [])
    brief(make_rules(payoffs=[[4, 4, 0], [1, 1, 0]]), algorithm=update, steps=1)
    red, blue = seen
    assert red.rewards.amax((0, 1)).tolist() == [1, 0.25]
    assert torch.equal(red.rewards[:, :4], blue.rewards[:, :4].flip(-1))
    assert torch.equal(red.actions[:, :4], blue.actions[:, :4].flip(-1))
    assert (red.player.tolist(), blue.player.tolist()) == ([0] * 6, [1] * 6)
    for play, payoffs in ((red, [4, 1]), (blue, [1, 4])):
        took = play.took_own.float() + play.took_other
        assert torch.equal(took * torch.tensor(payoffs), play.largest_payoff * play.rewards)


@pytest.mark.parametrize(("share", "rows"), [(0, 40), (0.2, 36), (1, 20)])
def test_past_share_is_the_share_of_games_with_a_past_self(share, rows):
    brief(algorithm=watching(seen := []), num_envs=20, past_share=share, steps=1)
    assert seen[0].obs.shape == (21, rows, 3, 3, 4)


def test_a_shaping_learner_plays_an_opponent_or_the_second_seat():
    result = brief(algorithm=watching(seen := []), opponent="cooperate", steps=1)
    assert result.learners == ("red",) and seen[0].player.tolist() == [0] * 8
    assert seen[0].took_own[..., 1].sum() > 5 * seen[0].took_other[..., 1].sum()
    row = brief(algorithm=("ppo", watching(seen := [])), steps=1).history[0]
    assert seen[0].player.tolist() == [1] * 8
    earned = 2 * seen[0].rewards.mean((0, 1))
    assert earned.tolist() == pytest.approx(
        [row["blue_reward_per_step"], row["red_reward_per_step"]]
    )


def test_inequity_remembers_through_the_segments_of_an_episode_and_no_further():
    shape, options = rewards.inequity(1, 0.5, 0.9), {"lr": 0, "horizon": 10, "past_share": 0}
    brief(algorithm=watching(shaped := []), reward=shape, **options)
    brief(algorithm=watching(plain := []), reward=lambda same: same, **options)
    for episode in (slice(0, 2), slice(2, 4)):
        got, given = (torch.cat([p.rewards for p in each[episode]]).mT for each in (shaped, plain))
        torch.testing.assert_close(got, shape(given))


def test_an_updates_numbers_reach_the_history_and_the_callback(tmp_path):
    def update(play, settings):
        late = {"late": float("nan")} if play.progress else {}
        return adalign(play, settings), {"spread": play.log_probs.std(), **late}

    result = brief(algorithm=update, callback=(rows := []).append)
    assert repr(rows) == repr(result.history) and rows[0]["red_spread"] > 0
    result.to_csv(tmp_path / "history.csv")
    assert "red_late" in (tmp_path / "history.csv").read_text()


@pytest.mark.parametrize(
    ("rules", "alike"),
    [("pola", True), ("mate", True), ("pax", True), ("lola", False), ("asymmetric", False)],
)
def test_one_agent_plays_both_seats_only_where_they_are_alike(rules, alike):
    rules = make_rules(rules, max_steps=10)
    result = pickle.loads(pickle.dumps(brief(rules, algorithm="loqa")))
    first, second = (
        evaluate(each, "defect", rules=rules, episodes=200).reward_per_step
        for each in (result.red, result.blue)
    )
    assert np.array_equal(first, second) == alike


def test_the_seats_are_alike_where_the_solver_finds_them_so():
    for rules in (
        *map(make_rules, TWO_PLAYER_PRESETS),
        make_rules(tie="random"),
        make_rules(tie="blue"),
    ):
        if rules.coins == 1:  # which keeps the solver quick
            assert is_symmetric(rules) == seats_are_alike(rules), rules


def test_the_result_has_the_mean_weights_of_the_last_part_of_the_run(monkeypatch):
    weights, count = [], shaping.PooledAgent.count_update

    def watched(self, *arguments):
        count(self, *arguments)
        weights.append(self.network.layers[0].detach().clone())

    monkeypatch.setattr(shaping.PooledAgent, "count_update", watched)
    for share, last in ((0.5, 2), (0, 1)):
        result = brief(steps=4 * 160, average_over=share)  # four updates
        expected = torch.stack(weights[-last:]).mean(0)
        torch.testing.assert_close(result.blue.source.network.layers[0].detach(), expected)
    assert not torch.allclose(weights[-1], weights[-2])


@pytest.mark.parametrize("kind", ["events", Gru])
def test_the_policy_plays_as_the_network_did_in_training(kind, monkeypatch):
    monkeypatch.setattr(shaping.networks, "_GUESS_LR", 0)
    update = watching(seen := [])
    result = brief("pola", algorithm=update, network=kind, steps=1, lr=0, seed=3)
    games = CoinGameBatch(8, rules="pola")
    obs, network = games.reset(seed=3), result.blue.source
    memory = torch.zeros(4, network.memory_size)
    for actions, log_probs in zip(seen[0].actions, seen[0].log_probs, strict=True):
        logits, memory = network(torch.tensor(obs[1, :4]), memory)
        torch.testing.assert_close(logits.log_softmax(-1), log_probs[6:10])
        obs = games.step(actions[:4].repeat(2, 1).T).obs


def test_the_largest_board_trains_and_plays():
    rules = make_rules(grid_size=64, coins=2, edges="walls", noise=0.1, max_steps=4)
    result = brief(rules, steps=1)
    assert evaluate(result.red, result.blue, rules=rules, episodes=4).episodes == 4


@pytest.mark.parametrize("algorithm", ["ppo", "loqa"])
def test_the_seed_fixes_a_users_network_and_the_callers_module_is_left_alone(algorithm):
    def noisy(rules, outputs):
        made.append(linear(rules, outputs).append(torch.nn.Dropout(0.3)))
        return made[-1]

    made, state = [], torch.get_rng_state()
    first, again = (brief(algorithm=algorithm, network=noisy).history for _ in range(2))
    assert torch.equal(torch.get_rng_state(), state) and first == again
    brief(algorithm=algorithm, network=noisy, lr=0)
    brief(algorithm=algorithm, network=noisy, seed=1)
    weights = [each[1].weight for each in made[::2]]
    assert [torch.equal(weights[0], each) for each in weights] == [True, True, True, False]


class Forgetful(Gru):
    def forward(self, obs, memory):
        return super().forward(obs, memory)[0]


class Secretive(Gru):
    calls = 0

    def forward(self, obs, memory):
        self.calls += 1
        return super().forward(obs + self.calls, memory)


class Undeclared(Gru):
    memory_size = 0


def test_a_seed_fixes_the_run_and_the_scale_of_the_payoffs_does_not_matter():
    state = torch.get_rng_state()
    first, again, other = brief(seed=5), brief(seed=5), brief(seed=6)
    scaled = brief(make_rules(payoffs=[[8, 8, -16]] * 2), seed=5)
    assert torch.equal(torch.get_rng_state(), state)
    assert first.history == again.history != other.history
    assert first.history[-1]["red_entropy"] == scaled.history[-1]["red_entropy"]
    assert first.settings == dataclasses.asdict(ShapingSettings(num_envs=8, restart_every=20))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"clip": 0.1}, ValueError, "clip is a setting of ppo"),
        ({"num_envs": 3}, ValueError, "at least 4"),
        ({"network": lambda rules, _: linear(rules, 4)}, ValueError, r"\(3, 14\), but .* \(3, 4\)"),
        ({"network": Forgetful}, ValueError, r"memory \(3, 6\), but it gave \(3, 14\)"),
        ({"network": Undeclared}, ValueError, "has no memory_size"),
        ({"network": Secretive}, ValueError, "two answers"),
        ({"network": torch.nn.Flatten()}, TypeError, "give its class"),
        ({"network": Gru, "hidden": 8}, ValueError, "no effect"),
        ({"num_envs": 8 * 10**7}, ValueError, "limit is 32 GiB"),
        ({"beta": -1}, ValueError, "beta must be"),
        ({"opponent": "defect", "past_share": 0.5}, ValueError, "no self-play"),
        ({"algorithm": lambda p, _: (p.entropy(), {"x": p.rewards})}, TypeError, "one number"),
        ({"algorithm": lambda p, _: (p.entropy(), {"pick_speed": 1})}, ValueError, "already has"),
        ({"algorithm": lambda play, settings: None}, TypeError, "scalar tensor"),
        ({"algorithm": lambda play, settings: play.entropy() / 0}, ValueError, "diverged"),
        (
            {"algorithm": lambda play, _: (0 * play.values).sqrt().mean(), "steps": 1},
            ValueError,
            "diverged",
        ),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        brief(**options)
