"""A progress bar on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    description: str | None, total: int | None, *, delay: float = 1.0
) -> Iterator[Callable[..., None]]:
    """Yield a function `advance(n=1)`, which counts n more items as done.

    The bar is redrawn from `advance`, not from a thread, so that the work may fork.

    Args:
        description: What is being counted. With `None` there is no bar.
        total: How many items there are, or `None` if that is not known.
        delay: The seconds to wait before the bar appears, so that quick work shows none.
    """
    if description is None:
        yield lambda n=1: None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task(description, total=total)
    due = time.monotonic() + delay
    pending = 0

    def advance(n: int = 1) -> None:
        nonlocal due, pending
        pending += n
        if time.monotonic() >= due:
            bar.advance(task, pending)
            bar.start()
            bar.refresh()
            due, pending = time.monotonic() + 0.1, 0

    advance(0)
    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.advance(task, pending)
            bar.stop()
