"""The built-in searchers."""

import itertools
import math

import numpy as np
import pytest

from coin_envs.trials import GridSearch, LogUniform, RandomSearch, Uniform


def draws(searcher, count):
    return [searcher.suggest(str(i)) for i in range(count)]


def test_a_grid_gives_each_combination_once_and_then_finishes():
    grid = GridSearch({"a": range(2), "b": [(8, 8), None], "c": np.array([1.5, 2.5]), "d": "adam"})
    product = itertools.product([0, 1], [(8, 8), None], [1.5, 2.5], ["adam"])
    expected = [dict(zip("abcd", row, strict=True)) for row in product]
    assert draws(grid, 10) == [*expected, "FINISHED", "FINISHED"]


def test_a_huge_grid_is_not_built():
    grid = GridSearch({f"x{i}": range(10) for i in range(40)})
    assert list(draws(grid, 13)[-1].values())[-3:] == [0, 1, 2]


def test_random_draws_follow_their_distributions_independently():
    space = {"u": Uniform(-2, 6), "lr": LogUniform(1e-5, 1e-1), "pick": [0, 1, 2, 3]}
    u, lr, pick = np.array([list(c.values()) for c in draws(RandomSearch(space), 4000)]).T
    for fraction in ((u + 2) / 8, (np.log10(lr) + 5) / 4):
        assert np.abs(np.sort(fraction) - np.linspace(0, 1, 4000)).max() < 0.03
        assert fraction.min() >= 0 and fraction.max() <= 1
    assert np.abs(np.bincount(pick.astype(int)) - 1000).max() < 100
    assert np.abs(np.corrcoef([u, np.log(lr), pick, np.roll(u, 1)]) - np.eye(4)).max() < 0.06


def test_a_seed_fixes_the_draws_and_near_seeds_share_none():
    a, again, b = (
        [config["x"] for config in draws(RandomSearch({"x": Uniform(0, 1)}, seed=seed), 50)]
        for seed in (1, np.int64(1), 2)
    )
    assert a == again and not set(a) & set(b)


def test_changing_a_config_leaves_the_space_alone():
    searcher = RandomSearch({"layers": [[8]]})
    searcher.suggest("a")["layers"].append(4)
    assert searcher.suggest("b") == {"layers": [8]}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RandomSearch({"x": (0, 1)}), r"'x'.*ambiguous.*\[0, 1\].*Uniform"),
        (lambda: GridSearch({"x": (0, 1)}), "ambiguous"),
        (lambda: RandomSearch({"x": []}), "no values"),
        (lambda: RandomSearch({"x": {1, 2}}), "must be a list"),
        (lambda: RandomSearch({1: [1]}), "strings"),
        (lambda: RandomSearch([1]), "must be a dict"),
        (lambda: RandomSearch({}, seed=-1), "seed"),
        (lambda: GridSearch({"x": Uniform(0, 1)}), "needs a list for 'x'"),
        (lambda: RandomSearch({"x": [0, Uniform(0, 1)]}), "'x' is or holds a distribution"),
        (lambda: GridSearch({"x": [{"lr": (Uniform(0, 1),)}]}), "'x' is or holds a distribution"),
        (lambda: Uniform(1, 0), "low < high"),
        (lambda: Uniform(0, math.inf), "finite"),
        (lambda: Uniform("0", 1), "must be a number"),
        (lambda: LogUniform(-5, -1), "not their exponents"),
    ],
)
def test_a_bad_space_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
