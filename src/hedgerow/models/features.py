"""Plain numeric features, for estimators and distances that take neither categories nor gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, Part, expect
from hedgerow.core.rows import Rows
from hedgerow.core.types import Floats, Ints
from hedgerow.models.trees.binning import repeated_values

_MOST_LEVELS = 100
# Tree libraries work in float32 and refuse larger values, and distances square them.
_LARGEST = float(np.finfo(np.float32).max)


def dense_values(rows: Rows) -> Floats:
    return np.asarray(rows.values().toarray() if rows.is_sparse else rows.values())


@dataclass(frozen=True)
class PlainFeatures(Part):
    """Numeric ``columns`` with a fill for gaps, then a 0/1 column for each of a category column's commonest codes."""

    columns: Ints
    fills: Floats
    code_columns: Ints
    codes: Floats

    @classmethod
    def learn(cls, rows: Rows, keep_gaps: bool = False) -> Self:
        columns = np.flatnonzero(~rows.categorical)
        fills = np.full(len(columns), np.nan)
        for place, column in enumerate(() if keep_gaps else columns):
            values = rows.column(column)
            values = values[np.isfinite(values)].clip(-_LARGEST, _LARGEST)
            fills[place] = np.median(values) if len(values) else 0.0
        code_columns, codes = [], []
        for column in np.flatnonzero(rows.categorical):
            values = np.sort(rows.column(column))
            repeated = repeated_values(values)
            counts = values.searchsorted(repeated, "right") - values.searchsorted(repeated)
            common = repeated[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]].tolist()
            code_columns += [column] * len(common)
            codes += common
        return cls(columns, fills, np.array(code_columns, np.int64), np.array(codes, np.float64))

    @property
    def width(self) -> int:
        return len(self.columns) + len(self.codes)

    def apply(self, rows: Rows) -> Floats:
        values = dense_values(rows)
        numbers = values[:, self.columns]
        numbers = np.where(np.isfinite(numbers), numbers.clip(-_LARGEST, _LARGEST), self.fills)
        return np.hstack([numbers, values[:, self.code_columns] == self.codes])

    def check(self, layout: Layout) -> None:
        for columns, values in ((self.columns, self.fills), (self.code_columns, self.codes)):
            expect("feature columns", columns, np.int64, (None,), len(layout.categorical))
            expect("feature values", values, np.float64, columns.shape)
            require(np.isfinite(values).all(), "a feature value is not a number")
