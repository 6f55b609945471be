"""A table in parts that workers hold or read, whatever it comes from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import dask

from hedgerow.core.errors import HedgerowError
from hedgerow.tables.options import Reading, current_reading, reading_with


@dataclass(frozen=True)
class Place:
    """Where a partition lies in its table, and how the caller reads that table."""

    reading: Reading
    # Set where the rows before the partition are not known, so that messages count rows from its start.
    number: int | None = None

    @classmethod
    def here(cls, *, rows_before: int = 0, number: int | None = None) -> "Place":
        caller = current_reading()
        return cls(Reading(caller.options, rows_before, caller.points_are_decimal), number)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Type cells as the caller would, on a thread that does not have the caller's context."""
        with reading_with(self.reading.options):
            own = current_reading()
            own.rows_before, own.points_are_decimal = self.reading.rows_before, self.reading.points_are_decimal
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
