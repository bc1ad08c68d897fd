"""FLAML's and Ray Tune's own searchers and schedulers, with no Ray running."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from coin_envs.trials import run
from tests.trials.parts import bowl, descent, interrupted, outcomes, search

ray = pytest.importorskip("ray")
flaml = pytest.importorskip("flaml")
optuna = pytest.importorskip("optuna")

from ray import tune  # noqa: E402
from ray.tune import schedulers  # noqa: E402
from ray.tune.search import ConcurrencyLimiter  # noqa: E402
from ray.tune.search.optuna import OptunaSearch  # noqa: E402

SEARCHERS = {
    "cfo": lambda **kw: flaml.CFO(space={"x": flaml.tune.uniform(-1, 1)}, seed=21, **kw),
    "blend": lambda **kw: flaml.BlendSearch(space={"x": flaml.tune.uniform(-1, 1)}, seed=21, **kw),
    "optuna": lambda **kw: OptunaSearch({"x": tune.uniform(-1, 1)}, seed=1, **kw),
}
SCHEDULERS = {
    "none": lambda **kw: None,
    "asha": lambda **kw: schedulers.ASHAScheduler(max_t=16, reduction_factor=2, **kw),
    "median": lambda **kw: schedulers.MedianStoppingRule(
        "training_iteration", grace_period=2, **kw
    ),
}
PAIRS = [("cfo", "asha"), ("blend", "median"), ("optuna", "asha")]
GOAL = {"metric": "loss", "mode": "min"}


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *args, **kwargs: pytest.fail("Ray was started"))


def troubled():
    """`descent`, but call 2 fails after a result, call 3 before any, and call 20 is hopeless."""
    calls = itertools.count(1)

    def objective(config):
        call = next(calls)
        for step, result in enumerate(descent(config)):
            if (call, step) in [(2, 1), (3, 0)]:
                raise ArithmeticError("diverged")
            yield {"loss": result["loss"] + 10 * (call == 20)}

    return objective


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("name", SEARCHERS)
def test_each_searcher_works_with_each_scheduler(name, scheduler):
    searcher, heard = SEARCHERS[name](**GOAL), []
    complete = searcher.on_trial_complete

    def listen(trial_id, result=None, error=False):
        heard.append((trial_id, error))
        complete(trial_id, result, error)

    searcher.on_trial_complete = listen
    study = run(troubled(), searcher, num_trials=30, scheduler=SCHEDULERS[scheduler]())
    assert len(study.trials) == 30 and study.trials[2].status == "ERROR"
    assert heard == [(t.trial_id, t.status == "ERROR") for t in study.trials]
    hopeless = study.trials[19]
    assert hopeless.stopped_early == (scheduler != "none")
    iterations = {"none": 8, "asha": 1, "median": 2}[scheduler]
    assert hopeless.last_result["training_iteration"] == iterations


def test_optuna_searches_as_it_does_by_itself():
    theirs = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=1))
    theirs.optimize(lambda trial: bowl({"x": trial.suggest_float("x", -1, 1)})["loss"], 30)
    ours = run(bowl, SEARCHERS["optuna"](), num_trials=30)
    assert [t.config for t in ours.trials] == [t.params for t in theirs.trials]
    assert ours.best.config == theirs.best_params


@pytest.mark.parametrize("name", ["cfo", "blend"])
def test_flaml_searches_as_it_does_under_its_own_runner(name):
    theirs = flaml.tune.run(
        bowl, search_alg=SEARCHERS[name](**GOAL), num_samples=30, verbose=0, **GOAL
    )
    ours = run(bowl, SEARCHERS[name](), num_trials=30)
    assert [t.config for t in ours.trials] == [t.config for t in theirs.trials]
    assert ours.best.config == theirs.best_config


def test_optuna_keeps_its_first_points_and_a_space_that_is_a_function():
    def space(trial):
        trial.suggest_float("x", -1, 1)

    study = run(bowl, OptunaSearch(space, points_to_evaluate=[{"x": 0.3}]), num_trials=2)
    assert study.best is study.trials[0] and study.best.config == {"x": 0.3}


def test_optuna_counts_failures_as_failures():
    searcher = SEARCHERS["optuna"](**GOAL)
    run(troubled(), searcher, num_trials=4)
    states = [trial.state.name for trial in searcher._ot_study.trials]
    assert states == ["COMPLETE", "FAIL", "FAIL", "COMPLETE"]


@pytest.mark.parametrize("given", [(), ("metric",), ("mode",)])
@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize(("name", "scheduler"), PAIRS)
def test_parts_that_are_told_the_goal_act_as_if_made_with_it(name, scheduler, mode, given):
    goal = {"metric": "loss", "mode": mode}
    told, made = (
        run(
            descent,
            SEARCHERS[name](**kw),
            num_trials=13,
            scheduler=SCHEDULERS[scheduler](**kw),
            **goal,
        )
        for kw in ({key: goal[key] for key in given}, goal)
    )
    assert outcomes(told) == outcomes(made)


def test_a_part_with_another_goal_is_named():
    with pytest.raises(ValueError, match="CFO has mode='max' for 'loss'"):
        run(bowl, SEARCHERS["cfo"](metric="loss", mode="max"))
    with pytest.raises(ValueError, match="Scheduler has mode='max'"):
        run(bowl, search(), scheduler=SCHEDULERS["asha"](mode="max"))
    with pytest.raises(ValueError, match="'score' that the searcher was given"):
        run(bowl, SEARCHERS["optuna"](metric="score", mode="max"))
    with pytest.raises(ValueError, match="storage="):
        run(bowl, SEARCHERS["optuna"](storage=optuna.storages.InMemoryStorage()))


def test_schedulers_that_need_checkpoints_are_refused_by_name():
    for scheduler in (
        schedulers.PopulationBasedTraining(hyperparam_mutations={"x": [1, 2]}),
        schedulers.HyperBandScheduler(),
        schedulers.HyperBandForBOHB(),
        schedulers.ResourceChangingScheduler(),
    ):
        with pytest.raises(ValueError, match=f"{type(scheduler).__name__} needs checkpoints"):
            run(descent, search(), scheduler=scheduler)


@pytest.mark.parametrize("kind", ["CFO", "BlendSearch"])
def test_flaml_runs_dry_on_a_small_space(kind):
    def make():
        return getattr(flaml, kind)(space={"x": flaml.tune.choice([0, 1, 2])}, **GOAL)

    theirs = flaml.tune.run(bowl, search_alg=make(), num_samples=50, verbose=0, **GOAL)
    ours = run(bowl, make(), num_trials=50)
    assert [t.config for t in ours.trials] == [t.config for t in theirs.trials]
    assert 0 < len(ours.trials) < 50


@pytest.mark.parametrize("name", SEARCHERS)
@pytest.mark.parametrize("limited", [False, True])
def test_searchers_work_side_by_side(name, limited):
    searcher = ConcurrencyLimiter(SEARCHERS[name](), 2) if limited else SEARCHERS[name]()
    with ThreadPoolExecutor(3) as pool:
        study = run(descent, searcher, num_trials=12, executor=pool)
    assert [t.status for t in study.trials] == ["TERMINATED"] * 12


@pytest.mark.parametrize(("name", "scheduler"), PAIRS)
def test_a_resumed_study_equals_one_that_never_stopped(name, scheduler, tmp_path):
    def call(objective, **kw):
        return run(
            objective, SEARCHERS[name](), num_trials=15, scheduler=SCHEDULERS[scheduler](), **kw
        )

    whole = call(descent)
    # A trial that the scheduler stops at once never gets as far as the interrupt.
    at = max(
        i for i, t in enumerate(whole.trials[:13], 1) if t.last_result["training_iteration"] > 1
    )
    with pytest.raises(KeyboardInterrupt):
        call(interrupted(descent, at), journal=tmp_path / "study.jsonl")
    objective = interrupted(descent, None)
    assert outcomes(call(objective, journal=tmp_path / "study.jsonl")) == outcomes(whole)
    assert len(objective.calls) == 16 - at


def test_an_unseeded_optuna_is_handed_the_old_trials(tmp_path):
    first, second = (OptunaSearch({"x": tune.uniform(-1, 1)}) for _ in range(2))
    with pytest.raises(KeyboardInterrupt):
        run(cut := interrupted(bowl, 4), first, num_trials=6, journal=tmp_path / "study.jsonl")
    study = run(interrupted(bowl), second, num_trials=6, journal=tmp_path / "study.jsonl")
    assert [t.config for t in study.trials[:4]] == cut.calls
    known = sorted(trial.value for trial in second._ot_study.trials)
    assert known == sorted(t.last_result["loss"] for t in study.trials)


@pytest.mark.filterwarnings("ignore:.*did not repeat the journal")
@pytest.mark.parametrize("name", SEARCHERS)
def test_the_very_same_objects_resume_as_in_a_notebook(name, tmp_path):
    searcher = ConcurrencyLimiter(SEARCHERS[name](), 1)
    options = {"num_trials": 8, "scheduler": SCHEDULERS["median"](), "journal": tmp_path / "j"}
    with pytest.raises(KeyboardInterrupt):
        run(cut := interrupted(descent, 4), searcher, **options)
    study = run(rest := interrupted(descent, None), searcher, **options)
    assert [t.config for t in study.trials] == cut.calls + rest.calls[1:]
    assert len(study.trials) == 8 and rest.calls[0] == cut.calls[-1]


def test_a_flaml_searcher_that_strays_from_the_journal_warns(tmp_path):
    run(bowl, SEARCHERS["cfo"](), num_trials=3, journal=tmp_path / "j")
    searcher = flaml.CFO(space={"x": flaml.tune.uniform(-1, 1)}, seed=22)
    with pytest.warns(UserWarning, match="did not repeat the journal"):
        assert len(run(bowl, searcher, num_trials=5, journal=tmp_path / "j").trials) == 5


@pytest.mark.parametrize("make", [flaml.CFO, flaml.BlendSearch, OptunaSearch])
def test_a_journal_of_another_space_is_refused(make, tmp_path):
    domains = tune if make is OptunaSearch else flaml.tune
    run(bowl, make(space={"x": domains.uniform(0.1, 1)}), num_trials=1, journal=tmp_path / "j")
    for domain in (domains.uniform(0.1, 2), domains.loguniform(0.1, 1)):
        with pytest.raises(ValueError, match="its space"):
            run(bowl, make(space={"x": domain}), journal=tmp_path / "j")


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("quniform", (0, 8, 1), (0, 8, 2)),
        ("randn", (0, 1), (0, 2)),
        ("qrandn", (0, 1, 1), (1, 1, 1)),
    ],
)
def test_a_journal_of_another_distribution_is_refused(kind, first, second, tmp_path):
    def call(arguments):
        searcher = flaml.CFO(space={"x": getattr(flaml.tune, kind)(*arguments)})
        return run(bowl, searcher, num_trials=1, journal=tmp_path / "j")

    assert outcomes(call(first)) == outcomes(call(first))
    with pytest.raises(ValueError, match="its sampling"):
        call(second)


def needs_steps(config):
    return {"loss": config["x"] + config["steps"]}


@pytest.mark.parametrize(
    "make",
    [
        lambda n: flaml.CFO(space={"x": flaml.tune.uniform(0, 1), "steps": n}),
        lambda n: flaml.BlendSearch(space={"x": flaml.tune.uniform(0, 1), "steps": n}),
        lambda n: OptunaSearch({"x": optuna.distributions.FloatDistribution(0, 1), "steps": n}),
        lambda n: OptunaSearch({"x": tune.uniform(0, 1), "steps": tune.choice([n])}),
    ],
)
def test_constants_reach_the_objective_and_the_journal(make, tmp_path):
    study = run(needs_steps, make(10), num_trials=4, journal=tmp_path / "j")
    assert [int(t.last_result["loss"] - t.config["x"] + 0.5) for t in study.trials] == [10] * 4
    with pytest.raises(ValueError, match="its space"):
        run(needs_steps, make(11), journal=tmp_path / "j")


def test_a_constant_that_optuna_dropped_is_named():
    with pytest.raises(ValueError, match=r"KeyError: 'steps'.*tune\.choice"):
        run(needs_steps, OptunaSearch({"x": tune.uniform(0, 1), "steps": 10}))


@pytest.mark.parametrize("same_object", [False, True])
def test_optuna_holds_each_trial_once_and_goes_on_as_if_it_had_not_stopped(same_object, tmp_path):
    storage, searcher = optuna.storages.InMemoryStorage(), None
    for count in (3, 3, 12, 14):
        if searcher is None or not same_object:
            searcher = SEARCHERS["optuna"](storage=storage, **GOAL)
        study = run(bowl, searcher, num_trials=count, journal=tmp_path / "j")
    assert [t.params for t in searcher._ot_study.trials] == [t.config for t in study.trials]
    assert outcomes(study) == outcomes(run(bowl, SEARCHERS["optuna"](), num_trials=14))


def test_optunas_storage_gets_a_trial_that_was_cut_off_once(tmp_path):
    storage, journal = optuna.storages.InMemoryStorage(), tmp_path / "j"
    with pytest.raises(KeyboardInterrupt):
        run(interrupted(bowl, 3), SEARCHERS["optuna"](storage=storage, **GOAL), journal=journal)
    for count in (4, 6):
        searcher = SEARCHERS["optuna"](storage=storage, **GOAL)
        study = run(interrupted(bowl), searcher, num_trials=count, journal=journal)
    complete = [t.params for t in searcher._ot_study.trials if t.values]
    assert complete == [t.config for t in study.trials]
    assert len({config["x"] for config in complete}) == 6
