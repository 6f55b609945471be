"""Local clustering as a forest: the routing is part of the score, so every scheme's bound holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.threads import run_each
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.models.base import Effects, Learner, Predictor
from hedgerow.models.clustering import Clustering, Router
from hedgerow.models.trees.forest import Trees
from hedgerow.models.trees.learners import BreimanLearner


@dataclass(frozen=True)
class LocalLearner(Learner):
    clustering: Clustering
    inner: BreimanLearner

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        router, clusters = Router.learn(sample, self.clustering, seed)

        def grow_region(region: int) -> Trees:
            return self.inner.grow(sample.take(router.rows_of(region, clusters)), seed + region, threads)

        return LocalForests(
            router, tuple(run_each(grow_region, range(len(router.regions)), threads, "Growing forests"))
        )


@dataclass(frozen=True)
class LocalForests(Predictor):
    """A forest for each of the router's regions. Rows in different regions share no leaf."""

    router: Router
    forests: tuple[Trees, ...]

    explains = True

    def shares(self, rows: Rows, hard: bool) -> Floats:
        shares = np.empty((len(rows), self.forests[0].values.shape[1]))
        for region, inside in self._by_region(rows):
            shares[inside] = self.forests[region].shares(rows.take(inside), hard)
        return shares

    def effects(self, rows: Rows, wanted: Floats, counted: Bools | None = None, direct: bool = False) -> Effects:
        """Each region's forest has its own baseline."""
        found = Effects(np.empty((len(rows), len(rows.categorical))), np.empty(len(rows)))
        for region, inside in self._by_region(rows):
            found.by_feature[inside], found.baseline[inside] = self.forests[region].effects(rows.take(inside), wanted)
        return found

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
