"""Run kernels, which release the interpreter lock, on several threads."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from numbers import Integral
from typing import TypeVar

from joblib import cpu_count

from hedgerow.core.errors import require
from hedgerow.core.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

# Rows handed to a thread at a time: enough to keep a large tree in cache, few enough to stop soon on Ctrl-C.
BLOCK = 16_384

_QUICK_SECONDS, _MOST_AHEAD = 0.5, 2

_CORES = cpu_count()
_executors: dict[tuple[int, int], ThreadPoolExecutor] = {}
_worker = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """The number of threads that ``n_jobs`` means, by scikit-learn's convention."""
    if n_jobs is None:
        return 1
    require(isinstance(n_jobs, Integral) and n_jobs != 0, f"n_jobs={n_jobs!r}: give a thread count, or -1 for all")
    return int(n_jobs) if n_jobs > 0 else max(1, _CORES + 1 + int(n_jobs))


def _mark_worker() -> None:
    _worker.inside = True


def run_each(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, task: str | None = None
) -> list[Result]:
    """``work`` on every item, in order, with progress under the name ``task``. Nested calls stay on their thread."""
    if len(items) <= 1 or getattr(_worker, "inside", False):
        return [work(item) for item in items]
    if threads == 1:
        return list(track(map(work, items), len(items), task))
    # A forked child has none of its parent's threads, so it needs executors of its own.
    key = (os.getpid(), threads)
    executor = _executors.get(key) or _executors.setdefault(key, ThreadPoolExecutor(threads, "hedgerow", _mark_worker))
    futures = [executor.submit(work, item) for item in items]
    try:
        return list(track((future.result() for future in futures), len(items), task))
    finally:
        for future in futures:
            future.cancel()


def overlapped(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """``map(work, items)``, with the work done on another thread while this one fetches an item or uses a result.

    Slow work gains little from that, and stays here, where Ctrl-C stops it at once.
    """
    items = iter(items)
    for item in items:
        started = time.monotonic()
        result = work(item)
        quick = time.monotonic() - started < _QUICK_SECONDS
        yield result
        if quick and threads > 1:
            break
    waiting: deque[Future[Result]] = deque()
    executor = ThreadPoolExecutor(1, "hedgerow")
    try:
        for item in items:
            waiting.append(executor.submit(copy_context().run, work, item))
            if len(waiting) > _MOST_AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


def cut_evenly(count: int, most: int, threads: int = 1, least: int = 256) -> list[slice]:
    """Slices of ``range(count)`` of at most ``most`` items, in a multiple of ``threads`` if each keeps ``least``."""
    parts = max(1, -(-count // max(1, most)))
    if count >= least * threads:
        parts = -(-parts // threads) * threads
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
