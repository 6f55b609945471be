"""Cluster the majority classes, and route rows to their nearest clusters (Wang, Chen, Chen and Yang)."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, Part, expect
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.models.features import PlainFeatures

EVERYWHERE = -1
_LEAST_CLUSTER = 3
_MOST_CLUSTERED_ROWS = 20_000


@dataclass(frozen=True)
class Clustering:
    """How to cluster. ``given`` holds a cluster number for each row of the user's table."""

    n_clusters: int | None = None
    clusterer: Any = None
    given: Ints | None = None
    majority: Ints | None = None
    max_forests: int = 32

    def counts(self, sizes: Ints) -> Ints:
        """J for each class: its size over the minority's, or as given. It is 1 for a class that is not clustered."""
        present = np.sort(sizes[sizes > 0])
        majority = sizes >= 1.5 * present[0] if self.majority is None else np.isin(np.arange(len(sizes)), self.majority)
        smallest = sizes[~majority & (sizes > 0)].min(initial=present[-1])
        wanted = np.rint(sizes / smallest) if self.n_clusters is None else self.n_clusters
        most = np.minimum(self.max_forests, np.maximum(1, sizes // _LEAST_CLUSTER))
        chosen = self.given is not None or (self.clusterer is not None and self.n_clusters is None)
        return np.where(majority & (sizes > 0), np.clip(wanted, 2 if chosen else 1, most), 1).astype(np.int64)

    def assign(self, points: Floats, places: Ints, count: int, seed: int) -> Ints:
        """A cluster number for each point of one class; negative for one that should join its nearest cluster."""
        if self.given is not None:
            return self.given[places]
        from sklearn.base import clone
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        clusterer = KMeans(count, n_init=1) if self.clusterer is None else clone(self.clusterer)
        settings, changes = clusterer.get_params(), {}
        if "random_state" in settings and settings["random_state"] is None:
            changes["random_state"] = seed
        for key in {"n_clusters", "n_components"} & set(settings):
            if self.n_clusters is not None or (isinstance(settings[key], int) and settings[key] > len(points)):
                changes[key] = count
        some = np.sort(np.random.default_rng(seed).permutation(len(points))[:_MOST_CLUSTERED_ROWS])
        found = np.full(len(points), -1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Duplicate rows just give fewer clusters.
            found[some] = clusterer.set_params(**changes).fit_predict(points[some])
        return found


@dataclass(frozen=True)
class Router(Part):
    """Scaled centroids, and ``regions``: each a choice of one centroid from every clustered class."""

    features: PlainFeatures
    scales: Floats
    centroids: Floats
    regions: Ints

    @classmethod
    def learn(cls, sample: Sample, clustering: Clustering, seed: int) -> tuple[Self, Ints]:
        """The router, and each row's centroid, or EVERYWHERE if its class is not clustered."""
        require(
            not sample.rows.is_sparse, "local clustering needs a dense table; use the default forest for sparse input"
        )
        features = PlainFeatures.learn(sample.rows)
        points = features.apply(sample.rows)
        spread = points.std(axis=0)
        spread[len(features.columns) :] = 1  # Scaling up a rare category would let it dominate the distances.
        scales = np.divide(1, spread, out=np.zeros_like(spread), where=np.isfinite(spread) & (spread > 0))
        points *= scales
        clusters, centroids, nearest = np.full(len(sample), EVERYWHERE), [np.empty((0, len(scales)))], []
        counts = clustering.counts(sample.class_sizes())
        for rows, count in zip(members(sample.labels, sample.n_classes), counts, strict=True):
            if count > 1 and len(scales):
                found = clustering.assign(points[rows], sample.rows.places()[rows], count, seed)
                found, centres = _tidy(points[rows], found, clustering.max_forests)
                first = sum(map(len, centroids))
                clusters[rows] = first + found
                nearest.append(first + _nearest(points, centres))
                centroids.append(centres)
        # The choices multiply with every clustered class, so only the commonest ones get a forest.
        choices, uses = np.unique(np.array(nearest, np.int64).reshape(-1, len(sample)).T, axis=0, return_counts=True)
        regions = choices[np.argsort(-uses, kind="stable")[: clustering.max_forests]]
        return cls(features, scales, np.concatenate(centroids), np.ascontiguousarray(regions)), clusters

    def distances(self, rows: Rows) -> Floats:
        """Squared distances from each row to each centroid."""
        return np.asarray(
            scipy.spatial.distance.cdist(self.features.apply(rows) * self.scales, self.centroids, "sqeuclidean")
        )

    def route(self, rows: Rows) -> Ints:
        """For each row, the region whose centroids are nearest in total."""
        routes = np.empty(len(rows), np.int64)
        for block in cut_evenly(len(rows), 2**20 // max(1, self.regions.size)):
            routes[block] = self.distances(rows.take(block))[:, self.regions].sum(axis=2).argmin(axis=1)
        return routes

    def rows_of(self, region: int, clusters: Ints) -> Ints:
        """A region's balanced training set: its clusters, and all rows of the other classes."""
        return np.flatnonzero(np.isin(clusters, [EVERYWHERE, *self.regions[region]]))

    def check(self, layout: Layout) -> None:
        self.features.check(layout)
        expect("feature scales", self.scales, np.float64, (self.features.width,))
        expect("centroids", self.centroids, np.float64, (None, len(self.scales)))
        expect("regions", self.regions, np.int64, (None, None), len(self.centroids))
        require(len(self.regions), "there are no regions")


def _nearest(points: Floats, centres: Floats) -> Array:
    return np.concatenate(
        [
            scipy.spatial.distance.cdist(points[b], centres, "sqeuclidean").argmin(axis=1)
            for b in cut_evenly(len(points), 2**14)
        ]
    )


def _tidy(points: Floats, found: Ints, most: int) -> tuple[Ints, Floats]:
    """Keep the ``most`` largest clusters that are not tiny; all other points join the nearest of them."""
    names, sizes = np.unique(found[found >= 0], return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:most]
    kept = names[largest[sizes[largest] >= _LEAST_CLUSTER]]
    if not len(kept):
        return np.zeros(len(points), np.int64), points.mean(axis=0, keepdims=True)
    centres = np.array([points[found == name].mean(axis=0) for name in kept])
    numbers = _nearest(points, centres)
    for number, name in enumerate(kept):
        numbers[found == name] = number
    return numbers, centres
