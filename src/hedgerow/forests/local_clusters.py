"""Local clustering as a forest: the routing is part of the score, so every scheme's bound holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout
from hedgerow.core.pvalues import class_position
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import run_each
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.forests.base import Forest, Source
from hedgerow.forests.breiman import BreimanSource
from hedgerow.forests.clustering import Clustering, Router
from hedgerow.forests.random_forest import RandomForest
from hedgerow.forests.trees import Trees
from hedgerow.tables.labels import group_codes


class LocalClusters(BaseEstimator):  # type: ignore[misc]
    """One forest for each part of the majority classes, grown on that part and all minority rows.

    A row is scored by the forest of its nearest centroids. Pass this as ``forest`` to ``ConformalForestClassifier``.

    Parameters
    ----------
    n_clusters : J, the clusters of each majority class. None takes the class's size over the minority's.
    clusterer : any scikit-learn clusterer, in place of k-means. It keeps its own count unless ``n_clusters`` is set.
    clusters : a cluster label for each row given to ``fit``, in place of clustering.
    majority : the labels of the classes to cluster. None takes those at least 1.5 times the size of the smallest.
    forest : the ``RandomForest`` to grow in each region. None gives 100 trees on balanced bags.
    max_forests : the most forests, and the most clusters in a class.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        clusterer: Any = None,
        clusters: Any = None,
        majority: Any = None,
        forest: RandomForest | None = None,
        max_forests: int = 32,
    ) -> None:
        self.n_clusters = n_clusters
        self.clusterer = clusterer
        self.clusters = clusters
        self.majority = majority
        self.forest = forest
        self.max_forests = max_forests

    def source(self, classes: Array, n_rows: int) -> "LocalSource":
        """These settings, checked against a table."""
        inner = RandomForest(balanced=True) if self.forest is None else self.forest
        require(isinstance(inner, RandomForest), f"LocalClusters(forest={inner!r}) is not allowed: give a RandomForest")
        clusters_well = self.clusterer is None or (
            hasattr(self.clusterer, "fit_predict") and not isinstance(self.clusterer, type)
        )
        require(clusters_well, f"clusterer={self.clusterer!r} is not allowed: give a scikit-learn clusterer")
        given = None if self.clusters is None else group_codes(self.clusters)
        require(given is None or len(given) == n_rows, f"clusters needs one label for each of the {n_rows} rows")
        majority = None
        if self.majority is not None:
            listed = self.majority if isinstance(self.majority, list | tuple | set | np.ndarray) else [self.majority]
            majority = np.array([class_position(label, classes) for label in listed], np.int64)
        count = None if self.n_clusters is None else whole_number("n_clusters", self.n_clusters)
        most = whole_number("max_forests", self.max_forests, 1, 1024)
        return LocalSource(Clustering(count, self.clusterer, given, majority, most), inner.source())


@dataclass(frozen=True)
class LocalSource(Source):
    clustering: Clustering
    inner: BreimanSource

    def grow(self, sample: Sample, seed: int, threads: int) -> Forest:
        router, clusters = Router.learn(sample, self.clustering, seed)

        def grow_region(region: int) -> Trees:
            return self.inner.grow(sample.take(router.rows_of(region, clusters)), seed + region, threads)

        return LocalForests(
            router, tuple(run_each(grow_region, range(len(router.regions)), threads, "Growing forests"))
        )


@dataclass(frozen=True)
class LocalForests(Forest):
    """A forest for each of the router's regions. Rows in different regions share no leaf."""

    router: Router
    forests: tuple[Trees, ...]

    def shares(self, rows: Rows, hard: bool) -> Floats:
        shares = np.empty((len(rows), self.forests[0].values.shape[1]))
        for region, inside in self._by_region(rows):
            shares[inside] = self.forests[region].shares(rows.take(inside), hard)
        return shares

    def leaves(self, rows: Rows) -> Array:
        leaves = np.empty((len(rows), self.forests[0].voters), np.uint32)
        for region, inside in self._by_region(rows):
            leaves[inside] = self.forests[region].leaves(rows.take(inside)) + self._first_leaves[region]
        return leaves

    def leaf_limits(self) -> Ints:
        return np.asarray(self._first_leaves[-1])

    def check(self, layout: Layout) -> None:
        self.router.check(layout)
        require(len(self.forests) == len(self.router.regions), "the regions do not match their forests")
        for forest in self.forests:
            forest.check(layout)
            require(forest.voters == self.forests[0].voters, "the local forests differ in size")

    def _by_region(self, rows: Rows) -> Iterator[tuple[int, Ints]]:
        by_region = members(self.router.route(rows), len(self.forests))
        return ((region, inside) for region, inside in enumerate(by_region) if len(inside))

    @cached_property
    def _first_leaves(self) -> Ints:
        limits = [forest.leaf_limits() for forest in self.forests]
        return np.cumsum([np.zeros_like(limits[0]), *limits], axis=0)
