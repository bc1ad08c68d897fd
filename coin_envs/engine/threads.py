"""Run parts of a batch, or whole batches in order, on a small thread pool.

numba's own `parallel=True` is not used: under OpenMP a forked child dies, and its workqueue fails
under Python threads. Serial kernels that release the GIL are safe under both.
"""

import concurrent.futures
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from functools import cache
from typing import Any

from coin_envs._support.checks import check_int
from coin_envs.codegen.packed_params import WIDTH

BYTES_PER_THREAD = 2**22  # of observations; so many are worth a thread on most machines


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Pool(Executor):
    """A thread pool that still works when the main thread has ended.

    Python shuts down every `ThreadPoolExecutor` at that moment, although other threads may go on
    for a long time. From then on, a job runs at once on the thread that submits it.
    """

    def __init__(self, threads: int) -> None:
        self._executor: Executor | None = None
        with suppress(RuntimeError):  # after that moment, the class cannot even be imported
            self._executor = concurrent.futures.ThreadPoolExecutor(threads, "coin_envs")

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._executor is not None:
            try:
                return self._executor.submit(job, *args, **kwargs)
            except RuntimeError as error:
                if "cannot schedule new futures" not in str(error):
                    raise
        done: Future[Any] = Future()
        done.set_result(job(*args, **kwargs))
        return done

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._executor is not None:
            self._executor.shutdown(wait, cancel_futures=cancel_futures)


@cache
def pool() -> Pool:
    """Return this process's pool. A forked child inherits no threads, and so makes its own."""
    return Pool(usable_cores())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)


def split(games: int, obs_bytes: int, threads: int | None = None) -> list[tuple[int, int]]:
    """Return the range of games for each thread, cut at whole cache lines.

    By default the number of threads follows `obs_bytes`, the size of all the games' observations.
    """
    if threads is None:
        threads = max(1, min(usable_cores(), obs_bytes // BYTES_PER_THREAD))
    threads = check_int("threads", threads, 1)
    line = 2 * WIDTH  # a cache line holds one byte for each of so many games
    size = -(-games // (threads * line)) * line or 1
    return [(start, min(start + size, games)) for start in range(0, max(games, 1), size)]


def run(kernel: Callable[..., Any], parts: list[tuple[int, int]], *arrays: Any) -> list[Any]:
    """Return `kernel(start, stop, *arrays)` for each part.

    The calling thread runs the last part, and then those that no other thread has started.
    """
    if len(parts) == 1:
        return [kernel(*parts[0], *arrays)]
    others = [pool().submit(kernel, *part, *arrays) for part in parts[:-1]]
    try:
        last = kernel(*parts[-1], *arrays)
        pairs = zip(others, parts, strict=False)
        rest = [kernel(*part, *arrays) if job.cancel() else job.result() for job, part in pairs]
        return [*rest, last]
    except BaseException:
        wait([job for job in others if not job.cancel()])
        raise


def in_order(
    executor: Executor, play: Callable[[range], Any], jobs: Iterable[range], ahead: int
) -> Generator[Any, None, None]:
    """`executor.map`, but at most `ahead` jobs wait behind the next, which bounds the memory."""
    pending: deque[Future[Any]] = deque()
    try:
        for job in jobs:
            pending.append(executor.submit(play, job))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
