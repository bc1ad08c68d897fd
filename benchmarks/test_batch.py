"""Game steps a second through the public API, beside JaxMARL and beside filling memory."""

import numpy as np
import pytest

from benchmarks.peer import jaxmarl_jobs
from benchmarks.stepping import episode, random_actions, step_job
from benchmarks.turns import Job
from coin_envs import CoinGameBatch, make_rules
from coin_envs.engine.threads import usable_cores
from tests.games import TWO_PLAYER_PRESETS

TOUR, LARGE = pytest.mark.tour, pytest.mark.large
SIZES = [
    pytest.param(1, marks=LARGE),
    16,
    *(pytest.param(count, marks=[TOUR, LARGE]) for count in (256, 4096, 65_536)),
]
# Byte observations, unequal seats, and float32 observations.
QUOTED = ("default", "asymmetric", "loqa")


def rounds(count):
    return 11 if count <= 4096 else 5  # JaxMARL takes a second for a round of the largest size


@pytest.mark.parametrize("count", SIZES)
def test_beside_jaxmarl(compare, count):
    what, least = f"step, jaxmarl, {count:,} games", {4096: 95, 65_536: 100}.get(count)
    job = step_job("jaxmarl", count)
    ours, *theirs = compare(what, job, jaxmarl_jobs(count), least=least, rounds=rounds(count))
    assert ours.truncated.all() and all(obs.shape == (count, 36) for obs in theirs)


@pytest.mark.parametrize("count", SIZES)
def test_jax_beside_jaxmarl(compare, count):
    jax = pytest.importorskip("jax")
    from coin_envs.jax import CoinGame

    game = CoinGame("jaxmarl")
    actions = jax.numpy.asarray(random_actions(game.rules, count))

    def step(carry, action):
        state, step = game.step(carry[0], action)
        return (*game.reset_where(state, step.truncated), step.rewards), None

    start = (*game.reset(0, num_envs=count), jax.numpy.zeros((2, count)))
    scan = jax.jit(lambda start, actions: jax.lax.scan(step, start, actions)[0])
    job = Job(lambda: jax.block_until_ready(scan(start, actions))[1], count * len(actions))
    what, least = f"JAX scan, jaxmarl, {count:,} games", 5 if count >= 4096 else None
    obs, *_ = compare(what, job, jaxmarl_jobs(count), least=least, rounds=rounds(count))
    assert obs.sum() == 8 * count


@pytest.mark.parametrize(
    ("rules", "count"),
    [
        *(
            pytest.param(rules, 4096, marks=TOUR if rules in QUOTED else ())
            for rules in TWO_PLAYER_PRESETS
        ),
        *(pytest.param(rules, 65_536, marks=LARGE) for rules in ("default", "loqa")),
    ],
)
def test_beside_fill(compare, rules, count):
    """Filling as many bytes as a step returns shows how long the writing takes one thread."""
    least = {4096: 1 / 20, 65_536: 1 / 6}[count]
    job = step_job(rules, count, threads=1)
    memory = np.zeros(sum(array.nbytes for array in vars(job.run()).values()), np.uint8)
    fill = {"fill": Job(lambda: memory.fill(1), count)}
    step, _ = compare(f"step, {rules}, {count:,} games", job, fill, least=least)
    assert step.truncated.all() and memory.all()


@LARGE
def test_a_batch_larger_than_the_caches(compare):
    large, smaller = step_job("jaxmarl", 655_360), {"65,536 games": step_job("jaxmarl", 65_536)}
    steps = compare("step, jaxmarl, 655,360 games", large, smaller, least=1 / 2)
    assert all(step.truncated.all() for step in steps)


@pytest.mark.parametrize("name", ["jaxmarl", pytest.param("loqa", marks=LARGE)])
@pytest.mark.parametrize(
    "count", [8192, *(pytest.param(2**bits, marks=LARGE) for bits in range(14, 19))]
)
def test_the_default_threads_beside_the_best(compare, name, count):
    rules, cores = make_rules(name, max_steps=10), usable_cores()
    numbers = sorted({min(2**bits, cores) for bits in range(cores.bit_length() + 1)})
    fixed = {f"threads={n}": step_job(rules, count, n) for n in numbers}
    what = f"default threads, {name}, {count:,} games"
    ours, *theirs = compare(what, step_job(rules, count), fixed, least=1 / 1.15, rounds=11)
    assert all(step.truncated.all() for step in (ours, *theirs))


@pytest.mark.parametrize("beside", ["fill", "JaxMARL"])
def test_cuda(compare, beside):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    if beside == "JaxMARL" and pytest.importorskip("jax").default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    count = 2**20
    games = CoinGameBatch(count, rules="jaxmarl", device="cuda")
    actions = torch.tensor(random_actions(games.rules, count), device="cuda")
    run = episode(games, actions)
    out = run()
    size = sum(tensor.nbytes for tensor in vars(out).values())
    memory = torch.zeros(size, dtype=torch.uint8, device="cuda")

    def as_graph(work):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        return Job(lambda: (graph.replay(), torch.cuda.synchronize()), count * len(actions))

    if beside == "fill":
        theirs, least = {"fill": as_graph(lambda: [memory.fill_(1) for _ in actions])}, 1 / 2
    else:
        theirs, least = jaxmarl_jobs(count), 10
    compare(f"CUDA, jaxmarl, {count:,} games", as_graph(run), theirs, least=least)
    assert out.truncated.all()
