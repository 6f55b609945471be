"""Progress bars for long work. They are off until ``show_progress`` turns them on."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.7
_LINE_SECONDS = 10.0
_shown: ContextVar[bool] = ContextVar("hedgerow_progress", default=False)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Within this block, long work shows a bar and the time left on standard error.

    Parameters
    ----------
    shown : bool, default=True
        False turns the bar off within the block.

    Returns
    -------
    context manager

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, show_progress
    >>> X, y = make_waveform(600, random_state=0)
    >>> with show_progress():
    ...     model = ConformalForestClassifier().fit(X, y)
    """
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[Item], total: int | None, task: str | None) -> Iterator[Item]:
    """Yield ``items``, and show how far ``task`` has come once it proves slow. Only the outermost task shows."""
    if task is None or not _shown.get():
        yield from items
        return
    started = first = printed = time.monotonic()
    bar = None
    with show_progress(False), ExitStack() as stack:
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            if done == 1:  # The first step may include loading kernels, so estimates start after it.
                first = now
            if done == 1 or now - first < _QUIET_SECONDS or done == total:
                continue
            if bar is None:
                from rich.console import Console
                from rich.progress import Progress

                console = Console(stderr=True)
                bar = Progress(console=console, transient=True, redirect_stdout=False)
                handle = bar.add_task(task, total=total)
                if console.is_terminal or console.is_jupyter:
                    stack.enter_context(bar)
            bar.update(handle, completed=done)
            if not bar.live.is_started and (printed == started or now - printed > _LINE_SECONDS):
                left = f" of {total}, about {(now - first) * (total - done) / (done - 1):.0f} s left" if total else ""
                bar.console.print(f"{task}: step {done}{left}", highlight=False, markup=False)
                printed = now
