"""What the targets have never been: below a floor, above a ceiling, or a fraction. Intervals leave such values out.

A new value may still break such a limit, and the bound has to pay for that. Call a row an exception if it breaks a
limit of all the other rows, the new one included, and give it an infinite score. That treats all rows alike, so every
scheme's proof stands. A new value outside the limits is an exception, and so as strange as can be. A labelled row can
be one only if it alone keeps a limit from holding, as the only negative value does. Such a row is counted as stranger
than every new value, which costs one rank, and most tables have none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hedgerow.conformal.units.weights import weights_of
from hedgerow.core.errors import require
from hedgerow.core.parts import Part, expect
from hedgerow.core.rows import Sample
from hedgerow.core.settings import MAX_WEIGHT
from hedgerow.core.types import Bools, Floats, Ints

# An extreme that this many rows share is a limit, such as a cap on a price. So is 0, if all rows lie on one side.
_TIES = 5
# So are 1 and 100, as for shares and percentages, if that many rows come this near and none goes beyond.
_NEAR = 0.9


@dataclass(frozen=True)
class Limits(Part):
    """Of the rows that may calibrate, the few ``values`` that decide the limits, with their segments and weights.

    Those are the smallest, the largest and two fractions. The same is kept of the rows that do not calibrate, such as a
    group's others. These have no weight, and can only lift a limit.
    """

    values: Floats
    segments: Ints
    weights: Floats
    ties: int = _TIES
    near: float = _NEAR

    @classmethod
    def of(cls, sample: Sample) -> Self:
        weights = weights_of(sample)
        weights = np.ones((len(sample), 2)) if weights is None else weights
        return cls._deciding(sample.outcomes, sample.rows.segments, weights)

    def joined(self, later: "Limits") -> Self:
        values, segments = np.append(self.values, later.values), np.append(self.segments, later.segments)
        return self._deciding(values, segments, np.vstack([self.weights, later.weights]))

    @classmethod
    def _deciding(cls, values: Floats, segments: Ints, weights: Floats) -> Self:
        parts = []
        for own in (np.flatnonzero(weights[:, 0]), np.flatnonzero(weights[:, 0] == 0)):
            order = own[np.argsort(values[own])]
            parts += [order[: _TIES + 1], order[-_TIES - 1 :], own[values[own] != np.rint(values[own])][:2]]
        kept = np.unique(np.concatenate(parts))
        return cls(values[kept], segments[kept], weights[kept])

    @cached_property
    def low(self) -> float:
        return 0.0 - self._side(-1)[0]

    @cached_property
    def high(self) -> float:
        return self._side(1)[0]

    @cached_property
    def whole(self) -> bool:
        return bool(len(self.values) and (self.values == np.rint(self.values)).all())

    def exceptions(self, n_segments: int) -> Floats:
        """For each segment, the weight of the rows that may be exceptions: in rows, and in amounts."""
        fractions = np.flatnonzero((self.values != np.rint(self.values)) & (self.weights[:, 0] > 0))
        lone = sorted({*self._side(-1)[1], *self._side(1)[1], *(fractions.tolist() if len(fractions) == 1 else ())})
        totals = np.zeros((n_segments + 1, 2))
        np.add.at(totals, np.minimum(self.segments[lone], n_segments), self.weights[lone])
        return totals

    def _side(self, sign: int) -> tuple[float, list[int]]:
        """The ceiling of the values times ``sign``, and the row that alone keeps it from being lower, if one does."""
        own, values = np.flatnonzero(self.weights[:, 0]), sign * self.values
        own = own[np.argsort(-values[own])]

        def ceiling(falling: Floats) -> float:
            last = falling[self.ties - 1] if len(falling) >= self.ties else -np.inf
            marks = [0.0, *(mark for mark in (1.0, 100.0) if last >= self.near * mark)]
            return float(last if last == falling[0] else next((m for m in marks if m >= falling[0]), np.inf))

        if len(own) < 2:
            return np.inf, []
        # The new row that does most to make the first an exception ties with the second.
        lone = values[own[0]] > ceiling(values[np.append(own[1], own[1:])])
        limit = ceiling(values[own])
        return limit if limit >= values.max() else np.inf, own[:1].tolist() if lone else []

    def clipped(self, values: Floats) -> Floats:
        """The nearest values within the floor and the ceiling."""
        return np.asarray(np.minimum(np.maximum(values, self.low), self.high))

    def narrowed(self, bounds: Floats) -> Floats:
        """Lower and upper bounds, in two columns, without the values that break a limit. Infinite bounds stay so."""
        inside = self.clipped(bounds)
        if self.whole:
            inside[:, 0], inside[:, 1] = np.ceil(inside[:, 0]), np.floor(inside[:, 1])
        return np.where(np.isinf(bounds), bounds, inside)

    def hold(self, values: Floats) -> Bools:
        """Whether each value keeps the limits."""
        return np.asarray((self.clipped(values) == values) & ((values == np.rint(values)) | (not self.whole)))

    def check(self) -> None:
        expect("limiting values", self.values, np.float64, (None,))
        expect("limiting segments", self.segments, np.int64, self.values.shape, 2**31)
        expect("limiting weights", self.weights, np.float64, (len(self.values), 2), MAX_WEIGHT**2)
        require(np.isfinite(self.values).all() and self.ties > 1, "the limits are out of range")
