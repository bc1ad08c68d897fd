import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings

from coin_envs import PRESETS, CoinGameBatch, make_rules
from coin_envs.jax import CoinGame, MultiAgentCoinGame
from tests.conformance import check_against_cpu, check_refused_games
from tests.games import any_rules, assert_same, fixed_actions

pytestmark = pytest.mark.slow  # XLA compiles anew for each set of rules


class JaxBatch:
    def __init__(self, count, rules):
        self.game, self.num_envs, self.rules = CoinGame(rules), count, rules

    def reset(self, seed=None, mask=None):
        if mask is None:
            self.state, obs = self.game.reset(seed, num_envs=self.num_envs)
        else:
            self.state, obs = self.game.reset_where(self.state, mask)
        return obs

    def step(self, actions):
        self.state, step = self.game.step(self.state, actions)
        return step

    def observe(self):
        return self.game.observe(self.state)

    def get_state(self):
        return self.state


@pytest.mark.parametrize("name", PRESETS)
def test_presets_have_the_cpus_bits(name):
    check_against_cpu(JaxBatch(37, PRESETS[name]), min(PRESETS[name].max_steps + 5, 160))


@settings(max_examples=5)
@given(any_rules)
def test_any_rules_have_the_cpus_bits(rules):
    check_against_cpu(JaxBatch(37, rules), 12)


@pytest.mark.parametrize(
    "fields",
    [
        {"rules": "mate4", "grid_size": 3, "noise": 0.2, "shared_reward": True},
        {"players": 3, "coins": 3, "obs_view": "egocentric", "payoffs": [[0.1, 0.7, -0.3]] * 2},
        {"rules": "meltingpot", "growth": 0.05, "noise": 0.2},
    ],
)
def test_crowded_games_have_the_cpus_bits(fields):
    check_against_cpu(JaxBatch(37, make_rules(max_steps=9, **fields)), 20)


def test_64_bit_mode():
    with jax.enable_x64(True):
        check_against_cpu(JaxBatch(37, make_rules(tie="random")), 25)
        check_refused_games(JaxBatch(5, make_rules(max_steps=1)))


def test_refused_games():
    check_refused_games(JaxBatch(5, make_rules(max_steps=1)))


def test_scan_over_vmapped_games():
    game, seeds = CoinGame(max_steps=4), [3, 4, 5]
    actions = np.array([fixed_actions(game.rules, 3, t) for t in range(9)])

    def advance(state, action):
        state, step = game.step(state, action)
        return game.reset_where(state, step.truncated)[0], step

    def episodes(key, actions):
        return jax.lax.scan(advance, game.reset(key)[0], actions)[1]

    keys = jax.vmap(jax.random.key)(jnp.array(seeds))
    steps = jax.jit(jax.vmap(episodes, in_axes=(0, 2)))(keys, actions)
    cpu = CoinGameBatch(3, rules=game.rules)
    cpu.reset(seed=seeds)
    for t, action in enumerate(actions):
        expected = cpu.step(action)
        assert_same(steps.obs[:, t].swapaxes(0, 1), expected.obs)
        assert_same(steps.rewards[:, t].T, expected.rewards)
        cpu.reset(mask=expected.truncated)


def first_rewards(key):
    game = CoinGame()
    state, _ = game.reset(key, num_envs=32)
    return game.step(state, jnp.zeros((2, 32), int))[1].rewards


def test_under_grad_and_shard_map():
    key = jax.random.key(3)
    expected = first_rewards(key)
    assert expected.any()
    slope = jax.grad(lambda weights: (weights * first_rewards(key)).sum())(jnp.ones((2, 32)))
    np.testing.assert_array_equal(slope, expected)
    mesh, split = jax.sharding.Mesh(jax.devices()[:1], "x"), jax.sharding.PartitionSpec("x")
    mapped = jax.shard_map(jax.vmap(first_rewards), mesh=mesh, in_specs=split, out_specs=split)
    np.testing.assert_array_equal(jax.jit(mapped)(key[None])[0], expected)


def test_a_gpu_gets_no_conditional_to_wait_for():
    traced = jax.jit(first_rewards).trace(jax.random.key(3))
    text = {name: traced.lower(lowering_platforms=(name,)).as_text() for name in ("cpu", "cuda")}
    assert "optimization_barrier" in text["cpu"]
    assert "optimization_barrier" not in text["cuda"]


def test_keys_seeds_and_states_cross_devices():
    game, cpu = CoinGame(), CoinGameBatch(37)
    expected = cpu.reset(seed=2**32 + 2)
    raw = jnp.array([1, 2], jnp.uint32)
    for key in (raw, jax.random.wrap_key_data(raw), np.uint64(2**32 + 2)):
        state, obs = game.reset(key, num_envs=37)
        assert_same(obs, expected)
    actions, other = fixed_actions(game.rules, 37, 0), CoinGameBatch(37)
    other.set_state(state)
    assert_same(game.step(cpu.get_state(), actions)[1], other.step(actions))


def test_bad_input():
    game = CoinGame()
    state, _ = game.reset(0, num_envs=37)
    for call, message in [
        (lambda: jax.jit(game.reset)(3), "traced integer"),
        (lambda: game.reset(-1), "seed"),
        (lambda: game.reset(jax.random.split(jax.random.key(0))), "one JAX key"),
        (lambda: game.step(state, jnp.zeros((2, 37))), "integers"),
        (lambda: game.step(state, jnp.zeros((37, 2), int)), "shape"),
        (lambda: game.step(state, [0, 0]), "shape"),
        (lambda: game.reset_where(state, jnp.ones(37)), "bool"),
        (lambda: CoinGame(grid_size=4).observe(state), "grid_size 3"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_the_adapter_under_jaxmarls_log_wrapper():
    from jaxmarl import make
    from jaxmarl.wrappers.baselines import CTRolloutManager, LogWrapper

    env, peer = LogWrapper(MultiAgentCoinGame("jaxmarl")), make("coin_game")
    assert env.agents == peer.agents
    assert env.observation_space("0").shape == peer.observation_space("0").shape
    assert CTRolloutManager(env, 2).max_action_space == peer.action_space("0").n

    def advance(state, key):
        keys = jax.random.split(key, 3)
        actions = {agent: env.action_space(agent).sample(keys[int(agent)]) for agent in env.agents}
        _, state, reward, done, info = env.step(keys[2], state, actions)
        return state, (reward["1"], done["__all__"], info["returned_episode_returns"][1])

    def episodes(key):
        return jax.lax.scan(advance, env.reset(key)[1], jax.random.split(key, 30))[1]

    rewards, done, logged = jax.jit(jax.vmap(episodes))(jax.random.split(jax.random.key(0), 8))
    assert (done == (np.arange(30) % 10 == 9)).all()
    assert rewards.any()
    assert_same(logged[:, 9::10], rewards.reshape(8, 3, 10).sum(axis=2))


def test_the_adapter_resets_by_key_or_to_a_given_state():
    env = MultiAgentCoinGame("jaxmarl", max_steps=1)
    obs, state = env.reset(jax.random.key(0))
    keys, actions = jax.random.split(jax.random.key(1), 20), {"0": 0, "1": 1}
    after = jax.vmap(lambda key: env.step(key, state, actions)[0]["0"])(keys)
    assert len(np.unique(after, axis=0)) > 15
    assert_same(env.step(keys[0], state, actions, state)[0], obs)


def test_the_spaces_that_serve_without_jaxmarl():
    from coin_envs.jax.spaces import Box, Discrete

    for space in (Box(0, 1, (36,), jnp.int8), Discrete(5)):
        sample = space.sample(jax.random.key(0))
        assert (sample.shape, sample.dtype) == (space.shape, space.dtype)
        assert space.contains(sample) and not space.contains(sample + 5)
