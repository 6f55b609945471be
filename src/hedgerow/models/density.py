"""Where the training rows lie: clusters, each a normal distribution with a few main axes. It holds no single row."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, Part, expect
from hedgerow.core.rows import Rows, members
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.density import MOST_AXES, MOST_CLUSTERS, cluster_distances, standardise

_MOST_TERMS, _MOST_LEVELS = 4096, 16
_CLUSTER_ROWS, _FEWEST_ROWS = 60, 10
# Rare flags are part of most tables, and one of them must not make a row look far from all others.
_LEAST_BINARY_SPREAD = 0.5
# A cluster's variances get this much added, and as if it had this many more rows, of the usual spread.
_LEAST_VARIANCE, _PRIOR_ROWS = 0.002, 5


@dataclass(frozen=True)
class Terms(Part):
    """Numbers on one scale that stand for some ``features``; ``standardise`` has the rest."""

    features: Ints
    codes: Floats
    centres: Floats
    scales: Floats

    @classmethod
    def learn(cls, rows: Rows, features: Ints) -> Self:
        if rows.is_sparse:
            filled = np.bincount(rows.values().indices, minlength=len(rows.categorical))[features]
            features = np.sort(features[np.argsort(-filled, kind="stable")[:_MOST_TERMS]])
        features = features[:: 1 + (len(features) - 1) // _MOST_TERMS]
        values, categorical = rows.columns(features), rows.categorical[features]
        terms = [(at, np.nan) for at in np.flatnonzero(~categorical)]
        terms += [(at, np.inf) for at in np.flatnonzero(np.isnan(values).any(axis=0) | categorical)]
        for at in np.flatnonzero(categorical):
            levels, counts = np.unique(values[~np.isnan(values[:, at]), at], return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            terms += [(at, level) for level in levels[commonest[counts[commonest] >= 5]]]
        places, codes = np.array([at for at, _ in terms]), np.array([code for _, code in terms])
        cells = values[:, places]
        with np.errstate(over="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            marks = np.where(codes == np.inf, np.isnan(cells), cells == codes)
            cells = np.where(np.isnan(codes), cells, marks).astype(np.float32).astype(np.float64)
            cells[np.isinf(cells)] = np.nan
            centres, spreads = np.nan_to_num([np.nanmean(cells, axis=0), np.nanstd(cells, axis=0)])
        # A term that never varies is given the spread of one row that differs by 1, or by the term's own size.
        spreads = np.where(spreads > 0, spreads, np.where(centres, np.abs(centres), 1) / len(rows) ** 0.5)
        binary = ((cells == 0) | (cells == 1)).all(axis=0)
        return cls(features[places], codes, centres, 1 / np.maximum(spreads, binary * _LEAST_BINARY_SPREAD))

    def of(self, rows: Rows) -> Array:
        out, (read, places) = np.empty((len(rows), len(self.codes)), np.float32), self._read
        dense = Rows(rows.values()[:, read].toarray(), rows.categorical[read]) if rows.is_sparse else rows
        standardise(
            dense.cells(), places if rows.is_sparse else self.features, self.codes, self.centres, self.scales, out
        )
        return out

    def check(self, layout: Layout) -> None:
        expect("terms", self.features, np.int64, (None,), len(layout.categorical))
        for values in (self.codes, self.centres, self.scales):
            expect("terms' scales", values, np.float64, self.features.shape)

    @cached_property
    def _read(self) -> tuple[Ints, Ints]:
        return np.unique(self.features, return_inverse=True)


@dataclass(frozen=True)
class Density(Part):
    """``cluster_distances`` describes the fields."""

    terms: Terms
    means: Array
    axes: Array
    precisions: Floats
    offsets: Floats

    @classmethod
    def learn(cls, rows: Rows, features: Ints, seed: int) -> Self:
        from sklearn.cluster import KMeans
        from sklearn.utils.extmath import randomized_svd
        from threadpoolctl import threadpool_limits

        terms = Terms.learn(rows, features)
        points = terms.of(rows).astype(np.float64)
        width, rank = points.shape[1], min(points.shape[1], MOST_AXES)
        count = int(np.clip(len(rows) // _CLUSTER_ROWS, 1, MOST_CLUSTERS))
        with warnings.catch_warnings(action="ignore"):  # Equal rows may leave clusters empty.
            numbers = KMeans(count, n_init=1, max_iter=10, random_state=seed).fit_predict(points)
        clusters = [points[own] for own in members(numbers, count) if len(own) >= _FEWEST_ROWS] or [points]
        usual = np.average([own.var(axis=0).mean() for own in clusters], weights=[len(own) for own in clusters])
        axes, variances = np.zeros((len(clusters), width, rank), np.float32), np.zeros((len(clusters), rank + 1))
        with threadpool_limits(1, "blas"):  # On matrices this small, threads only slow it down.
            for cluster, own in enumerate(clusters):
                apart, kept = own - own.mean(axis=0), max(1, min(rank, len(own) // 3))
                _, sizes, directions = randomized_svd(apart, kept, n_iter=2, random_state=seed)
                across = max(0, np.square(apart).sum() - np.square(sizes).sum()) / max(1, width - kept)
                axes[cluster, :, :kept], variances[cluster], variances[cluster, :kept] = directions.T, across, sizes**2
                variances[cluster] = (variances[cluster] + _PRIOR_ROWS * usual) / (
                    len(own) + _PRIOR_ROWS
                ) + _LEAST_VARIANCE
        logs, shares = np.log(variances), np.array([len(own) / len(rows) for own in clusters])
        offsets = logs[:, :-1].sum(axis=1) + (width - rank) * logs[:, -1] - 2 * np.log(shares)
        means = np.array([own.mean(axis=0) for own in clusters], np.float32).T.copy()
        return cls(terms, means, axes, 1 / variances, offsets)

    def strangeness(self, rows: Rows) -> Floats:
        found, (means, axes) = np.empty(len(rows)), self._padded
        for block in cut_evenly(len(rows), 2**18 // len(self.means)):
            points, work = self.terms.of(rows.take(block)), np.zeros((2, MOST_AXES), np.float32)
            cluster_distances(points, means, axes, self.precisions, self.offsets, work, found[block])
        return found

    def check(self, layout: Layout) -> None:
        self.terms.check(layout)
        expect("clusters' means", self.means, np.float32, (len(self.terms.features), None))
        require(self.means.size, "there are no clusters")
        expect("clusters' axes", self.axes, np.float32, (*self.means.shape[::-1], None))
        expect("clusters' precisions", self.precisions, np.float64, (len(self.axes), self.axes.shape[2] + 1))
        expect("clusters' offsets", self.offsets, np.float64, (len(self.axes),))
        require(
            len(self.axes) <= MOST_CLUSTERS and self.axes.shape[2] <= MOST_AXES, "there are too many clusters or axes"
        )

    @cached_property
    def _padded(self) -> list[Array]:
        return [
            np.pad(own, [(0, 0)] * (own.ndim - 1) + [(0, MOST_AXES - own.shape[-1])]) for own in (self.means, self.axes)
        ]
