"""`get`, `wait`, `RayExecutor` and what runs on it. One file, so that Ray starts only once."""

import concurrent.futures
import os
import threading
import time
from collections import namedtuple

import pytest

from coin_envs.futures import RayExecutor, get, wait
from coin_envs.trials import GridSearch, run
from tests.datasets.parts import same_files_on
from tests.trials import parts

pytestmark = pytest.mark.ray
pytest.importorskip("ray")

Point = namedtuple("Point", "x y")


@pytest.fixture
def gate(tmp_path):
    """(hold, release): `hold(value)` returns `value` once `release()` has been called."""
    path = tmp_path / "open"

    def hold(value=None):
        while not path.exists():
            time.sleep(0.01)
        return value

    yield hold, path.touch
    path.touch()


def test_get_fetches_each_level_of_refs_in_one_call(ray_cluster, monkeypatch):
    ray, calls = ray_cluster, []
    real_get = ray.get
    monkeypatch.setattr(ray, "get", lambda refs: calls.append(len(refs)) or real_get(refs))
    refs = [ray.put(i) for i in range(50)]
    data = {"all": refs, "point": Point(refs[1], "y"), "deep": (ray.put([ray.put(7)]),)}
    assert get(data) == {"all": list(range(50)), "point": Point(1, "y"), "deep": ([7],)}
    assert calls == [51, 1]


def test_refs_and_futures_mix(ray_cluster):
    ray = ray_cluster
    ref = ray.remote(lambda: 2).remote()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        future = pool.submit(ray.put, 3)
        assert get([ref, future]) == [2, 3]
        assert wait([[ref, pool.submit(int)], [], ref], return_output=True) == [2, 0, 2]


def test_wait_times_out_and_can_wait_again(ray_cluster, gate):
    hold, release = gate
    slow, quick = ray_cluster.remote(hold).remote("slow"), ray_cluster.put("quick")
    with pytest.raises(TimeoutError, match="1 future"):
        wait([slow, quick], timeout=0.1)
    threading.Timer(0.1, release).start()
    assert wait([slow, quick, slow], return_output=True) == ["slow", "quick", "slow"]
    assert wait([slow, quick], return_output=True, timeout=0) == ["slow", "quick"]


def test_a_failed_task_raises_while_another_still_runs(ray_cluster, gate):
    ray = ray_cluster
    refs = [ray.remote(gate[0]).remote(), ray.remote(lambda: {}["lost"]).remote()]
    for call in (lambda: wait(refs, timeout=60), lambda: wait(refs, timeout=0), lambda: get(refs)):
        with pytest.raises(KeyError, match="lost"):
            call()


def test_a_task_that_holds_every_cpu_can_wait_for_its_own_tasks(ray_cluster):
    ray = ray_cluster

    @ray.remote(num_cpus=2)
    def outer():
        return wait([ray.remote(lambda: 5).remote()], return_output=True, timeout=60)

    assert get(outer.remote()) == [5]


def test_the_executor_keeps_the_standard_contract(ray_cluster):
    with RayExecutor() as executor:
        assert isinstance(executor, concurrent.futures.Executor)
        assert list(executor.map(pow, range(20), [2] * 20)) == [i * i for i in range(20)]
        assert executor.submit(dict, fn=1, self=2).result() == {"fn": 1, "self": 2}
        pids = [executor.submit(os.getpid) for _ in range(3)]
        assert os.getpid() not in [f.result() for f in concurrent.futures.as_completed(pids)]
        error = executor.submit(int, "x").exception()
        assert type(error) is ValueError and "\n" not in str(error)
        assert "serialize" in str(executor.submit(id, threading.Lock()).exception())
        last = executor.submit(time.sleep, 0.1)
    assert last.done() and ray_cluster.is_initialized()
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(int)


def test_a_cancelled_call_never_runs(ray_cluster, gate, tmp_path):
    hold, release = gate
    with RayExecutor(max_workers=1) as executor:
        first = executor.submit(hold, "first")
        second = executor.submit((tmp_path / "ran").touch)
        assert second.cancel()
        release()
    assert first.result() == "first" and not (tmp_path / "ran").exists()


def test_a_dead_worker_fails_its_own_call_once(ray_cluster, tmp_path):
    def die():
        with open(tmp_path / "runs", "a") as file:
            file.write("x")
        os._exit(1)

    with RayExecutor() as executor:
        dead, alive = executor.submit(die), executor.submit(abs, -1)
        with pytest.raises(ray_cluster.exceptions.WorkerCrashedError):
            wait([alive, dead])
        assert get([alive, executor.submit(abs, -2)]) == [1, 2]
    assert (tmp_path / "runs").read_text() == "x"


def test_a_bad_option_is_named(ray_cluster):
    with pytest.raises(ValueError, match="num_cups"):
        RayExecutor(num_cups=1)
    with pytest.raises(ValueError, match="max_workers"):
        RayExecutor(max_workers=0)


def test_a_dataset_is_recorded_on_ray(ray_cluster, tmp_path):
    assert same_files_on(RayExecutor(), tmp_path)


@pytest.fixture
def objectives_travel_by_value(ray_cluster):
    """Workers cannot import the tests."""
    ray_cluster.cloudpickle.register_pickle_by_value(parts)
    yield
    ray_cluster.cloudpickle.unregister_pickle_by_value(parts)


def grid():
    return GridSearch({"x": [1, 2, 3]})


def test_trials_run_on_ray_as_they_do_here(objectives_travel_by_value):
    with RayExecutor() as executor:
        study = run(parts.fragile, grid(), executor=executor)
    assert parts.outcomes(study) == parts.outcomes(run(parts.fragile, grid()))
    assert os.getpid() not in {t.last_result["pid"] for t in study.trials}


def test_a_worker_that_dies_fails_its_trial_alone(objectives_travel_by_value):
    with RayExecutor() as executor:
        study = run(parts.fatal, grid(), executor=executor)
    assert [t.status for t in study.trials] == ["TERMINATED", "ERROR", "TERMINATED"]
    assert "WorkerCrashedError" in study.trials[1].error


def test_the_same_objective_runs_under_ray_tune(objectives_travel_by_value, tmp_path):
    tune = pytest.importorskip("ray.tune")
    results = tune.Tuner(
        parts.descent,
        param_space={"x": tune.grid_search([0, 1])},
        tune_config=tune.TuneConfig(metric="loss", mode="min", reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()
    study = run(parts.descent, GridSearch({"x": [0, 1]}))
    for theirs, ours in zip(results, study.trials, strict=True):
        for key in ("loss", "training_iteration"):
            assert theirs.metrics[key] == ours.last_result[key]
    assert results.get_best_result().config == study.best.config


def test_nothing_starts_ray_again_after_it_is_shut_down(ray_cluster, gate, monkeypatch):
    """This ends the module's Ray, so it stays last."""
    ray = ray_cluster
    ref, executor = ray.put(1), RayExecutor(max_workers=1)
    executor.submit(int).result()
    cut_off, queued = executor.submit(gate[0]), executor.submit(int)
    with pytest.raises(TimeoutError):
        wait(cut_off, timeout=0.3)
    monkeypatch.setattr(ray, "init", lambda *args, **kwargs: pytest.fail("Ray was started"))
    ray.shutdown()
    assert cut_off.exception(timeout=30) is not None
    for call in (
        RayExecutor,
        lambda: queued.result(timeout=30),
        lambda: executor.submit(int),
        lambda: get(ref),
        lambda: wait(ref),
    ):
        with pytest.raises(RuntimeError, match=r"ray\.init"):
            call()
