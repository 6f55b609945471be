"""Columns that have a role besides being learnt from: segments, amounts and scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from hedgerow.core.errors import HedgerowError, RowError, RowsWarning, collected_notes, note, require
from hedgerow.core.hashing import row_hashes
from hedgerow.core.parts import Layout, Part, expect
from hedgerow.core.rows import Rows
from hedgerow.core.settings import MAX_SEGMENTS, MAX_WEIGHT
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.column import BOOLEAN, NUMBER
from hedgerow.encoding.containers import Table, view
from hedgerow.encoding.frames import column_text
from hedgerow.encoding.names import find_column, find_positions, listed
from hedgerow.encoding.schema import Schema


@dataclass(frozen=True)
class Segments(Part):
    """Each segment's ``values`` of some ``features``, and its name. Without features there is one segment."""

    features: tuple[int, ...]
    values: Floats
    names: tuple[str, ...]

    @classmethod
    def learn(cls, columns: Sequence[str | int], schema: Schema, X: Any, rows: Rows) -> Self:
        if not columns:
            return cls((), np.zeros((0, 0)), ())
        features = tuple(map(schema.feature_of, columns))
        require(len(set(features)) == len(features), f"segments={list(columns)!r} names a column twice")
        cells = np.column_stack([rows.column(feature) for feature in features])
        firsts = np.unique(_keys(cells), return_index=True)[1]
        subject = f"column {columns[0]!r} has" if len(columns) == 1 else f"columns {listed(columns)} make"
        require(len(firsts) <= MAX_SEGMENTS, f"{subject} {len(firsts):,} segments; the limit is {MAX_SEGMENTS:,}")
        firsts = firsts[np.lexsort(cells[firsts].T[::-1])]
        texts = np.array([column_text(X, column, firsts) for column in columns], object).T
        # Two columns of yes and no would give names that say nothing.
        titles = [f"{schema.feature_names[feature]}=" if len(features) > 1 else "" for feature in features]
        shown = np.where(np.isnan(cells[firsts]), "(missing)", texts)
        names = [", ".join(title + text for title, text in zip(titles, parts, strict=True)) for parts in shown]
        # Different values can read alike, as do ("a, b", "c") and ("a", "b, c").
        counts = Counter(names)
        unique = (name if counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1))
        return cls(features, cells[firsts], tuple(unique))

    def __len__(self) -> int:
        return max(1, len(self.names))

    def of(self, rows: Rows) -> Ints | None:
        """Each row's segment, or ``len(self)`` if training had none like it."""
        if not self.features:
            return None
        keys, (known, order) = _keys(np.column_stack([rows.column(each) for each in self.features])), self._index
        places = np.minimum(known.searchsorted(keys), len(self) - 1)
        return np.where(known[places] == keys, order[places], len(self))

    def note_unknown(self, rows: Rows, consequence: str) -> None:
        if self.features and (count := int((rows.segments == len(self)).sum())):
            note(RowsWarning(count, f"are in a segment that training did not have, so {consequence}."))

    def check(self, layout: Layout) -> None:
        expect("segments", self.values, np.float64, (len(self.names), len(self.features)))
        known = all(0 <= feature < len(layout.categorical) for feature in self.features)
        require(known and bool(self.features) == bool(self.names), "the segments do not match the columns")

    @cached_property
    def _index(self) -> tuple[Array, Ints]:
        keys = _keys(self.values)
        return np.sort(keys), np.argsort(keys)


@dataclass(frozen=True)
class Roles(Part):
    """The segments, and the feature that holds each row's amount, if alpha is a share of its total.

    ``hidden`` features tell only the period, and are kept from the model. ``groups`` is the column that names them.
    """

    segments: Segments
    weight: int | None = None
    hidden: tuple[int, ...] = ()
    groups: str | int | None = None

    def assign(self, rows: Rows, schema: Schema) -> Rows:
        """The rows with their segments and amounts."""
        if self.weight is None and not self.segments.features:
            return rows.without(self.hidden)
        amounts = None
        if self.weight is not None:
            amounts = checked_weights(rows.column(self.weight), f"column {schema.feature_names[self.weight]!r}")
        return replace(rows, all_segments=self.segments.of(rows), all_amounts=amounts).without(self.hidden)

    def check(self, layout: Layout) -> None:
        self.segments.check(layout)
        features = (self.weight or 0, *self.hidden)
        require(all(0 <= feature < len(layout.categorical) for feature in features), "a role is not a column's")


def _keys(cells: Floats) -> Array:
    return row_hashes(Rows(cells, np.zeros(cells.shape[1], bool)))


def named_columns(option: str, given: Any, table: Table, most: int | None = None) -> list[str | int]:
    """The columns that an option gives: none, one, or a list. Where the table has names, they are given by name."""
    columns = [] if given is None else list(given) if isinstance(given, list | tuple) and most != 1 else [given]
    for column in columns:
        if isinstance(column, bool) or not isinstance(column, str | Integral):
            shown = repr(column) if np.ndim(column) == 0 else f"<{type(column).__name__}>"
            raise HedgerowError(f"{option}={shown} is not allowed: give the name or position of a column of X")
        if isinstance(column, str):
            require(table.names, f"Column {quoted(column)} cannot be found: X has no names, so give a position.")
        else:
            last = table.n_columns - 1
            require(0 <= int(column) <= last, f"There is no column {column!r}; positions run from 0 to {last}.")
    if not (names := table.names):
        return [int(column) for column in columns]
    return [find_column(names, column) if isinstance(column, str) else names[column] for column in columns]


def column_of(table: Table, column: str | int) -> Any:
    """The cells of a column that is given by name or position."""
    return table.column(find_positions(table.names or (), [column])[0] if isinstance(column, str) else column)


def column_alone(table: Table, column: str | int) -> tuple[Schema, Table]:
    """One column as a table of its own, read as the whole table is, and its schema."""
    own = view({str(column): column_of(table, column)}, replace(table.state))
    with collected_notes():
        return Schema.learn(own), own


def number_feature(schema: Schema, column: str | int) -> int:
    """The feature of a column that has to hold numbers."""
    feature = schema.feature_of(column)
    kind = schema.columns[schema.source_column[feature]].kind if schema.columns else NUMBER
    require(
        kind in (NUMBER, BOOLEAN), f"Column {schema.feature_names[feature]!r} must hold numbers, not {kind} values."
    )
    return feature


def checked_weights(weights: Floats, place: str) -> Floats:
    """``weights``, if none is missing, negative or infinite."""
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < MAX_WEIGHT)))):
        value = weights[bad[0]]
        what = "missing" if np.isnan(value) else f"negative ({value:g})" if value < 0 else "infinite or too large"
        raise RowError(f"In {place}, the weight of ", int(bad[0]), f" is {what}; give every row a weight of 0 or more.")
    return weights


def growing_weights(sample_weight: Any, rows: int) -> Floats | None:
    """scikit-learn's ``sample_weight``, checked."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise HedgerowError("sample_weight must hold numbers") from None
    require(weights.shape in ((), (rows,)), f"sample_weight has the shape {weights.shape}, and X has {rows} rows")
    weights = checked_weights(np.broadcast_to(weights, rows).copy(), "sample_weight")
    require(weights.any(), "Sample weights must contain at least one non-zero number.")
    return weights
