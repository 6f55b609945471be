"""The schema: learnt from the training table, it turns any later table into the same numeric features."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hedgerow.core.errors import HedgerowError, UnseenCategoriesWarning, note, require, rows_from
from hedgerow.core.rows import Rows
from hedgerow.core.settings import MAX_COLUMNS, MAX_SPARSE_COLUMNS
from hedgerow.core.types import Array, Bools, Floats, Ints, Matrix
from hedgerow.encoding.cells import GAP_SPELLINGS, cell_text, quoted
from hedgerow.encoding.column import BOOLEAN, CATEGORY, DATE, DATE_PARTS, NUMBER, UNUSED, Column
from hedgerow.encoding.containers import Table, is_sparse, view
from hedgerow.encoding.encoder import Encoder
from hedgerow.encoding.frames import take_columns, with_column
from hedgerow.encoding.inference import Inference
from hedgerow.encoding.names import column_position, find_positions, listed, refuse_repeated
from hedgerow.encoding.row_numbers import numbering_columns, suggested_columns
from hedgerow.encoding.values import Cells, distinct

_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True, eq=False)
class Schema:
    """The input columns of a model. docs/files.md says how their kinds are decided."""

    n_columns: int
    names: tuple[str, ...] | None
    # Empty for an array of numbers, which may have millions of columns and nothing to say about any.
    columns: tuple[Column, ...]
    strict: bool
    # Columns that a model which reads the user's own table gets as zeros, so that the others keep their places.
    zeroed: tuple[int, ...] = ()
    # Features, such as dates, numeric ids and names of batches, that a copy of a row may not share with it.
    stamps: tuple[int, ...] = ()

    @classmethod
    def learn(
        cls,
        X: Any,
        *,
        strict: bool = True,
        frozen: bool = False,
        unused: Sequence[str | int] = (),
        keep: Sequence[str | int] = (),
    ) -> "Schema":
        """Learn the columns of ``X``. Unless ``strict``, doubtful columns are categories and no cell is refused.

        The ``unused`` columns are not read, and become no features. Row numbers and what ``hedgerow suggest`` adds
        teach nothing either, unless they are in ``keep``, nothing else would be left, or the model is ``frozen``.
        """
        table = view(X, allow_one_column=not strict)
        shape = (table.n_rows, table.n_columns)
        for size, unit in zip(shape, ("sample", "feature"), strict=True):
            require(size, f"Found array with 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
        limit = MAX_SPARSE_COLUMNS if is_sparse(table.numbers) and not unused else MAX_COLUMNS
        require(table.n_columns <= limit, f"The table has {table.n_columns:,} columns, and the limit is {limit:,}.")
        schema = cls(table.n_columns, table.names, (), strict)
        left_out, kept = set(map(schema.position_of, unused)), set(map(schema.position_of, keep))
        require(len(left_out) < table.n_columns, "No column is left to learn from.")
        added = set(suggested_columns(table.names or ())) - kept - left_out
        zeroed: set[int] = set()
        ignored = left_out if strict else zeroed
        if not frozen and added and len(left_out | added) < table.n_columns:
            note(f"The model does not learn from {schema._titles(added)}, which 'suggest' added.")
            ignored |= added
        if table.numbers is None:
            inference = Inference(table, schema.title, strict)
            with rows_from(table.state.rows_before):
                schema, numbering = replace(schema, columns=inference.columns(left_out)), set(inference.row_numbers)
        else:
            numbering = set() if is_sparse(table.numbers) else numbering_columns(table.numbers)
        numbering -= kept | left_out | zeroed
        if not frozen and numbering and len(left_out | zeroed | numbering) < table.n_columns:
            note(f"The model does not learn from {schema._titles(numbering)}: the values only number the rows.")
            ignored |= numbering
        ids = {at for at, column in enumerate(schema.columns) if column.is_id and strict} | numbering
        if ids := ids - kept - left_out - zeroed:
            subject = schema._titles(ids)
            note(f"Nearly every row has its own value in {subject}, like an id; consider dropping it (--drop).")
        schema = replace(schema, zeroed=tuple(sorted(zeroed)))
        if not left_out:
            return schema
        columns = (Column(UNUSED) if at in left_out else column for at, column in enumerate(schema.every_column))
        return replace(schema, columns=tuple(columns))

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
        require(len(self.used), "The schema uses no column.")
        require(all(0 <= at < len(self.categorical) for at in self.stamps), "The schema's stamps are out of range.")

    def encode(self, X: Any) -> Matrix:
        """The (rows, features) matrix of ``X``. A float array that needs no change is returned itself.

        Cells of categories that ``learn`` never saw are counted in one note.
        """
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOAT_TYPES
        if plain and X.shape[1] == self.n_columns == len(self.used) and self._all_numeric:
            return X
        table = self._view(X)
        sources = self._sources(table)
        if table.numbers is not None and self._all_numeric:
            floats = _as_floats(table.numbers)
            return floats if len(self.used) == self.n_columns else floats[:, self.used]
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
        if self.strict and not self.sentences:
            return Rows(self.encode(X), self.categorical)
        table = self._view(X)
        if self.strict:
            texts = dict(
                zip(map(self.feature_of, self.sentences), map(_texts, self.cells(table, self.sentences)), strict=True)
            )
            return Rows(self.encode(table), self.categorical, all_texts=texts)
        matrix, own = self.encode(table), self.select(table)
        for position in self.zeroed:
            own = with_column(own, self.used.index(position), np.zeros(table.n_rows, np.int64))
        if self.zeroed:
            matrix = np.where(np.isin(self.source_column, self.zeroed), 0, matrix)
        return Rows(matrix, self.categorical, own)

    def select(self, X: Any) -> Any:
        """``X`` in its own kind of container, with the schema's columns in the schema's order and spelling.

        For a model that reads this table itself, the unused columns are left out. A strict schema keeps their places.
        """
        table = self._view(X)
        sources, names = self._sources(table), self.names if table.names else None
        if len(self.used) == self.n_columns or self.strict:
            if names in (None, table.names):
                return table.native
            if len(self.used) == self.n_columns:
                return take_columns(table.native, sources, names)
            blank = [None] * table.n_rows
            return {self.name(at): blank if source < 0 else table.column(source) for at, source in enumerate(sources)}
        names = names or table.names
        return take_columns(table.native, [sources[at] for at in self.used], names and [names[at] for at in self.used])

    def cells(self, X: Any, positions: Sequence[int]) -> Iterator[Cells]:
        """The cells that a table has in some of the schema's columns."""
        table = self._view(X)
        sources = self._sources(table)
        return (table.cells(sources[at]) for at in positions)

    def position_of(self, column: str | int) -> int:
        """The position of a column that is given by name or position."""
        return column_position(self.names, self.n_columns, column)

    def feature_of(self, column: str | int) -> int:
        """The feature that a column, given by name or position, becomes; for a date, its time since 1970."""
        position = self.position_of(column)
        require(position in self.used, f"The model does not use {self.title(position)}, so it has no values for it.")
        return int(np.searchsorted(self.source_column, position))

    @cached_property
    def used(self) -> Sequence[int]:
        """The positions of the columns that are read. A later table with names may lack the others."""
        return [at for at, column in enumerate(self.columns) if column.width] if self.columns else range(self.n_columns)

    def by_column(self, by_feature: Floats) -> Floats:
        """Numbers for each feature, on the last axis, added up for each column that is used."""
        if by_feature.shape[-1] == len(self.used):
            return by_feature
        return np.add.reduceat(by_feature, self.source_column.searchsorted(self.used), axis=-1)

    @cached_property
    def sentences(self) -> list[int]:
        """The positions of the columns of free text."""
        return [at for at, column in enumerate(self.columns) if column.is_text]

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
            names += [f"{name} ({part})" for part in DATE_PARTS] if column.kind == DATE else [name] * column.width
        return tuple(names)

    @cached_property
    def every_column(self) -> tuple[Column, ...]:
        """``columns``, spelt out for an array of numbers too."""
        return self.columns or (Column(NUMBER),) * self.n_columns

    @cached_property
    def _all_numeric(self) -> bool:
        return all(column.kind in (NUMBER, BOOLEAN, UNUSED) for column in self.columns)

    def name(self, position: int) -> str:
        """A column's name. Unnamed columns are x0, x1 and so on, as in scikit-learn."""
        return self.names[position] if self.names else f"x{position}"

    def kind_of(self, position: int) -> str:
        """A column's kind, as people are told it."""
        return NUMBER if not self.columns else "text" if self.columns[position].is_text else self.columns[position].kind

    def title(self, position: int) -> str:
        """A column as messages name it."""
        return f"column {quoted(self.name(position))}"

    def _titles(self, positions: set[int]) -> str:
        return f"column{'s' * (len(positions) > 1)} {listed([self.name(at) for at in sorted(positions)])}"

    def _view(self, X: Any) -> Table:
        if isinstance(X, list) and not X:
            X = np.empty((0, self.n_columns))
        return view(X, allow_one_column=not self.strict and self.n_columns == 1)

    def _sources(self, table: Table) -> Sequence[int]:
        """Where each of the schema's columns is in the table, or -1 for an unused one that was not looked for."""
        if self.names and table.names and table.names != self.names:
            found = iter(find_positions(table.names, [self.names[at] for at in self.used]))
            return [next(found) if column.width else -1 for column in self.columns]
        if table.n_columns != self.n_columns:
            raise HedgerowError(
                f"X has {table.n_columns} features, but hedgerow is expecting {self.n_columns} features as input."
            )
        return range(self.n_columns)


def _texts(cells: Cells) -> Array:
    found = distinct(cells)
    texts = ["" if text.lower() in GAP_SPELLINGS else text for text in map(cell_text, found.values)]
    return np.asarray(np.array(texts, object)[found.index])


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
