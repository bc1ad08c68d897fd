import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coin_envs.datasets import split_bounds

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "splits",
    [
        "80,10,10",
        "8/1/1",
        "80%,10%,10%",
        " 80 % , 10 %, 10 %\n",
        "80/10/10%",
        "8 : 1 : 1",
        "80 10  10",
        ".8, .1, 1e-1",
        "[0.8, 0.1, 0.1]",
        (0.8, 0.1, 0.1),
        ["80", "10", "10"],
        [Fraction(4, 5), Decimal("0.1"), np.float32(0.1)],
        np.array([8, 1, 1]),
    ],
)
def test_spellings(splits):
    assert split_bounds(splits, 1000) == (0, 800, 900, 1000)


@pytest.mark.parametrize(
    ("splits", "total", "bounds"),
    [
        ("0.9, 0.1", 1000, (0, 900, 1000, 1000)),
        ("100", 7, (0, 7, 7, 7)),
        ("0,100", 7, (0, 0, 7, 7)),
        ("90,05,05", 100, (0, 90, 95, 100)),
        ("1,0,1", 7, (0, 4, 4, 7)),
        ("1,1,1", 10, (0, 4, 7, 10)),
        ("33%,33%,33%", 11, (0, 4, 8, 11)),
        ("5,3,2", 9, (0, 4, 7, 9)),
        ((0.7, 0.2, 0.1), 15, (0, 11, 14, 15)),
        ("1,1", 10**30 + 1, (0, 5 * 10**29 + 1, 10**30 + 1, 10**30 + 1)),
    ],
)
def test_rounding(splits, total, bounds):
    assert split_bounds(splits, total) == bounds


@given(st.lists(st.integers(0, 50), min_size=3, max_size=3).filter(any), st.integers(0, 200))
def test_each_split_is_within_one_of_its_share(weights, total):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        sizes = np.diff(split_bounds(weights, total))
    assert sizes.sum() == total
    assert (abs(sizes * sum(weights) - np.multiply(weights, total)) < sum(weights)).all()
    assert len(warned) == (np.greater(weights, 0) & (sizes == 0)).sum()


def test_the_warning_points_at_the_caller():
    with pytest.warns(UserWarning, match="valid split") as warned:
        assert split_bounds("98,2", 9) == (0, 9, 9, 9)
    assert [each.filename for each in warned] == [__file__]


@pytest.mark.parametrize(
    ("splits", "why"),
    [
        ("80,-10,30", "negative"),
        ([1, -0.5], "negative"),
        ("inf,1", "finite"),
        ([1, float("nan")], "finite"),
        ("0,0", "zero"),
        ("1,1,1,1", "one to three"),
        ([], "one to three"),
        ("", "empty"),
        ("80,,20", "empty"),
        ("80,20,", "empty"),
        ("80,10/10", "mixes separators"),
        ("80 10,10", "mixes separators"),
        ("0,9/0,1", "points for decimals"),
        ("8,000,500", "grouping digits"),
        ("0.8,20%", "mixes percentages"),
        ("80%,10%", "add up to 100"),
        ("80%,30%", "add up to 100"),
        ((0.8, 0.1), "add up to 1;"),
        ("80-10-10", "as in 80,10,10"),
        ("80;10;10", "as in 80,10,10"),
        ("train=80,test=20", "as in 80,10,10"),
        ("80%%,20", "finite"),
        ("%", "finite"),
        ("1e999999999,1", "finite"),
        ("9" * 10_000, "longer than"),
        ([True, False], "finite"),
        ([None], "finite"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refused(splits, why):
    with pytest.raises(ValueError, match=why):
        split_bounds(splits, 100)


@pytest.mark.parametrize("splits", [0.8, None, {80, 20}, {"train": 1}, b"80"])
def test_wrong_type(splits):
    with pytest.raises(TypeError, match="splits must be"):
        split_bounds(splits, 100)
