"""Steps of the coin room on one thread, observations included, beside SocialJax and a fill.

SocialJax's rows need a checkout of it, in the folder that COIN_ENVS_SOCIALJAX names.
"""

import os

import numpy as np
import pytest

from benchmarks.turns import Job
from coin_envs import CoinGameBatch

GAMES, STEPS = 1024, 20  # a call plays so many steps, which divide both presets' episodes
CHECKOUT = os.environ.get("COIN_ENVS_SOCIALJAX")
ACTIONS = np.random.default_rng(0).integers(7, size=(STEPS, 2, GAMES))


def batch_job(rules):
    games = CoinGameBatch(GAMES, rules=rules, threads=1)
    games.reset(seed=0)
    out, actions = games.step(ACTIONS[0]), list(ACTIONS)
    games.reset()

    def run():
        if out.truncated[0]:
            games.reset(out=out.obs)
        for action in actions:
            games.step(action, out=out)
        return out

    return Job(run, GAMES * STEPS)


def jax_job(rules):
    jax = pytest.importorskip("jax")
    from coin_envs.jax import CoinGame

    game, actions = CoinGame(rules), jax.numpy.asarray(ACTIONS)

    def step(carry, action):
        state, step = game.step(carry[0], action)
        return (*game.reset_where(state, step.truncated), step.rewards), None

    start = (*game.reset(0, num_envs=GAMES), jax.numpy.zeros((2, GAMES)))
    scan = jax.jit(lambda start: jax.lax.scan(step, start, actions)[0])
    return Job(lambda: jax.block_until_ready(scan(start))[1], GAMES * STEPS)


@pytest.fixture(scope="module")
def socialjax():
    """Its jitted and vmapped `step_env`, which resets too. `step` is under half as fast."""
    if not CHECKOUT:
        pytest.skip("COIN_ENVS_SOCIALJAX is not set")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(CHECKOUT)
        import jax
        import socialjax

    env = socialjax.make("coin_game", shared_rewards=False)
    keys, actions = jax.random.split(jax.random.key(0), GAMES), list(jax.numpy.asarray(ACTIONS[0]))
    state, step = jax.vmap(env.reset)(keys)[1], jax.jit(jax.vmap(env.step_env))
    return {"SocialJax": Job(lambda: jax.block_until_ready(step(keys, state, actions))[0], GAMES)}


@pytest.mark.tour
@pytest.mark.parametrize(("rules", "least"), [("meltingpot", 0.2), ("socialjax", 0.5)])
def test_beside_fill(compare, rules, least):
    job = batch_job(rules)
    memory = np.zeros(sum(array.nbytes for array in vars(job.run()).values()), np.uint8)
    fill = {"fill": Job(lambda: memory.fill(1), GAMES)}
    step, _ = compare(f"step, {rules}, {GAMES:,} games", job, fill, least=least, rounds=11)
    assert step.obs.reshape(2 * GAMES, -1).any(axis=1).mean() > 0.9 and memory.all()


@pytest.mark.tour
@pytest.mark.large
def test_beside_socialjax(compare, socialjax):
    what = f"step, socialjax, {GAMES:,} games"
    ours, theirs = compare(what, batch_job("socialjax"), socialjax, least=60, rounds=11)
    assert (ours.obs.swapaxes(0, 1).shape, ours.obs.dtype) == (theirs.shape, theirs.dtype)


@pytest.mark.tour
@pytest.mark.large
def test_jax_beside_socialjax(compare, socialjax):
    what = f"JAX scan, socialjax, {GAMES:,} games"
    ours, theirs = compare(what, jax_job("socialjax"), socialjax, rounds=11)
    assert (ours.swapaxes(0, 1).shape, ours.dtype) == (theirs.shape, theirs.dtype)
