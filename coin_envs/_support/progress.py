"""A progress bar on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def progress_bar(
    description: str | None, total: int | None, *, delay: float = 0.5
) -> Iterator[Callable[..., Any]]:
    """Yield a function `advance(n=1)`, which counts n more items as done.

    Args:
        description: What is being counted. With `None` there is no bar.
        total: How many items there are, or `None` if that is not known.
        delay: The seconds to wait before the bar appears, so that quick work shows none.
    """
    if description is None or sys.stderr is None:
        yield lambda n=1: None
        return
    from tqdm import tqdm

    # By default tqdm starts a thread, which makes a fork unsafe, and takes a multiprocessing
    # lock, after which the caller could no longer choose a start method.
    class Bar(tqdm):
        monitor_interval, _lock = 0, threading.RLock()

    timing = {"delay": delay, "mininterval": 0.5, "miniters": 0}
    with Bar(desc=description, total=total, file=_Stderr(), dynamic_ncols=True, **timing) as bar:
        yield bar.update


class _Stderr:
    """Standard error, except that a closed terminal or pipe does not stop the work."""

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError):
            print(text, end="", file=sys.stderr, flush=True)

    def flush(self) -> None:
        """Do nothing, because `write` has flushed."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)
