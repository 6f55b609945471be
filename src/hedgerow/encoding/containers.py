"""One view of every kind of table that a user may pass."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hedgerow.core.errors import HedgerowError, require
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.names import refuse_repeated
from hedgerow.encoding.options import ReadState, default_state
from hedgerow.encoding.values import Cells, cells_of, is_from


@dataclass(frozen=True)
class Table:
    """A table's shape and names, with its columns fetched on demand so that nothing is copied up front."""

    n_rows: int
    n_columns: int
    names: tuple[str, ...] | None
    column: Callable[[int], Any]
    first_row: Callable[[], Any]
    # The table as the user gave it, and how its text is to be read.
    native: Any
    state: ReadState
    # The data itself, when it is a dense or sparse array of plain numbers.
    numbers: Any = None

    def cells(self, position: int) -> Cells:
        """The cells of one column."""
        return cells_of(self.column(position))


def is_sparse(X: Any) -> bool:
    """Whether ``X`` is a SciPy sparse matrix or array."""
    return is_from("scipy.sparse", X, "sparray", "spmatrix")


def is_one_row(X: Any) -> bool:
    """Whether ``X`` is a dict of single values, not of columns."""
    return isinstance(X, Mapping) and not all(map(_is_sequence, X.values()))


def is_records(X: Any) -> bool:
    """Whether ``X`` is a list of dicts."""
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def view(X: Any, state: ReadState | None = None, *, allow_one_column: bool = False) -> Table:
    """Look at ``X`` as a table. With ``allow_one_column``, a flat sequence is a table of one column."""
    if isinstance(X, Table):
        return X
    table = partial(Table, native=X, state=state or default_state())
    if is_sparse(X):  # Before mappings, because one sparse format is a dict.
        return _view_array(table, X, allow_one_column)
    if isinstance(X, Mapping):
        return _view_mapping(table, X)
    if is_from("pandas", X, "DataFrame"):
        names = _names(X.columns.tolist())
        return table(len(X), X.shape[1], names, lambda at: X.iloc[:, at], lambda: _first_pandas_row(X))
    if is_from("polars", X, "DataFrame"):
        return table(X.height, X.width, tuple(X.columns), X.to_series, lambda: X.row(0))
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        names = _names(X.column_names)
        return table(X.num_rows, X.num_columns, names, X.column, lambda: [cells[0].as_py() for cells in X.columns])
    if is_records(X):
        return _view_records(table, X)
    require(not hasattr(X, "collect") and not hasattr(X, "compute"), "X is a lazy table; collect or compute it first.")
    return _view_array(table, _as_array(X), allow_one_column)


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping) and getattr(value, "ndim", 1) > 0


def _names(labels: list[Any]) -> tuple[str, ...] | None:
    # pandas numbers the columns of a frame that was given no names.
    if all(isinstance(label, int) for label in labels):
        return None
    names = tuple(map(str, labels))
    refuse_repeated(names)
    return names


def _first_pandas_row(frame: Any) -> list[Any]:
    row = frame.iloc[0]
    # A row of only numbers is cast to one type, which would round long integer codes.
    rounded = row.dtype.kind == "f" and (np.abs(row.to_numpy(np.float64, na_value=np.nan)) >= 2**53).any()
    return list((frame.astype(object).iloc[0] if rounded else row).tolist())


def _view_mapping(table: Callable[..., Table], X: Mapping[Any, Any]) -> Table:
    names, values = _names(list(X)), list(X.values())
    if is_one_row(X):
        return table(1, len(values), names, lambda at: [values[at]], lambda: values)
    n_rows = len(values[0]) if values else 0
    for name, column in X.items():
        if len(column) != n_rows:
            raise HedgerowError(f"Column {quoted(name)} has {len(column)} rows, but the first column has {n_rows}.")
    return table(n_rows, len(values), names, values.__getitem__, lambda: [next(iter(column)) for column in values])


def _view_records(table: Callable[..., Table], X: Any) -> Table:
    require(all(isinstance(row, Mapping) for row in X), "X mixes dicts with other kinds of row.")
    keys = list(dict.fromkeys(key for row in X for key in row))
    return table(
        len(X), len(keys), _names(keys), lambda at: [row.get(keys[at]) for row in X], lambda: list(X[0].values())
    )


def _as_array(X: Any) -> Any:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind in "biuf" else np.array(None), X.data)
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    if X and _is_sequence(X[0]):
        for number, row in enumerate(X, 1):
            if (width := len(row) if _is_sequence(row) else 1) != len(X[0]):
                raise HedgerowError(f"Row {number} has {width} values, but row 1 has {len(X[0])}.")
    # As objects, or NumPy would turn the numbers beside a text column into text.
    return np.array(X, dtype=object)


def _view_array(table: Callable[..., Table], array: Any, allow_one_column: bool) -> Table:
    require(array.dtype.kind != "c", "Complex data not supported.")
    if array.ndim == 1 and (fields := array.dtype.names):
        return _view_mapping(table, {name: array[name] for name in fields})
    if array.ndim == 1 and allow_one_column:
        array = array.reshape(-1, 1)
    if array.ndim != 2:
        raise HedgerowError(
            f"Expected a 2D array or a table, got {array.ndim}D input instead. Reshape your data with "
            "array.reshape(-1, 1) if it has a single feature, or array.reshape(1, -1) if it is a single row."
        )
    n_rows, n_columns = array.shape
    if is_sparse(array):
        return table(n_rows, n_columns, None, lambda at: array.tocsr()[:, [at]].toarray().ravel(), list, numbers=array)
    numbers = array if array.dtype.kind in "biuf" else None
    return table(n_rows, n_columns, None, lambda at: array[:, at], lambda: array[0], numbers=numbers)
