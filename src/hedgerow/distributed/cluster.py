"""Use a scheduler by its address, and turn the cluster's failures into one line."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from hedgerow.core.errors import HedgerowError, note
from hedgerow.core.settings import MAX_MODEL_BYTES

_TASKS_PER_THREAD = 2


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client that is not Dask's default: a generator that holds it must not redirect its caller's own work."""
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HedgerowError(f"Cannot reach a Dask scheduler at {address}: {_first_line(error)}.") from error
    try:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers yet; waiting for one.")
        yield client
    except KilledWorker as error:
        cause = "they may have too little memory for one row group"
        raise HedgerowError(f"Workers of {address} died again and again on the same rows; {cause}.") from error
    except (CancelledError, CommClosedError) as error:
        raise HedgerowError(f"Lost the Dask scheduler at {address}: {_first_line(error)}.") from error
    finally:
        client.close()


def start(client: Any, task: Any) -> Any:
    """The future of a task that may hold a model, whose size the user can do nothing about."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": MAX_MODEL_BYTES}):
        return client.compute(task)


def in_order(client: Any, tasks: Iterable[Any]) -> Iterator[Any]:
    """The results of ``tasks``. Only a few are started ahead, so that a slow reader does not fill the workers."""
    running: deque[Any] = deque()
    for task in tasks:
        running.append(client.compute(task))
        # Asked each time, because workers come and go.
        while len(running) > _TASKS_PER_THREAD * max(1, sum(client.nthreads().values())):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
