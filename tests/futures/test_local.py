"""`get` and `wait` on the standard library's futures."""

import subprocess
import sys
import threading
from collections import OrderedDict, defaultdict, namedtuple
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coin_envs import futures
from coin_envs.futures import get, wait

Point = namedtuple("Point", "x y")


def done(value):
    future = Future()
    future.set_result(value)
    return future


def failed(error):
    future = Future()
    future.set_exception(error)
    return future


def nest(pairs):
    """Containers of (with futures, without) pairs, as such a pair."""
    lists = st.lists(pairs, max_size=3)
    return st.one_of(
        lists.map(lambda ps: ([p[0] for p in ps], [p[1] for p in ps])),
        lists.map(lambda ps: (tuple(p[0] for p in ps), tuple(p[1] for p in ps))),
        lists.map(lambda ps: tuple({i: p[k] for i, p in enumerate(ps)} for k in (0, 1))),
        st.tuples(pairs, pairs).map(lambda ps: tuple(Point(ps[0][k], ps[1][k]) for k in (0, 1))),
        pairs.map(lambda p: (done(p[0]), p[1])),
    )


@given(st.recursive((st.integers() | st.text() | st.none()).map(lambda v: (v, v)), nest))
def test_get_resolves_any_nesting_and_keeps_the_types(pair):
    data, expected = pair
    before = repr(data)
    assert repr(get(data)) == repr(expected)
    assert repr(data) == before


def test_get_keeps_dict_subclasses():
    ordered, default = get([OrderedDict(b=done(1), a=2), defaultdict(list, a=done(3))])
    assert repr(ordered) == repr(OrderedDict(b=1, a=2))
    assert (default["a"], default["new"]) == (3, [])


def test_get_leaves_plain_values_alone():
    array, plain, loop = np.arange(3), [1, {"a": (2,)}], []
    loop.append(loop)
    assert get(loop) is loop
    result = get([array, plain, done(array)])
    assert result[0] is array and result[1] is plain and result[2] is array


def test_get_raises_without_waiting_for_the_rest():
    with pytest.raises(KeyError, match="lost"):
        get({"never": Future(), "bad": [failed(KeyError("lost"))]})


def test_wait_returns_results_flat_in_input_order():
    a, b, c = done(1), done([2]), done(None)
    assert wait(a, return_output=True) == [1]
    assert wait([b, a], return_output=True) == [[2], 1]
    assert wait([[c, a], [], (a, a), b], return_output=True) == [None, 1, 1, 1, [2]]
    assert wait((f for f in (a, b)), return_output=True) == [1, [2]]
    assert wait([], return_output=True) == wait([[]], return_output=True) == []
    assert wait([a, b], timeout=0) is None


def test_a_tick_comes_when_a_whole_group_is_done_in_whatever_order(monkeypatch):
    a, b, c, d = (Future() for _ in range(4))
    to_finish, ticks = [a, d, c, b], []

    @contextmanager
    def bar(description, total, delay):
        def advance(n=1):
            ticks.extend([[f.done() for f in (a, b, c, d)]] * n)
            if n == 0 and to_finish:
                to_finish.pop(0).set_result(None)

        assert total == 3
        yield advance

    monkeypatch.setattr(futures, "progress_bar", bar)
    wait([[a, b], [], [c, d, d]], desc="groups")
    assert ticks == [[False] * 4, [True, False, True, True], [True] * 4]


def test_progress_goes_to_standard_error_only_with_desc(capsys):
    wait([done(1)])
    assert capsys.readouterr() == ("", "")
    wait([[done(1), done(2)], [], [done(3)]], desc="[b]shards")
    out, err = capsys.readouterr()
    assert out == "" and "[b]shards" in err and "3/3" in err


@pytest.mark.parametrize("return_output", [False, True])
def test_a_failure_raises_while_others_still_run(return_output):
    late = Future()
    threading.Timer(0.02, late.set_exception, [KeyError("lost")]).start()
    with pytest.raises(KeyError, match="lost"):
        wait([Future(), [late]], return_output=return_output, timeout=30)


def test_a_cancelled_future_raises():
    future = Future()
    future.cancel()
    with pytest.raises(CancelledError):
        wait([future], timeout=30)


def test_the_timeout_is_one_deadline_for_the_whole_call():
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        steady = [pool.submit(stop.wait, 0.03) for _ in range(200)]
        with pytest.raises(TimeoutError, match=r"unfinished after 0\.15 s"):
            wait(steady, timeout=0.15)
        stop.set()
    assert not any(future.cancelled() for future in steady)


@pytest.mark.parametrize("refs", [3, "abc", None, [done(1), 2], [[[done(1)]]]])
def test_wait_refuses_what_is_not_a_future(refs):
    with pytest.raises(TypeError, match="wait takes a future"):
        wait(refs)


@pytest.mark.parametrize("timeout", [-1, float("nan"), "3", True])
def test_wait_refuses_a_bad_timeout(timeout):
    with pytest.raises((TypeError, ValueError), match="timeout must be"):
        wait([], timeout=timeout)


def test_ray_is_optional_also_in_a_thread_that_outlives_the_script():
    code = """
import sys, threading
threading.main_thread().join()
from concurrent.futures import Future
from coin_envs.futures import RayExecutor
from coin_envs.futures import get
from coin_envs.futures import wait
future = Future()
future.set_result(1)
assert get([future]) == wait(future, return_output=True) == [1]
assert "ray" not in sys.modules
sys.modules["ray"] = None
RayExecutor()
"""
    script = f"import threading; threading.Thread(target=exec, args=({code!r}, {{}})).start()"
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "coin-envs[tune]" in child.stderr.splitlines()[-1]
