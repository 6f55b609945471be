"""Scores and predictions that some other model has already given."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from hedgerow.core.errors import HedgerowError, RowError, require
from hedgerow.core.parts import Layout, expect
from hedgerow.core.rows import Rows
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.models.base import Predictor
from hedgerow.models.features import dense_values


@dataclass(frozen=True)
class Given(Predictor):
    """Reads what it says from some of the ``features``. With ``unit_range``, all lay between 0 and 1 at ``fit``."""

    features: Ints
    unit_range: bool = field(default=False, kw_only=True)

    def _cells(self, rows: Rows) -> Floats:
        cells = dense_values(rows)[:, self.features]
        if len(gaps := np.flatnonzero(np.isnan(cells).any(axis=1))):
            raise RowError("A score in ", int(rows.places()[gaps[0]]), " is missing; fill it in or remove the row.")
        return cells

    def leaves(self, rows: Rows) -> Array:
        raise HedgerowError("precomputed scores have no leaves for a proximity measure; use measure='probability'")

    def leaf_limits(self) -> Ints:
        raise HedgerowError("precomputed scores have no leaves")


@dataclass(frozen=True)
class GivenEstimates(Given):
    """Each feature holds one of the ``PARTS``, and together they make one of the ``FORMS``."""

    parts: tuple[str, ...]

    PARTS: ClassVar = ("prediction", "spread", "lower", "upper")
    FORMS: ClassVar = ({"prediction"}, {"prediction", "spread"}, {"lower", "upper"}, {"prediction", "lower", "upper"})

    def estimates(self, rows: Rows) -> Floats:
        cells, estimates = self._cells(rows), np.ones((len(rows), 3))
        given = dict(zip(self.parts, cells.T, strict=True))
        for bad, what in (
            (np.isinf(cells).any(axis=1), "is infinite"),
            (given.get("spread", 0) < 0, "is a negative spread"),
        ):
            if np.any(bad):
                raise RowError(
                    "A score in ", int(rows.places()[np.argmax(bad)]), f" {what}; correct it or remove the row."
                )
        if "lower" in given:
            # Quantiles that were fitted apart may cross each other, or the prediction.
            lower, upper = np.sort([given["lower"], given["upper"]], axis=0)
            centre = given.get("prediction", lower / 2 + upper / 2)
            spreads = np.maximum([centre - lower, upper - centre], (upper - lower) / 20)
            return np.column_stack([centre, *spreads])
        estimates[:, 0], estimates[:, 1:].T[:] = given["prediction"], given.get("spread", 1)
        return estimates

    def check(self, layout: Layout) -> None:
        expect("score columns", self.features, np.int64, (len(self.parts),), len(layout.categorical))
        require(set(self.parts) in self.FORMS and layout.n_classes == 1, "the columns do not make a prediction")


@dataclass(frozen=True)
class GivenScores(Given):
    """Reads each class's score from one of the ``features``.

    Of two classes, one may have no column of its own. It shares the other's, with a sign of -1: its score is minus that
    one or, for a measure that takes ``chances``, 1 minus it. ``total`` is what two classes' scores add up to, if that
    is the same in every row.
    """

    signs: Ints
    chances: bool = False
    total: float | None = None

    def shares(self, rows: Rows, hard: bool) -> Floats:
        require(not hard, "precomputed scores have no trees that vote, which rfP needs; use measure='probability'")
        return np.asarray(self._cells(rows) * self.signs + ((self.signs < 0) & self.chances))

    def fitted_to(self, rows: Rows, chances: bool) -> Self:
        sums = replace(self, chances=chances).shares(rows, False).sum(axis=1, where=(self.signs > 0).all())
        steady = np.isfinite(sums).all() and np.ptp(sums) <= 0.02 * abs(sums.mean())
        unit_range = bool((np.abs(dense_values(rows)[:, self.features] - 0.5) <= 0.5).all())
        return replace(self, chances=chances, total=float(sums.mean()) if steady else None, unit_range=unit_range)

    def check(self, layout: Layout) -> None:
        require(layout.n_classes > 1, "scores are for classes")
        expect("score columns", self.features, np.int64, (layout.n_classes,), len(layout.categorical))
        expect("score signs", np.abs(self.signs) - 1, np.int64, self.features.shape, 1)
