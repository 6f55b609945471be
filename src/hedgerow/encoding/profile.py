"""What a model remembers of each feature, so that it can tell when a later table is broken."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Part, expect
from hedgerow.core.rows import Sample, members
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Floats
from hedgerow.encoding.schema import Schema
from hedgerow.kernels.columns import find_quantiles, mean_changes

# Fewer rows say too little about what is usual, and too much about each row.
_FEWEST_ROWS = 50
_SAMPLE_ROWS, _SAMPLE_CELLS, _PACE_ROWS, _CLASS_ROWS, _MOST_CLASSES = 4096, 2**19, 512, 64, 20
# The share of values beyond which one is extreme, and the share beyond which it is unusual.
EXTREME, UNUSUAL = 0.001, 0.02
_SIZES = (EXTREME, UNUSUAL, 0.5, 1 - UNUSUAL, 1 - EXTREME)
_TYPICAL = (0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995)


@dataclass(frozen=True, eq=False)
class Profile(Part):
    """Shares and rounded quantiles of each feature on its own, in the last axis. No row can be read from them.

    Attributes
    ----------
    rows : the number of rows that were profiled.
    blank, zero : the shares of the rows that are missing, and that are 0.
    sizes : five quantiles of the absolute values other than 0, from extremely small to extremely large.
    class_sizes : the lowest and the highest of the classes' median sizes. The class ratio may move a table's that far.
    typical : some values from across the range.
    pace : how much a value differs from that of the next row, over how much from that of any row. It is near 1 for
        independent rows, and near 0 where they come in runs, so that many of them say little more than one.
    """

    rows: int
    blank: Floats
    zero: Floats
    sizes: Floats
    class_sizes: Floats
    typical: Floats
    pace: Floats

    @classmethod
    def learn(cls, schema: Schema, labelled: Sample) -> Self | None:
        """The profile of an encoded table, or None if that is very short, or sparse and so mostly 0 by design."""
        table = labelled.rows
        rows, features = len(table), len(table.categorical)
        if rows < _FEWEST_ROWS or table.is_sparse:
            return None
        parts, no_limits = map(table.take, cut_evenly(rows, _SAMPLE_CELLS // features)), np.empty((0, features))
        blank, zero = np.sum([part.counted(np.array([0, len(part)]), no_limits)[0] for part in parts], axis=0)
        size = min(rows - 1, int(np.clip(_SAMPLE_CELLS // features, 256, _SAMPLE_ROWS)))
        drawn = np.random.default_rng(0).choice(rows - 1, size, replace=False)
        sample = table.take(drawn).by_column()
        pace = _pace(sample, table.take(drawn[:_PACE_ROWS] + 1).by_column(), schema.categorical)
        typical, sizes = _quantiles(sample, _TYPICAL, _SIZES)
        by_class = members(labelled.labels, labelled.n_classes)
        some = [own[:: 1 + len(own) // _CLASS_ROWS] for own in by_class[:_MOST_CLASSES] if len(own) >= 10]
        medians = np.vstack([sizes[2:3], *(_quantiles(table.take(own).by_column(), (), (0.5,))[1] for own in some)])
        class_sizes = np.array([np.fmin.reduce(medians), np.fmax.reduce(medians)])
        # The code of an id would point to its row.
        is_id = np.array([column.open_ended for column in schema.columns] or [False] * features)[schema.source_column]
        typical = np.where(schema.categorical, typical, _rounded(typical, typical[-1] - typical[0]))
        return cls(
            rows,
            blank / rows,
            zero / rows,
            np.where(schema.categorical, np.nan, _rounded(sizes, sizes)),
            np.where(schema.categorical, np.nan, _rounded(class_sizes, class_sizes)),
            np.where(is_id, np.nan, typical),
            pace,
        )

    def check(self, features: int) -> None:
        require(self.rows >= _FEWEST_ROWS, "the profile has too few rows")
        for shares in (self.blank, self.zero, self.pace):
            expect("a profile's shares", shares, np.float64, (features,), np.nextafter(1, 2))
        expect("a profile's sizes", self.sizes, np.float64, (len(_SIZES), features))
        expect("a profile's classes", self.class_sizes, np.float64, (2, features))
        expect("a profile's values", self.typical, np.float64, (len(_TYPICAL), features))


def _quantiles(columns: Floats, levels: tuple[float, ...], size_levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Sort the ``columns``, and give what ``find_quantiles`` writes."""
    columns.sort(axis=1)
    values, sizes = (np.full((len(own), len(columns)), np.nan) for own in (levels, size_levels))
    find_quantiles(columns, np.array(levels, float), np.array(size_levels), values, sizes)
    return values, sizes


def _rounded(values: Floats, scale: Floats) -> Floats:
    """``values`` to the second significant digit of ``scale``."""
    step = 10 ** (np.floor(np.log10(np.where(scale > 1e-300, scale, np.nan))) - 1)
    return np.where(np.isnan(step), values, np.rint(values / step) * step)


def _pace(sample: Floats, following: Floats, categorical: Array) -> Floats:
    near, far = np.empty((2, len(sample)))
    mean_changes(sample, following, categorical, near, far)
    return np.minimum(1, np.divide(near, far, out=np.ones_like(far), where=far > 0)).round(2)
