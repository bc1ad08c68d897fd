"""The game under JAX's strict settings, on a mesh, and through flax's serialization."""

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from coin_envs.jax import CoinGame, MultiAgentCoinGame
from tests.games import assert_same

GAME, ENV = CoinGame(noise=0.1, tie="random"), MultiAgentCoinGame()
SEAT = GAME.seat("tit_for_tat")


def play(state, action):
    memory = SEAT.reset(state)
    state, step = GAME.step(state, (action, SEAT.act(state, memory)))
    return GAME.reset_where(state, step.truncated), SEAT.update(memory, step), GAME.observe(state)


def play_both(key, step_key, action):
    _, state = ENV.reset(key)
    actions = dict.fromkeys(ENV.agents, action)
    steps = ENV.step(step_key, state, actions), ENV.step(step_key, state, actions, state)
    return steps, play(GAME.reset(key)[0], action)


def test_strict_promotion():
    key = jax.random.key(0)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        jax.eval_shape(play_both, key, key, jnp.int32(0))
        jax.eval_shape(lambda: play(GAME.reset(key, num_envs=4)[0], jnp.zeros(4, jnp.int8)))


@pytest.mark.parametrize("axes", [(0, 0, 0), (0, None, None), (None, 0, 0), (None, None, 0)])
def test_games_are_spread_over_a_mesh(axes):
    mesh = AbstractMesh((2,), ("games",), (AxisType.Explicit,))
    spread, key = NamedSharding(mesh, PartitionSpec("games")), jax.random.key(0)
    arguments = [
        value if axis is None else jax.ShapeDtypeStruct((8,), value.dtype, sharding=spread)
        for axis, value in zip(axes, (key, key, jnp.int32(0)), strict=True)
    ]
    with jax.sharding.use_abstract_mesh(mesh):
        steps, _ = jax.eval_shape(jax.vmap(play_both, axes), *arguments)
    assert steps[0][0]["0"].sharding.spec[0] == "games"


@pytest.mark.parametrize("rules", ["mate4", "socialjax"])
def test_larger_games_under_strict_settings_on_a_mesh(rules):
    env, mesh = MultiAgentCoinGame(rules), AbstractMesh((2,), ("games",), (AxisType.Explicit,))
    key, spread = jax.random.key(0), NamedSharding(mesh, PartitionSpec("games"))
    keys = jax.ShapeDtypeStruct((8,), key.dtype, sharding=spread)

    def one_step(key):
        return env.step(key, env.reset(key)[1], dict.fromkeys(env.agents, jnp.int32(0)))

    with jax.sharding.use_abstract_mesh(mesh), jax.numpy_dtype_promotion("strict"):
        obs = jax.eval_shape(jax.vmap(one_step), keys)[0]
    assert [each.shape for each in obs.values()] == [(8, *env.rules.obs_shape)] * env.rules.players
    with pytest.raises(ValueError, match="too many boards"):
        CoinGame(rules).seat("defect")


def test_a_seat_plays_on_a_mesh_of_automatic_axes_and_under_shard_map():
    mesh, keys = (
        AbstractMesh((2,), ("games",), (AxisType.Auto,)),
        jax.random.split(jax.random.key(0), 8),
    )
    games = jax.vmap(lambda key: play(GAME.reset(key)[0], 0)[1])
    split = {"in_specs": PartitionSpec("games"), "out_specs": PartitionSpec("games")}
    with jax.sharding.use_abstract_mesh(mesh):
        for each in (games, jax.shard_map(games, **split)):
            assert jax.eval_shape(each, keys).shape == (8,)


def test_a_batch_is_spread_over_a_mesh():
    mesh = AbstractMesh((2,), ("games",), (AxisType.Explicit,))
    spread = NamedSharding(mesh, PartitionSpec("games"))
    actions = jax.ShapeDtypeStruct((8,), jnp.int32, sharding=spread)

    def twice(actions):
        (state, _), *_ = play(GAME.reset(0, num_envs=8)[0], actions)
        return play(state, actions)[2]

    with jax.sharding.use_abstract_mesh(mesh):
        assert jax.eval_shape(twice, actions).sharding.spec[1] == "games"


@pytest.mark.slow
def test_a_legal_step_has_no_nan_and_goes_through_flax():
    serialization = pytest.importorskip("flax.serialization")
    game, actions = CoinGame(), (jnp.zeros(2, jnp.int32),) * 2
    with jax.debug_nans(True), jax.disable_jit(), jax.transfer_guard("disallow"):
        carry = game.step(game.reset(0, num_envs=2)[0], actions)
    back = serialization.from_bytes(
        jax.tree.map(jnp.zeros_like, carry), serialization.to_bytes(carry)
    )
    assert_same(jax.tree.leaves(back), jax.tree.leaves(carry))


@pytest.mark.parametrize("owner", [GAME, ENV, SEAT])
def test_settings_cannot_be_assigned(owner):
    for name in ("rules", "max_steps", "num_inner_steps"):
        with pytest.raises(AttributeError, match=f"{name} cannot be set"):
            setattr(owner, name, 1)
