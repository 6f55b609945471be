"""One progress bar for a file that is read in batches."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any, TypeVar

from hedgerow.core.progress import track

Batch = TypeVar("Batch")

_STEPS = 100


def track_file(batches: Iterator[Batch], task: str) -> Iterator[Batch]:
    """Yield the batches of ``read_batches``, and show how much of the file has been dealt with.

    A file of one batch gets no bar here, which leaves room for the finer one of the work on that batch.
    """
    from hedgerow.encoding.options import current_reading

    reading = current_reading()
    first = next(batches)
    if reading.share_read is None or reading.share_read > 1 - 1 / _STEPS:
        yield first
        yield from track(batches, None, task)
        return
    steps: Any = track(range(_STEPS), _STEPS, task)
    with closing(steps):
        done = next(steps)
        for batch in chain([first], batches):
            yield batch
            while done < min(int(reading.share_read * _STEPS), _STEPS - 1):
                done = next(steps)
