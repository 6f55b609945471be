"""A table in parts that workers hold or read, and the scoring of one part."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import dask

from hedgerow.analysis.results import Request
from hedgerow.core.errors import HedgerowError, HedgerowWarning, collected_notes, rows_from
from hedgerow.core.types import Array
from hedgerow.encoding.containers import Table, view
from hedgerow.encoding.names import find_positions, kept_names
from hedgerow.encoding.options import ReadState


@dataclass(frozen=True)
class Partition:
    """A delayed pandas or polars frame. ``number`` is for messages, where the rows before it are not known."""

    frame: Any
    rows_before: int = 0
    number: int | None = None

    def apply(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """The delayed result of ``work(frame, *arguments)``."""
        # Bound in advance, or Dask would search the work's fields for tasks.
        return dask.delayed(partial(work_at, self.rows_before, self.number, work))(self.frame, *arguments)


def work_at(rows_before: int, number: int | None, work: Callable[..., Any], *arguments: Any) -> Any:
    """``work(*arguments)`` on a partition, with errors that say where in the table they are."""
    try:
        with rows_from(rows_before):
            return work(*arguments)
    except HedgerowError as error:
        if number is None:
            raise
        raise HedgerowError(f"Partition {number}: {error}") from None


class Partitioned(Protocol):
    """``empty`` has the table's columns and the way to read them, without rows."""

    empty: Table

    def partitions(self, columns: Sequence[str]) -> list[Partition]:
        """The parts in order, with at least these columns. They are cut at the same rows in every call."""

    def concat(self, parts: list[Any]) -> Any:
        """One frame or column from some rows of each partition."""

    def labels(self, column: Any) -> Any:
        """The target column as the model should get it."""


class Scored(NamedTuple):
    """A partition's results and notes, since a worker's warnings would not reach the user, and its conventions."""

    columns: dict[str, Array]
    notes: list[HedgerowWarning]
    state: ReadState


class Scorer:
    """A fitted model, set up to be copied to workers that score a table like ``empty``.

    ``blank`` has its results for no rows, ``kept`` is as ``kept_names`` gives it, ``needed`` names the columns to
    read, and ``reported`` has the topics that this copy's process has told the user of.
    """

    def __init__(self, model: Any, request: Request, empty: Table, keep: Any, for_file: bool) -> None:
        # Here, before any task runs, missing columns are refused and classes too small for alpha are noted.
        self.blank, names = (
            request.columns(model, empty, model.fitted_.rows(empty), for_file),
            list(empty.native.columns),
        )
        self.kept = kept_names(names, keep, self.blank)
        schema, given = model.fitted_.schema, empty.names
        wanted = schema.names and [schema.names[position] for position in schema.used]
        positions = find_positions(given, wanted) if given and wanted else range(len(names))
        self.needed = list(dict.fromkeys([*(names[position] for position in positions), *self.kept]))
        self.reported: set[Hashable] = set()
        self._options, self._points_are_decimal = empty.state.options, empty.state.points_are_decimal
        self._model, self._request, self._for_file = copy(model), replace(request, alpha=None), for_file
        alphas = dict(zip(model.fitted_.classes.tolist(), model.alphas(request.alpha).tolist(), strict=True))
        self._model.alpha = alphas if len(alphas) > 1 else alphas[0]
        self._model.n_jobs = 1  # Dask already runs a task on each core.

    def as_task(self) -> Any:
        """One task for all partitions: a worker fetches it once, and unlike scattered data it outlives a worker."""
        return dask.delayed(self, traverse=False)

    def assess(self, frame: Any) -> Scored:
        state = ReadState(self._options, points_are_decimal=self._points_are_decimal)
        with collected_notes() as notes:
            rows = self._model.fitted_.rows(table := view(frame, state)) if len(frame) else None
            columns = self.blank if rows is None else self._request.columns(self._model, table, rows, self._for_file)
        return Scored(columns, list(notes.values()), ReadState(shown=state.shown, assumed=state.assumed))
