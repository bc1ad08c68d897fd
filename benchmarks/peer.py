"""JaxMARL's coin game, set up to run as fast as it can: keys and actions are made beforehand."""

from functools import cache

import pytest

from benchmarks.turns import Job

STEPS = 10  # one inner episode, with its reset


@cache
def jaxmarl_jobs(count: int) -> dict[str, Job]:
    """The ways to play an episode of `count` games: by jitted `vmap` steps, and by `scan`.

    Both call `step_env`. JaxMARL's `step` adds an outer reset, which would never be needed here.
    """
    jaxmarl = pytest.importorskip("jaxmarl", reason="the peer is not installed")
    import jax

    env = jaxmarl.make("coin_game")
    keys = jax.random.split(jax.random.key(0), (STEPS, count))
    moves = jax.random.randint(jax.random.key(1), (2, STEPS, count), 0, 5)
    inputs = keys, dict(zip(env.agents, moves, strict=True))
    obs, state = jax.vmap(env.reset)(keys[0])
    start = state, obs, {agent: jax.numpy.zeros(count) for agent in env.agents}

    @jax.jit
    def step(carry, given):
        obs, state, rewards, _, _ = jax.vmap(env.step_env)(given[0], carry[0], given[1])
        return (state, obs, rewards), None

    scan = jax.jit(lambda carry, inputs: jax.lax.scan(step, carry, inputs)[0])
    each_step = [jax.tree.map(lambda array, t=t: array[t], inputs) for t in range(STEPS)]

    def by_scan():
        return jax.block_until_ready(scan(start, inputs))[1]["0"]

    def by_steps():
        carry = start
        for given in each_step:
            carry, _ = step(carry, given)
        return jax.block_until_ready(carry)[1]["0"]

    steps = count * STEPS
    return {"JaxMARL, vmap": Job(by_steps, steps), "JaxMARL, scan": Job(by_scan, steps)}
