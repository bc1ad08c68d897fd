"""`MarkovGame` against `evaluate` and finite differences, in all three libraries."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from coin_envs import make_rules, rollout
from coin_envs.analysis import MarkovGame, best_response, evaluate
from coin_envs.policies import as_policy, save_policy
from tests.agents import Recurrent
from tests.games import TWO_PLAYER_PRESETS

SMALL = make_rules(grid_size=2, max_steps=5, tie="red", payoffs=((1, 2, -3), (3, 1, -1)))


def any_policy(game, seed):
    return np.random.default_rng(seed).dirichlet(np.ones(game.shape[2]), game.shape[:2])


@pytest.mark.parametrize("name", TWO_PLAYER_PRESETS)
def test_returns_are_those_of_evaluate(name):
    rules = make_rules(name, max_steps=4, noise=0.2 * (name == "mate"))
    game = MarkovGame(rules, memory="debt")
    red, blue = any_policy(game, 0), any_policy(game, 1)
    outcome = evaluate(game.policy(red), game.policy(blue), rules=rules, discount=0.9)
    np.testing.assert_allclose(game.returns(red, blue, discount=0.9), outcome.discounted_return)


@pytest.mark.parametrize("library", [np.asarray, torch.tensor, jnp.asarray])
def test_either_side_may_be_any_solvable_policy(library):
    game = MarkovGame(SMALL, memory="each")
    probs, timed = any_policy(game, 0), best_response("grim", rules=SMALL).policy
    for other in ("tit_for_tat", "random", timed):
        for order in (1, -1):
            got = game.returns(*[library(probs), other][::order])
            expected = evaluate(*[game.policy(probs), other][::order], rules=SMALL)
            np.testing.assert_allclose(got, expected.discounted_return, atol=1e-5)


def test_the_result_has_the_arrays_library_and_precision():
    game = MarkovGame(SMALL)
    probs = any_policy(game, 0)
    assert game.returns(probs.astype(np.float32), "grim").dtype == np.float32
    assert game.returns("defect", "grim").dtype == np.float64
    for dtype in (torch.float16, torch.float32, torch.float64):
        assert game.returns(torch.tensor(probs, dtype=dtype), probs).dtype == dtype
    assert isinstance(game.returns(probs, jnp.asarray(probs)), jax.Array)


def test_two_derivatives_match_finite_differences():
    game, eps = MarkovGame(SMALL, memory="last"), 1e-4
    red, blue = any_policy(game, 0), any_policy(game, 1)
    u, v = np.random.default_rng(2).normal(size=(2, *game.shape))

    def value(x, y, array):
        return game.returns(array(red) + x * array(u), array(blue) + y * array(v), discount=0.9)[0]

    def at(x, y):
        return value(x * eps, y * eps, np.asarray)

    slope = (at(1, 0) - at(-1, 0)) / (2 * eps)
    mixed = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / (4 * eps**2)
    assert min(abs(slope), abs(mixed)) > 0.01
    x, y = (torch.zeros((), dtype=torch.float64, requires_grad=True) for _ in range(2))
    (first,) = torch.autograd.grad(value(x, y, torch.tensor), x, create_graph=True)
    got = first.item(), torch.autograd.grad(first, y)[0].item()
    assert got == pytest.approx((slope, mixed), rel=1e-4)
    first = jax.grad(lambda x, y: value(x, y, jnp.asarray))
    got = jax.jit(jax.value_and_grad(first, 1))(0.0, 0.0)
    assert got == pytest.approx((slope, mixed), rel=1e-3)


@pytest.mark.parametrize("view", ["own", "shared", "egocentric"])
def test_a_function_of_obs_plays_as_it_does_in_the_game(view):
    game = MarkovGame(SMALL, obs_view=view)
    weights = np.random.default_rng(0).normal(size=(16, 4))

    def network(obs):
        odds = np.exp(obs.reshape(len(obs), -1) @ weights)
        return odds / odds.sum(axis=1, keepdims=True)

    seated = [as_policy(network, player=player) for player in (0, 1)]
    got = game.returns(*(network(obs)[None] for obs in game.obs))
    np.testing.assert_allclose(got, evaluate(*seated, rules=game.rules).discounted_return)


def described_memories(kind, episodes):
    """Red's memory before each step, as the manual describes it."""
    for own, other in zip(episodes.took_own.tolist(), episodes.took_other.tolist(), strict=True):
        last, mine, its, debt = None, None, None, 0
        for (i_own, it_own), (i_stole, it_stole) in zip(own, other, strict=True):
            yield {"last": last, "each": (mine, its), "debt": debt}[kind]
            mine = (i_own, it_stole) if i_own or it_stole else mine
            its = (it_own, i_stole) if it_own or i_stole else its
            picks = (i_own, it_own, i_stole, it_stole)
            last, debt = picks if any(picks) else last, np.clip(debt + it_stole - i_stole, -3, 3)


@pytest.mark.parametrize(("kind", "count"), [("last", 7), ("each", 16), ("debt", 7)])
def test_memories_keep_what_they_say(kind, count):
    game = MarkovGame(grid_size=2, max_steps=30, memory=kind)
    assert game.shape == (count, 128, 4)
    # Each memory plays with probabilities of its own, so `action_prob` gives the memory away.
    tilt = (1 + np.arange(count))[:, None, None] / 100 * np.array([1, -1, 1, -1])
    policy = game.policy(np.broadcast_to(0.25 + tilt, game.shape))
    episodes = rollout(policy, "random", rules=game.rules, episodes=200)
    played = np.round(100 * np.abs(episodes.action_prob[..., 0] - 0.25)).ravel().tolist()
    pairs = set(zip(described_memories(kind, episodes), played, strict=True))
    assert len(pairs) == len(dict(pairs)) == len(set(played)) == count


def test_a_memory_of_ones_own_saves_and_loads(tmp_path):
    robbed = np.array([(np.arange(16) >> 3) | was for was in (0, 1)])
    game = MarkovGame(SMALL, memory=robbed)
    probs = any_policy(game, 0)
    save_policy(game.policy(torch.tensor(probs, requires_grad=True)), tmp_path / "p.npz")
    loaded = evaluate("defect", tmp_path / "p.npz", rules=SMALL).discounted_return
    np.testing.assert_allclose(game.returns("defect", probs), loaded)


def test_mistakes_are_named():
    game = MarkovGame(SMALL)
    probs, counter = any_policy(game, 0), (np.arange(2000)[:, None] + np.ones(16, int)) % 2000
    for call, message in [
        (lambda: MarkovGame(grid_size=64), "5x5 with one coin"),
        (lambda: MarkovGame(memory=counter), "2,097,152 states"),
        (lambda: MarkovGame(memory="dept"), "did you mean 'debt'"),
        (lambda: MarkovGame(memory=np.ones((1, 16), int)), "below the number of memories"),
        (lambda: MarkovGame(memory=3), r"shape \(memories, 16\)"),
        (lambda: game.returns(probs[0], probs), r"red must have shape \(1, 128, 4\)"),
        (lambda: game.returns(probs, Recurrent()), "cannot be solved"),
        (lambda: game.returns(torch.tensor(probs), jnp.asarray(probs)), "one library"),
        (lambda: game.policy(2 * probs), "sum to 1"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


@pytest.mark.parametrize("library", [np.asarray, torch.tensor, jnp.asarray])
def test_rows_that_are_not_probabilities_are_refused(library):
    game = MarkovGame(SMALL)
    probs = any_policy(game, 0)
    for wrong in (np.log(probs), 1.01 * probs, probs + np.array([1, -1, 0, 0]), np.nan * probs):
        with pytest.raises(ValueError, match="blue's rows are not probabilities"):
            game.returns("defect", library(wrong))


def test_under_jit_and_vmap_such_rows_give_nan():
    game = MarkovGame(SMALL)
    probs = any_policy(game, 0)
    both, expected = np.stack([probs, np.log(probs)]), [game.returns(probs, "grim"), [np.nan] * 2]

    def returns(red):
        return game.returns(red, "grim")

    np.testing.assert_allclose(jax.jit(jax.vmap(returns))(both), expected, rtol=1e-4)
    np.testing.assert_allclose(torch.vmap(returns)(torch.tensor(both)), expected)


def test_autocast_and_16_bit_rows_keep_the_value():
    game = MarkovGame(SMALL, max_steps=100, noise=0.1)
    probs = torch.tensor(any_policy(game, 0)).float()
    expected = game.returns(probs, probs)
    with torch.autocast("cpu"):
        assert torch.equal(game.returns(probs, probs), expected)
    rounded = (1.005 * probs).bfloat16()
    np.testing.assert_allclose(game.returns(rounded, rounded).float(), expected, rtol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("opponent", [None, "tit_for_tat"])
def test_torch_compiles_it(opponent):
    game = MarkovGame(SMALL, max_steps=2)
    probs = torch.tensor(any_policy(game, 0), dtype=torch.float32, requires_grad=True)

    def value(probs):
        return game.returns(probs, opponent or probs)[0]

    compiled = torch.compile(value, backend="eager", fullgraph=opponent is None)
    got, expected = (torch.autograd.grad(f(probs), probs)[0] for f in (compiled, value))
    torch.testing.assert_close(got, expected)
    assert compiled(probs.log()).isnan()
