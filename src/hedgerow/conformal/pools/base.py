"""What a pool is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from hedgerow.conformal.measures.base import Measure, ProximityMeasure, VoteMeasure
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.hashing import uniform_draws
from hedgerow.core.parts import Layout, Part, expect, expect_runs
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.settings import MAX_WEIGHT
from hedgerow.core.threads import Result
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.models.base import Predictor
from hedgerow.models.trees.forest import Trees


@dataclass(frozen=True, eq=False)
class Scoring(Part):
    """How rows are scored and pooled.

    A row is ranked within the candidate label's class; or, if ``marginal``, among all rows; or within the label's
    cluster, if ``clusters`` has one for each class. ``seed`` is for measures that are randomised.
    """

    measure: Measure
    marginal: bool
    classes: Array
    clusters: Ints | None = None
    seed: int = 0

    @property
    def conditional(self) -> str:
        return "marginal" if self.marginal else "class" if self.clusters is None else "clustered"

    @property
    def mixes_classes(self) -> bool:
        return self.conditional != "class"

    @cached_property
    def pool_numbers(self) -> Ints:
        """For each class, a number that it shares with the classes among whose rows it is ranked."""
        return np.arange(len(self.classes)) * (not self.marginal) if self.clusters is None else self.clusters

    @property
    def by_leaves(self) -> bool:
        return isinstance(self.measure, ProximityMeasure)

    @property
    def hard(self) -> bool:
        """Whether the measure reads the trees' votes instead of their leaf shares."""
        return isinstance(self.measure, VoteMeasure) and self.measure.hard

    def draws(self, rows: Rows) -> Floats | None:
        """Each row's own random number, if the measure needs one. It is independent of the smoothing's."""
        return uniform_draws(rows, 1, self.seed + 2**31) if getattr(self.measure, "randomised", False) else None

    def read(self, predictor: Predictor, rows: Rows) -> Array:
        """What the measure needs of a model: the ``values`` of its evidence."""
        return predictor.leaves(rows) if self.by_leaves else predictor.shares(rows, self.hard)

    def read_bags(self, trees: Trees, rows: Rows) -> tuple[Array, Array]:
        """The same, and what each bag says."""
        sums = trees.bag_sums(rows, self.hard)
        return trees.as_shares(sums.sum(axis=0), self.hard), sums

    def own_scores(self, evidence: "Evidence", sample: Sample) -> Array:
        """What a pool keeps of each labelled row."""
        return evidence.values if self.by_leaves else self.scores(evidence)[np.arange(len(sample)), sample.labels]

    def strangeness(self, scores: Floats) -> Floats:
        """A pool's scores, such that larger is stranger."""
        return scores

    def check_measure(self) -> None:
        """Try a measure that scores each row alone."""
        require(isinstance(self.measure, VoteMeasure), "the measure is not one for classes")
        self.scores(Evidence(np.eye(2, len(self.classes))))

    def scores(self, evidence: "Evidence", label: int | None = None) -> Floats:
        """Each row's score under each label, or under one, for a measure that scores a row alone."""
        measure, shares = cast(VoteMeasure, self.measure), evidence.values
        if label is None:
            scores = np.asarray(measure.score(shares), np.float64)
        else:
            scores, shares = np.asarray(measure.score_label(shares, label), np.float64)[:, None], shares[:, label, None]
        if scores.shape != shares.shape or np.isnan(scores).any():
            raise HedgerowError(f"measure {measure.title} must give one number, not NaN, for each row and class")
        return scores if evidence.draws is None else scores + evidence.draws * shares

    def check(self, layout: Layout) -> None:
        require(self.classes.shape == (layout.n_classes,) and 0 <= self.seed < 2**31, "the classes do not match")
        if self.clusters is not None:
            expect("class clusters", self.clusters, np.int64, self.classes.shape, layout.n_classes)


class Evidence(NamedTuple):
    """What a model says about some rows.

    ``values`` is its support for each row and class or, for a proximity measure, each row's leaf in each tree.
    ``by_bag`` is the support as whole numbers for each bag, row and class, which out-of-bag pools need. ``draws`` are
    those of ``Scoring.draws``. With ``by_amount``, calibration rows count by their amounts.
    """

    values: Array
    by_bag: Array | None = None
    draws: Floats | None = None
    by_amount: bool = False

    def take(self, rows: Ints) -> "Evidence":
        by_bag = None if self.by_bag is None else self.by_bag.take(rows, axis=1)
        return Evidence(self.values[rows], by_bag, None if self.draws is None else self.draws[rows], self.by_amount)


class Examples(NamedTuple):
    """Calibration rows: each one's score under its own label or, for a proximity measure, its leaves.

    ``weights`` has two columns: how many rows each stands for, and what those are worth. None means 1 and 1.
    """

    scores: Array
    labels: Ints
    weights: Floats | None = None

    def take(self, rows: Array) -> "Examples":
        return Examples(self.scores[rows], self.labels[rows], None if self.weights is None else self.weights[rows])

    def all_weights(self) -> Floats:
        return np.ones((len(self.labels), 2)) if self.weights is None else self.weights

    def joined(self, later: "Examples") -> "Examples":
        if not len(self.labels):
            return later
        plain = self.weights is None and later.weights is None
        weights = None if plain else np.concatenate([self.all_weights(), later.all_weights()])
        return Examples(np.concatenate([self.scores, later.scores]), np.append(self.labels, later.labels), weights)


class Pool(Part):
    """Calibration rows in class order. Class c has those from ``class_starts[c]`` to ``class_starts[c + 1]``."""

    class_starts: Ints
    weights: Floats | None
    # Whether evidence has to come bag by bag.
    needs_bags: ClassVar[bool] = False

    def prepared(self, scoring: Scoring, by_amount: bool) -> Any:
        """What ``prepare`` makes of this pool, which is kept for later rows."""
        kept, key = vars(self).setdefault("_prepared", {}), (scoring, by_amount)
        if key not in kept:
            weights = np.ones(self.class_starts[-1]) if self.weights is None else self.weights[:, int(by_amount)].copy()
            kept[key] = self.prepare(scoring, weights)
        return kept[key]

    def prepare(self, scoring: Scoring, weights: Floats) -> Any:
        """The tables by which rows are ranked, given what each calibration row weighs."""
        raise NotImplementedError

    def rows_by_label(self, scoring: Scoring, make: Callable[[Ints], Result]) -> list[Result]:
        """For each label, ``make`` of the rows among which it is ranked. Labels with one pool share the result."""
        numbers = scoring.pool_numbers
        made = [make(rows) for rows in members(numbers[self.labels()], int(numbers.max()) + 1)]
        return [made[number] for number in numbers]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_prepared"}

    def class_sizes(self) -> Ints:
        """How many rows each class counts for."""
        if self.weights is None:
            return np.diff(self.class_starts)
        return (np.bincount(self.labels(), self.weights[:, 0], len(self.class_starts) - 1) + 0.5).astype(np.int64)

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

    def check_rows(self, scoring: Scoring, rows: int) -> None:
        expect_runs("calibration classes", self.class_starts, len(scoring.classes), rows)
        if self.weights is not None:
            expect("calibration weights", self.weights, np.float64, (rows, 2), MAX_WEIGHT**2)
