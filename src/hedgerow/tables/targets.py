"""Read a target that is a quantity, as any column of numbers is read."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.core.errors import HedgerowError, RowError, collected_notes, require
from hedgerow.core.types import Floats
from hedgerow.encoding.column import BOOLEAN, NUMBER, Column
from hedgerow.encoding.containers import Table, view
from hedgerow.encoding.schema import Schema
from hedgerow.tables.labels import one_column

# The sum of a few hundred such values is still finite.
_LARGEST = 1e305
_NAME = "y"


def learn_targets(y: Any) -> tuple[Column, Floats]:
    """How the values of ``y`` are written, and those values. None may be missing."""
    require(y is not None, "ConformalForestRegressor requires y to be passed, but the target y is None.")
    table, column = _as_table(y), Column(NUMBER)
    require(table.n_rows, "There are no targets: y is empty.")
    # Reading it as numbers, next, names the cell that is none.
    with collected_notes(), suppress(HedgerowError):
        learnt = Schema.learn(table, keep=[0]).every_column[0]
        column = learnt if learnt.kind in (NUMBER, BOOLEAN) and not learnt.empty else column
    values = _values(table, column)
    if len(gaps := np.flatnonzero(np.isnan(values))):
        raise RowError("The target in ", int(gaps[0]), " is missing (NaN); fill it in or remove the row.")
    return column, values


def read_targets(y: Any, column: Column | None = None) -> Floats:
    """The values of ``y``, with NaN for blanks. ``column`` says how they were written at ``fit``."""
    return _values(_as_table(y), column or Column(NUMBER))


def _as_table(y: Any) -> Table:
    """A file's column comes as a table of its own, which says how the file is to be read."""
    table = y if isinstance(y, Table) else view({_NAME: one_column(y, "y")})
    return replace(table, state=replace(table.state, rows_before=0, shown={}, assumed={}))


def _values(table: Table, column: Column) -> Floats:
    try:
        values = np.array(Schema(1, table.names, (column,), True).encode(table)[:, 0], np.float64)
    except RowError as error:
        raise RowError(
            f"The target of a regressor must be a number. {error.before}", error.position, error.after
        ) from None
    if len(bad := np.flatnonzero(np.abs(values) > _LARGEST)):
        what = "infinite" if np.isinf(values[bad[0]]) else f"too large (beyond {_LARGEST:g})"
        raise RowError("The target in ", int(bad[0]), f" is {what}; correct it or remove the row.")
    return values
