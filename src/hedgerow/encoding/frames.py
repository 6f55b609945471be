"""Take rows and columns of a table, and build results, in the user's own kind of container."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from importlib.util import find_spec
from typing import Any

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.rows import Rows
from hedgerow.core.types import Array
from hedgerow.encoding.cells import SCALAR_TYPES, cell_text
from hedgerow.encoding.containers import Table, is_one_row, is_records, is_sparse, view
from hedgerow.encoding.names import find_positions
from hedgerow.encoding.values import cells_at, is_from

# The units of time that Arrow has, besides whole dates.
_UNITS = ("ms", "us", "ns")


def count_rows(X: Any) -> int:
    """The number of rows in a table or a single column."""
    return len(X) if isinstance(X, list | tuple) else view(X, allow_one_column=True).n_rows


def take_rows(X: Any, positions: Any) -> Any:
    """The rows at ``positions`` of a table or a single column, in the same kind of container."""
    positions = np.asarray(positions, dtype=np.int64)
    if isinstance(X, Table):
        return view(take_rows(X.native, positions), X.state, allow_one_column=True)
    if is_from("pandas", X, "DataFrame", "Series"):
        return X.iloc[positions]
    if is_from("pyarrow", X, "Table", "RecordBatch", "Array", "ChunkedArray"):
        return X.take(positions)
    if is_from("polars", X, "DataFrame", "Series"):
        return X[positions]
    if is_sparse(X):
        return X.tocsr()[positions]
    if isinstance(X, Mapping):
        return {name: take_rows([cells] if is_one_row(X) else cells, positions) for name, cells in X.items()}
    if isinstance(X, list | tuple):
        return [X[position] for position in positions]
    return np.asanyarray(X)[positions]


def take_columns(X: Any, positions: Sequence[int], names: Sequence[str] | None) -> Any:
    """The columns at ``positions`` of a table, renamed to ``names``. None is for a table without names."""
    if names is None:
        if is_from("pandas", X, "DataFrame"):
            return X.iloc[:, list(positions)]
        return (X.tocsr() if is_sparse(X) else X if isinstance(X, np.ndarray) else np.array(X, object))[:, positions]
    if is_from("pandas", X, "DataFrame"):
        return X.iloc[:, list(positions)].set_axis(list(names), axis=1)
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        return X.select(list(positions)).rename_columns(list(names))
    table = view(X)
    columns = {name: table.column(position) for name, position in zip(names, positions, strict=True)}
    if is_from("polars", X, "DataFrame"):
        return type(X)(columns)
    if is_records(X) or is_one_row(X):
        rows = [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return rows if is_records(X) else rows[0]
    return columns


def with_column(X: Any, position: int, values: Any) -> Any:
    """A copy of a dense table in which one column holds other values."""
    if is_from("pandas", X, "DataFrame"):
        X = X.copy(deep=False)
        X.isetitem(position, getattr(values, "array", values))
        return X
    if is_from("polars", X, "DataFrame"):
        return X.with_columns(**{X.columns[position]: values})
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        return X.set_column(position, X.column_names[position], values if hasattr(values, "type") else [values])
    table = view(X, allow_one_column=True)
    if table.names:
        return {name: values if at == position else table.column(at) for at, name in enumerate(table.names)}
    cells = np.array(X, None if table.numbers is not None else object)
    cells.reshape(len(cells), -1)[:, position] = values
    return cells


def column_text(X: Any, column: str | int, positions: Any) -> list[str]:
    """How the cells of a column, given by name or position, read in some rows. A null is empty."""
    table = view(X, allow_one_column=True)
    position = find_positions(table.names or (), [column])[0] if isinstance(column, str) else column
    require(0 <= position < table.n_columns, f"There is no column {column!r} among {table.n_columns} columns.")
    return [cell_text(cell) for cell in cells_at(table.cells(position), np.asarray(positions, dtype=np.int64))]


def is_arrow(X: Any) -> bool:
    """Whether ``X`` is a frame of polars or pyarrow."""
    return is_from("polars", X, "DataFrame") or is_from("pyarrow", X, "Table", "RecordBatch")


def frame_like(X: Any, columns: dict[str, Array]) -> Any:
    """A frame of ``columns`` from the library of ``X``, with its index; else from pandas if installed, else polars."""
    X = X.native if isinstance(X, Table) else X
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        import pyarrow as pa

        return pa.table({name: _column(values, pa.array) for name, values in columns.items()})
    if is_from("polars", X, "DataFrame", "Series") or find_spec("pandas") is None:
        import polars as pl

        return pl.DataFrame({name: _column(values, pl.Series) for name, values in columns.items()})
    import pandas as pd

    return pd.DataFrame(columns, index=X.index if is_from("pandas", X, "DataFrame", "Series") else None)


def _column(values: Array, make: Callable[[Any], Any]) -> Any:
    """A column of polars or pyarrow. They are slow to take in lists, so each different one is converted once."""
    if not (values.dtype == object and len(values) and isinstance(values[0], list)):
        return _single_typed(values)
    numbers: dict[tuple[Any, ...], int] = {}
    places = np.array([numbers.setdefault(labels, len(numbers)) for labels in map(tuple, values)])
    different = make(_single_typed(np.fromiter(map(list, numbers), object)))
    return different.take(places) if is_from("pyarrow", different, "Array") else different.gather(places)


def _single_typed(values: Array) -> Any:
    """Objects as a list that Arrow can type: labels of mixed or unusual types become text, in sets too."""
    if (
        values.dtype.kind in "Mm"
        and values.dtype.str[1:] != "M8[D]"
        and np.datetime_data(values.dtype)[0] not in _UNITS
    ):
        return values.astype(f"{values.dtype.kind}8[us]")
    if values.dtype != object:
        return values
    cells = values.tolist()
    if not cells:
        return np.empty(0, dtype=str)
    kinds = {type(label) for cell in cells for label in (cell if isinstance(cell, list) else (cell,))} - {type(None)}
    plain = len(kinds) <= 1 and all(issubclass(kind, SCALAR_TYPES) and not issubclass(kind, Enum) for kind in kinds)
    return cells if plain else list(map(_as_text, cells))


def _as_text(cell: Any) -> Any:
    if isinstance(cell, list):
        return list(map(str, cell))
    return None if cell is None else str(cell)


def gathered(rows: Rows) -> Rows:
    """A copy of some rows' features and cells, which does not keep the rest of their table alive."""
    places = rows.places()
    original = None if rows.original is None else take_rows(rows.original, places)
    texts = {feature: cells[places] for feature, cells in rows.all_texts.items()}
    return Rows(rows.matrix[places], rows.categorical, original, all_texts=texts)
