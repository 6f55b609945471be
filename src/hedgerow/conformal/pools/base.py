"""What a pool is given, and what it returns."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from hedgerow.conformal.measures.base import Measure, ProximityMeasure, VoteMeasure
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import HedgerowError
from hedgerow.core.parts import Part
from hedgerow.core.types import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Scoring(Part):
    """How rows are scored and pooled: within the candidate label's class or, if ``marginal``, among all rows."""

    measure: Measure
    marginal: bool
    classes: Array

    @property
    def by_leaves(self) -> bool:
        return isinstance(self.measure, ProximityMeasure)

    @property
    def hard(self) -> bool:
        """Whether the measure reads the trees' votes instead of their leaf shares."""
        return isinstance(self.measure, VoteMeasure) and self.measure.hard

    def scores(self, evidence: "Evidence") -> Floats:
        """Each row's score under each label, for a measure that scores a row alone."""
        scores = np.asarray(cast(VoteMeasure, self.measure).score(evidence.values), np.float64)
        if scores.shape != evidence.values.shape or np.isnan(scores).any():
            raise HedgerowError(f"measure {self.measure.title} must give one number, not NaN, for each row and class")
        return scores


class Evidence(NamedTuple):
    """What a model says about some rows.

    ``values`` is its support for each row and class or, for a proximity measure, each row's leaf in each tree.
    ``by_bag`` is the support as whole numbers for each bag, row and class, which out-of-bag pools need.
    """

    values: Array
    by_bag: Array | None = None

    def take(self, rows: Ints) -> "Evidence":
        return Evidence(self.values[rows], None if self.by_bag is None else self.by_bag.take(rows, axis=1))


class Examples(NamedTuple):
    """Calibration rows: each one's score under its own label or, for a proximity measure, its leaves."""

    scores: Array
    labels: Ints

    def take(self, rows: Array) -> "Examples":
        return Examples(self.scores[rows], self.labels[rows])

    def joined(self, later: "Examples") -> "Examples":
        if not len(self.labels):
            return later
        return Examples(np.concatenate([self.scores, later.scores]), np.concatenate([self.labels, later.labels]))


class Pool(Part):
    """Calibration rows in class order. Class c has those from ``class_starts[c]`` to ``class_starts[c + 1]``."""

    class_starts: Ints

    def class_sizes(self) -> Ints:
        return np.diff(self.class_starts)

    def labels(self) -> Ints:
        return np.repeat(np.arange(len(self.class_starts) - 1), np.diff(self.class_starts))

    def examples(self) -> Examples:
        raise NotImplementedError

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        raise NotImplementedError

    def extend(self, examples: Examples, scoring: Scoring, threads: int) -> "Pool":
        """This pool with more rows, none of which the model has seen."""
        raise NotImplementedError

    def check(self, scoring: Scoring, leaf_limits: Ints | None, bags: int) -> None:
        """Raise unless this pool is safe to use with the evidence of a model with these leaves and bags."""
        raise NotImplementedError
