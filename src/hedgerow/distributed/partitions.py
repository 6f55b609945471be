"""A table in parts that workers hold or read, whatever it comes from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import dask

from hedgerow.core.errors import HedgerowError
from hedgerow.encoding.options import ReadOptions, current_reading, reading_with


@dataclass(frozen=True)
class Place:
    """Where a partition lies in its table, and how the caller reads that table."""

    options: ReadOptions = field(default_factory=lambda: current_reading().options)
    from_file: bool = False
    rows_before: int = 0
    # Set where the rows before the partition are not known, so that messages count rows from its start.
    number: int | None = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Type cells as one process would, on a thread that does not have the caller's context."""
        with reading_with(self.options):
            reading = current_reading()
            reading.rows_before, reading.points_are_decimal = self.rows_before, self.from_file or None
            try:
                yield
            except HedgerowError as error:
                if self.number is None:
                    raise
                raise HedgerowError(f"Partition {self.number}: {error}") from None


@dataclass(frozen=True)
class Partition:
    """A delayed pandas or polars frame."""

    frame: Any
    place: Place

    def apply(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """The delayed result of ``work(frame, *arguments)``."""
        # Bound in advance, or Dask would search the place's fields for tasks.
        return dask.delayed(partial(_work_at, self.place, work))(self.frame, *arguments)


class Partitioned(Protocol):
    names: list[str]

    def partitions(self, columns: Sequence[str]) -> list[Partition]:
        """The parts in order, with at least these columns. They are cut at the same rows in every call."""

    def concat(self, parts: list[Any]) -> Any:
        """One frame or column from some rows of each partition."""

    def labels(self, column: Any) -> Any:
        """The target column as the model should get it."""


def _work_at(place: Place, work: Callable[..., Any], frame: Any, *arguments: Any) -> Any:
    with place.entered():
        return work(frame, *arguments)
