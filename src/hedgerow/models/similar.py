"""How hard a row is, judged by the training rows that share its leaves."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, expect, expect_runs, run_starts
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.models.base import Effects, Learner, Predictor

_MOST_TREES, _BLOCK = 128, 2048
# Neighbours that all agree prove no certainty, so every spread gets this share of the usual one.
_FLOOR = 0.25


@dataclass(frozen=True)
class SimilarRows(Predictor):
    """The ``inner`` model's prediction, with the root mean square distance from it of the values below and above.

    A training row weighs by its proximity, with one vote for each of some ``trees``, shared within the leaf. So it is
    enough to keep the mean and the variance of each leaf, in ``moments`` from the tree's start on, in ``unit``s.
    A tree's last entry serves the leaves that no training row reached.
    """

    inner: Predictor
    trees: Ints
    starts: Ints
    moments: Floats
    unit: float
    floor: float = 0.0

    @property
    def brings_threads(self) -> bool:  # type: ignore[override]
        return self.inner.brings_threads

    def estimates(self, rows: Rows) -> Floats:
        estimates, leaves = self.inner.estimates(rows), self.inner.leaves(rows)
        for block in cut_evenly(len(rows), _BLOCK):
            places = np.minimum(leaves[block].take(self.trees, axis=1) + self.starts[:-1], self.starts[1:] - 1)
            apart = self.moments[0][places] - estimates[block, :1] / self.unit
            within = self.moments[1][places].sum(axis=1) / 2
            for column, side in ((1, np.minimum(apart, 0)), (2, np.maximum(apart, 0))):
                spread = np.sqrt((np.square(side).sum(axis=1) + within) / len(self.trees))
                estimates[block, column] = (spread + self.floor) * self.unit
        return estimates

    @property
    def explains(self) -> bool:  # type: ignore[override]
        return self.inner.explains

    def effects(self, rows: Rows, wanted: Floats, counted: Bools | None = None, direct: bool = False) -> Effects:
        return self.inner.effects(rows, wanted, counted, direct)

    def leaves(self, rows: Rows) -> Array:
        return self.inner.leaves(rows)

    def leaf_limits(self) -> Ints:
        return self.inner.leaf_limits()

    def check(self, layout: Layout) -> None:
        self.inner.check(layout)
        expect("trees of similar rows", self.trees, np.int64, (None,), len(self.inner.leaf_limits()))
        expect("leaf moments", self.moments, np.float64, (2, None))
        expect_runs("leaf moments", self.starts, len(self.trees), self.moments.shape[1], 1)
        valid = (np.abs(self.moments) <= 4).all() and (self.moments[1] >= 0).all() and 0 <= self.floor <= 4
        require(valid and len(self.trees) and self.unit > 0, "leaf moments are out of range")


@dataclass(frozen=True)
class SimilarRowsLearner(Learner):
    inner: Learner

    @classmethod
    def around(cls, inner: Learner) -> Self:
        require(not inner.frozen, "measure='proximity' needs the training rows, which a frozen or given model lacks")
        return cls(inner)

    def one_of(self, folds: int) -> Self:
        return replace(self, inner=self.inner.one_of(folds))

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        inner, unit = self.inner.grow(sample, seed, threads), float(np.abs(sample.outcomes).max()) or 1.0
        count = inner.leaves(sample.rows.take(slice(1))).shape[1]
        trees, values = np.arange(min(count, _MOST_TREES)), sample.outcomes / unit
        blocks = cut_evenly(len(sample), _BLOCK)
        leaves = np.concatenate([inner.leaves(sample.rows.take(block))[:, trees] for block in blocks])
        moments = [_leaf_moments(own, values) for own in leaves.T]
        model = SimilarRows(inner, trees, run_starts([own.shape[1] for own in moments]), np.hstack(moments), unit)
        return replace(model, floor=_FLOOR * float((model.estimates(sample.rows.spaced(_BLOCK))[:, 1:] / unit).mean()))


def _leaf_moments(leaves: Array, values: Floats) -> Floats:
    sizes = np.bincount(leaves, minlength=int(leaves.max()) + 2)
    means = np.bincount(leaves, values, len(sizes)) / np.maximum(sizes, 1)
    variances = np.bincount(leaves, (values - means[leaves]) ** 2, len(sizes)) / np.maximum(sizes, 1)
    return np.where(sizes > 0, [means, variances], [[values.mean()], [values.var()]])
