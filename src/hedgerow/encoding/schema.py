"""The schema: learnt from the training table, it turns any later table into the same numeric features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hedgerow.core.errors import HedgerowError, UnseenCategoriesWarning, note, require, rows_from
from hedgerow.core.rows import Rows
from hedgerow.core.settings import MAX_COLUMNS, MAX_SPARSE_COLUMNS
from hedgerow.core.types import Bools, Ints, Matrix
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.column import BOOLEAN, CATEGORY, DATE, DATE_PARTS, NUMBER, Column
from hedgerow.encoding.containers import Table, is_sparse, view
from hedgerow.encoding.encoder import Encoder
from hedgerow.encoding.frames import take_columns
from hedgerow.encoding.inference import Inference, is_running_number
from hedgerow.encoding.names import find_positions, listed, refuse_repeated

_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True, eq=False)
class Schema:
    """The input columns of a model. docs/files.md says how their kinds are decided."""

    n_columns: int
    names: tuple[str, ...] | None
    # Empty for an array of numbers, which may have millions of columns and nothing to say about any.
    columns: tuple[Column, ...]
    strict: bool

    @classmethod
    def learn(cls, X: Any, *, strict: bool = True) -> "Schema":
        """Learn the columns of ``X``. Unless ``strict``, doubtful columns are categories and no cell is refused."""
        table = view(X, allow_one_column=not strict)
        shape = (table.n_rows, table.n_columns)
        for size, unit in zip(shape, ("sample", "feature"), strict=True):
            require(size, f"Found array with 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
        limit = MAX_SPARSE_COLUMNS if is_sparse(table.numbers) else MAX_COLUMNS
        require(table.n_columns <= limit, f"The table has {table.n_columns:,} columns, and the limit is {limit:,}.")
        schema = cls(table.n_columns, table.names, (), strict)
        if table.numbers is None:
            inference = Inference(table, schema.title, strict)
            with rows_from(table.state.rows_before):
                schema, ids = replace(schema, columns=inference.columns()), inference.ids
        else:
            dense = () if is_sparse(table.numbers) else table.numbers.T
            ids = [at for at, values in enumerate(dense) if is_running_number(values)]
        if ids and strict:
            subject = schema.title(ids[0]) if len(ids) == 1 else f"columns {listed([schema.name(at) for at in ids])}"
            note(f"Nearly every row has its own value in {subject}, like an id; consider dropping it (--drop).")
        return schema

    def check(self) -> None:
        """Raise unless the fields agree with each other."""
        limit = MAX_COLUMNS if self.columns else MAX_SPARSE_COLUMNS
        require(1 <= self.n_columns <= limit, "The schema's number of columns is out of range.")
        require(len(self.columns) in (0, self.n_columns), "The schema does not describe every column.")
        if self.names is not None:
            require(len(self.names) == len(self.columns) == self.n_columns, "The schema does not name every column.")
            refuse_repeated(self.names)
        for column in self.columns:
            column.check()

    def encode(self, X: Any) -> Matrix:
        """The (rows, features) matrix of ``X``. A float array that needs no change is returned itself.

        Cells of categories that ``learn`` never saw are counted in one note.
        """
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOAT_TYPES
        if plain and X.shape[1] == self.n_columns and self._all_numeric:
            return X
        table = self._view(X)
        sources = self._sources(table)
        if table.numbers is not None and self._all_numeric:
            return _as_floats(table.numbers)
        require(
            not is_sparse(table.numbers), "Sparse input holds only numbers, but the model has category or date columns."
        )
        encoder = Encoder(self.every_column, self.title, self.strict, table.state)
        with rows_from(table.state.rows_before):
            if table.n_rows == 1:
                row = table.first_row()
                features = encoder.encode_row([row[source] for source in sources])
            else:
                features = encoder.encode_table(table, sources)
        if encoder.unseen and self.strict:
            note(UnseenCategoriesWarning(Counter({self.name(at): count for at, count in encoder.unseen.items()})))
        return features

    def rows(self, X: Any) -> Rows:
        """The rows of ``X``. A schema that is not strict belongs to a model that reads the user's own table."""
        if self.strict:
            return Rows(self.encode(X), self.categorical)
        table = self._view(X)
        return Rows(self.encode(table), self.categorical, self.select(table))

    def select(self, X: Any) -> Any:
        """``X`` in its own kind of container, with the schema's columns in the schema's order and spelling."""
        table = self._view(X)
        sources = self._sources(table)
        if self.names is None or table.names in (None, self.names):
            return table.native
        return take_columns(table.native, sources, self.names)

    def feature_of(self, column: str | int) -> int:
        """The feature that a column, given by name or position, becomes; for a date, its time since 1970."""
        if isinstance(column, str):
            require(self.names, f"Column {quoted(column)} cannot be found: X has no names, so give a position.")
            column = find_positions(self.names or (), [column])[0]
        require(
            isinstance(column, int | np.integer) and 0 <= column < self.n_columns,
            f"There is no column {column!r}; positions run from 0 to {self.n_columns - 1}.",
        )
        return int(np.searchsorted(self.source_column, column))

    @cached_property
    def source_column(self) -> Ints:
        """For each feature, the input column that it comes from."""
        return np.repeat(np.arange(self.n_columns, dtype=np.int64), [column.width for column in self.columns] or 1)

    @cached_property
    def categorical(self) -> Bools:
        """For each feature, whether it holds category codes."""
        if not self.columns:
            return np.zeros(self.n_columns, dtype=bool)
        return np.array([column.kind == CATEGORY for column in self.columns])[self.source_column]

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """For each feature, its name."""
        names: list[str] = []
        for position, column in enumerate(self.every_column):
            name = self.name(position)
            names += [f"{name} ({part})" for part in DATE_PARTS] if column.kind == DATE else [name]
        return tuple(names)

    @cached_property
    def every_column(self) -> tuple[Column, ...]:
        """``columns``, spelt out for an array of numbers too."""
        return self.columns or (Column(NUMBER),) * self.n_columns

    @cached_property
    def _all_numeric(self) -> bool:
        return all(column.kind in (NUMBER, BOOLEAN) for column in self.columns)

    def name(self, position: int) -> str:
        """A column's name. Unnamed columns are x0, x1 and so on, as in scikit-learn."""
        return self.names[position] if self.names else f"x{position}"

    def title(self, position: int) -> str:
        """A column as messages name it."""
        return f"column {quoted(self.name(position))}"

    def _view(self, X: Any) -> Table:
        if isinstance(X, list) and not X:
            X = np.empty((0, self.n_columns))
        return view(X, allow_one_column=not self.strict and self.n_columns == 1)

    def _sources(self, table: Table) -> Sequence[int]:
        """Where each of the schema's columns is in the table."""
        if self.names and table.names and table.names != self.names:
            return find_positions(table.names, self.names)
        if table.n_columns != self.n_columns:
            raise HedgerowError(
                f"X has {table.n_columns} features, but ConformalForestClassifier is expecting "
                f"{self.n_columns} features as input."
            )
        return range(self.n_columns)


def _as_floats(numbers: Any) -> Matrix:
    if not is_sparse(numbers):
        return numbers if numbers.dtype in _FLOAT_TYPES else numbers.astype(np.float64)
    from scipy.sparse import csr_array

    try:
        if hasattr(numbers, "check_format"):
            # SciPy's conversions trust the indices as blindly as the kernels do. The check may alter its object.
            type(numbers)(numbers, copy=False).check_format()
    except ValueError as error:
        raise HedgerowError(f"The sparse matrix is malformed: {error}.") from error
    matrix = csr_array(numbers, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # Its arrays may still be the caller's.
        matrix.sum_duplicates()
    return matrix
