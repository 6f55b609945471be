"""Scores that some other model has already given."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hedgerow.core.errors import HedgerowError, RowError, require
from hedgerow.core.parts import Layout, expect
from hedgerow.core.rows import Rows
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.models.base import Predictor
from hedgerow.models.features import dense_values


@dataclass(frozen=True)
class GivenScores(Predictor):
    """Reads each class's score from one of the ``features``.

    Of two classes, one may have no column of its own. It shares the other's, with a sign of -1: its score is minus that
    one or, for a measure that takes ``chances``, 1 minus it. ``total`` is what two classes' scores add up to, if that
    is the same in every row. ``unit_range`` is true if all scores at ``fit`` lay between 0 and 1.
    """

    features: Ints
    signs: Ints
    chances: bool = False
    total: float | None = None
    unit_range: bool = False

    def shares(self, rows: Rows, hard: bool) -> Floats:
        require(not hard, "precomputed scores have no trees that vote, which rfP needs; use measure='probability'")
        scores = dense_values(rows)[:, self.features]
        if len(gaps := np.flatnonzero(np.isnan(scores).any(axis=1))):
            raise RowError("A score in ", int(rows.places()[gaps[0]]), " is missing; fill it in or remove the row.")
        return np.asarray(scores * self.signs + ((self.signs < 0) & self.chances))

    def fitted_to(self, rows: Rows, chances: bool) -> Self:
        sums = replace(self, chances=chances).shares(rows, False).sum(axis=1, where=(self.signs > 0).all())
        steady = np.isfinite(sums).all() and np.ptp(sums) <= 0.02 * abs(sums.mean())
        unit_range = bool((np.abs(dense_values(rows)[:, self.features] - 0.5) <= 0.5).all())
        return replace(self, chances=chances, total=float(sums.mean()) if steady else None, unit_range=unit_range)

    def leaves(self, rows: Rows) -> Array:
        raise HedgerowError("precomputed scores have no leaves for a proximity measure; use measure='probability'")

    def leaf_limits(self) -> Ints:
        raise HedgerowError("precomputed scores have no leaves")

    def check(self, layout: Layout) -> None:
        expect("score columns", self.features, np.int64, (layout.n_classes,), len(layout.categorical))
        expect("score signs", np.abs(self.signs) - 1, np.int64, self.features.shape, 1)
