"""Separate pools for each value of one column."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hedgerow.core.errors import RowsWarning, note, require
from hedgerow.core.parts import Layout, Part, expect
from hedgerow.core.rows import Rows
from hedgerow.core.settings import MAX_SEGMENTS
from hedgerow.core.types import Floats
from hedgerow.encoding.frames import column_text
from hedgerow.encoding.schema import Schema


@dataclass(frozen=True)
class Segments(Part):
    """The sorted ``values`` of one feature, a gap being the last, and their names. Without a feature, one segment."""

    feature: int | None
    values: Floats
    names: tuple[str, ...]

    @classmethod
    def learn(cls, column: str | int | None, schema: Schema, X: Any, rows: Rows) -> Self:
        if column is None:
            return cls(None, np.zeros(0), ())
        require(not isinstance(column, bool), f"segments={column} is not allowed: give a column's name or position")
        feature = schema.feature_of(column)
        values, firsts = np.unique(rows.column(feature), return_index=True)
        require(
            len(values) <= MAX_SEGMENTS,
            f"column {column!r} has {len(values):,} segments; the limit is {MAX_SEGMENTS:,}",
        )
        texts = column_text(schema.select(X), column, firsts)
        return cls(
            feature, values, tuple("(missing)" if np.isnan(v) else t for v, t in zip(values, texts, strict=True))
        )

    def __len__(self) -> int:
        return max(1, len(self.values))

    def assign(self, rows: Rows) -> Rows:
        """The rows with their segments: ``len(self)`` where training had none like it."""
        if self.feature is None:
            return rows
        values = rows.column(self.feature)
        places = np.minimum(self.values.searchsorted(values), len(self) - 1)
        found = self.values[places]
        known = (found == values) | (np.isnan(found) & np.isnan(values))
        return replace(rows, all_segments=np.where(known, places, len(self)))

    def note_unknown(self, rows: Rows, consequence: str) -> None:
        if self.feature is not None and (count := int((rows.segments == len(self)).sum())):
            note(RowsWarning(count, f"are in a segment that training did not have, so {consequence}."))

    def check(self, layout: Layout) -> None:
        expect("segments", self.values, np.float64, (len(self.names),))
        known = not self.names if self.feature is None else self.names and 0 <= self.feature < len(layout.categorical)
        require(known, "the segments do not match the columns")
