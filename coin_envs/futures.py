"""Fetch and await `concurrent.futures` futures and Ray object refs alike, and run calls on Ray."""

import copy
import math
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any

from coin_envs._support.checks import check_int, check_number
from coin_envs._support.extras import require
from coin_envs._support.progress import progress_bar

__all__ = ["RayExecutor", "get", "wait"]

_POLL = 0.05  # seconds between looks at the deadline, the progress bar and Ray's health
_FETCH = 256  # finished refs fetched at once, which bounds the memory of results nobody wants


def get(data: Any) -> Any:
    """Wait for all the futures in a nested structure, and replace them with their results.

    Futures inside results are resolved too, with one `ray.get` for each level.

    Args:
        data: Any nesting of lists, tuples, named tuples and dict values. It is not changed.

    Returns:
        The same structure with results in place of futures. A part that holds no future is
        returned as the same object.

    Raises:
        Exception: The error of a task that failed, as soon as it is seen.
    """
    results: dict[Any, Any] = {}
    pending = _futures_in(data)
    while pending:
        # `wait` sees a failure on either side at once; a lone `ray.get` does so by itself.
        mixed = any(isinstance(future, Future) for future in pending)
        fetched = wait(pending, return_output=True) if mixed else _running_ray().get(pending)
        results.update(zip(pending, fetched, strict=True))
        found = _futures_in(fetched)
        pending = [future for future in found if future not in results]
    return _fill(data, results) if results else data


def wait(
    refs: Any, desc: str | None = None, return_output: bool = False, timeout: float | None = None
) -> Any:
    """Wait until some futures have finished. Neither a failure nor a timeout cancels the others.

    Args:
        refs: One future, a list of futures, or a list of groups of futures.
        desc: The label of a progress bar, which advances when a whole group is done.
        return_output: Whether to return the results.
        timeout: The most seconds to wait, for the whole call.

    Returns:
        With `return_output`, the results as one flat list, in input order. Otherwise `None`.

    Raises:
        TimeoutError: If the time runs out.
        Exception: The error of a task that failed, as soon as it is seen.
    """
    seconds = math.inf if timeout in (None, math.inf) else check_number("timeout", timeout)
    deadline = time.monotonic() + seconds
    groups = _groups(refs)
    missing = [len(group) for group in groups]
    members: dict[Any, list[int]] = {}
    for i, group in enumerate(groups):
        for future in group:
            members.setdefault(future, []).append(i)

    results = {}
    with progress_bar(desc, len(groups), delay=0) as advance:
        advance(missing.count(0))
        for future, result in _as_finished(list(members), deadline, partial(advance, 0)):
            if return_output:
                results[future] = result
            for i in members.pop(future):
                missing[i] -= 1
                if not missing[i]:
                    advance()
    if members:
        raise TimeoutError(f"{len(members)} future(s) still unfinished after {timeout} s")
    return [results[future] for group in groups for future in group] if return_output else None


class RayExecutor(Executor):
    """An executor that runs each call as a task on the Ray that you started with `ray.init`.

    If a worker dies, only its call fails, with Ray's `WorkerCrashedError`. The call is not run
    again unless you pass `max_retries`.

    Args:
        max_workers: The most calls that are with Ray at once. By default, as many as the cluster's
            CPUs hold. The others wait in a queue, where they can be cancelled.
        **options: Ray's task options, such as `num_cpus` or `num_gpus`.

    Raises:
        RuntimeError: If Ray is not running.
    """

    def __init__(self, *, max_workers: int | None = None, **options: Any) -> None:
        require("ray", "tune")
        ray = _running_ray()

        # A local function is pickled by value, so the workers need not have this package.
        def call(function: Callable[[], Any]) -> Any:
            return function()

        self._task = ray.remote(**{"max_retries": 0, **options})(call)
        if max_workers is None:
            cpus = ray.cluster_resources().get("CPU", 1)
            max_workers = max(1, int(cpus / (options.get("num_cpus") or 1)))
        self._max_workers = check_int("max_workers", max_workers, 1)
        # Imported only here, because the import fails once the main thread has ended.
        from concurrent.futures import ThreadPoolExecutor

        # A thread waits for each task, so cancelling and shutting down work as in a thread pool.
        self._threads = ThreadPoolExecutor(self._max_workers, thread_name_prefix="RayExecutor")

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Schedule `fn(*args, **kwargs)` on Ray, and return a `Future` of its result."""
        _running_ray()
        return self._threads.submit(self._run_on_ray, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Accept no more calls. Ray itself keeps running.

        Args:
            wait: Whether to return only when the remaining calls have finished.
            cancel_futures: Whether to cancel the calls that are still in the queue.
        """
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def _run_on_ray(self, function: Callable[[], Any]) -> Any:
        ray = _running_ray()
        future = self._task.remote(function).future()
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(_POLL):
            _running_ray()  # after `ray.shutdown` the future would stay pending for good
        try:
            return future.result()
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error


def _running_ray() -> Any:
    """The `ray` module. Nearly any call of it would start a Ray if none were running."""
    ray = sys.modules["ray"]
    if not ray.is_initialized():
        raise RuntimeError("Ray is not running; call ray.init() first")
    return ray


def _future_types() -> tuple[type, ...]:
    """No object ref can exist before someone has imported Ray."""
    ref = getattr(sys.modules.get("ray"), "ObjectRef", None)
    return (Future,) if ref is None else (Future, ref)


def _futures_in(data: Any) -> list[Any]:
    """The distinct futures in `data`."""
    kinds = _future_types()
    found: dict[Any, None] = {}
    seen, stack = set(), [data]
    while stack:
        item = stack.pop()
        if isinstance(item, kinds):
            found[item] = None
        elif isinstance(item, list | tuple | dict) and id(item) not in seen:
            seen.add(id(item))
            stack.extend(item.values() if isinstance(item, dict) else item)
    return list(reversed(found))


def _fill(data: Any, results: dict[Any, Any]) -> Any:
    """`data` with `results` in place of its futures, in containers of the same types."""
    kinds = _future_types()

    def fill(item: Any) -> Any:
        while isinstance(item, kinds):
            item = results[item]
        if not isinstance(item, list | tuple | dict):
            return item
        entries = item.items() if isinstance(item, dict) else enumerate(item)
        changes = {key: new for key, old in entries if (new := fill(old)) is not old}
        if not changes:
            return item
        if isinstance(item, tuple):
            values = [changes.get(i, old) for i, old in enumerate(item)]
            return getattr(item, "_make", type(item))(values)
        filled = copy.copy(item)
        for key, new in changes.items():
            filled[key] = new
        return filled

    return fill(data)


def _groups(refs: Any) -> list[list[Any]]:
    """`refs` as groups, in which a lone future is a group of one."""
    kinds = _future_types()

    def listed(item: Any) -> list[Any]:
        many = isinstance(item, Iterable) and not isinstance(item, (str, bytes, *kinds))
        return list(item) if many else [item]

    groups = [listed(item) for item in listed(refs)]
    for group in groups:
        for item in group:
            if not isinstance(item, kinds):
                raise TypeError(
                    "wait takes a future, a list of futures or a list of groups of futures, "
                    f"but found {type(item).__name__}; get() takes any nesting and plain values"
                )
    return groups


def _as_finished(
    futures: list[Any], deadline: float, on_idle: Callable[[], None]
) -> Iterator[tuple[Any, Any]]:
    """Yield (future, result) as each finishes, until `deadline`. A failed one raises.

    Each future reports once, by a callback: calling `ray.wait` on the rest after each would
    cost the square of their number.
    """
    local = [future for future in futures if isinstance(future, Future)]
    refs = [future for future in futures if not isinstance(future, Future)]
    if refs:
        # Ray's callbacks come late even for finished tasks, too late for a timeout of zero.
        ready, refs = _running_ray().wait(refs, num_returns=len(refs), timeout=0)
        for start in range(0, len(ready), _FETCH):
            chunk = ready[start : start + _FETCH]
            yield from zip(chunk, _running_ray().get(chunk), strict=True)

    inbox: queue.SimpleQueue[tuple[Any, Future[Any]]] = queue.SimpleQueue()
    unseen = {*local, *refs}
    for future in (*local, *refs):
        source = future if isinstance(future, Future) else future.future()
        source.add_done_callback(partial(lambda key, done: inbox.put((key, done)), future))

    while unseen:
        pause = max(0.0, min(_POLL, deadline - time.monotonic()))
        while refs and refs[-1] not in unseen:
            refs.pop()
        # Inside a task, only blocking in Ray lends the task's CPU to those that it waits for.
        if refs and inbox.empty() and not _running_ray().wait(refs[-1:], timeout=pause)[0]:
            pause = 0
        try:
            future, done = inbox.get(timeout=pause)
        except queue.Empty:
            if time.monotonic() >= deadline:
                return
            on_idle()
        else:
            unseen.remove(future)
            yield future, done.result()
