from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hedgerow.core.parts import Layout, expect
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Ints
from hedgerow.forests.breiman import BreimanSource
from hedgerow.forests.clustering import EVERYWHERE, Router
from hedgerow.forests.local_clusters import LocalClusters, LocalSource
from hedgerow.schemes.base import Calibration, Plan, Scheme
from hedgerow.schemes.regrowing import Regrowing, regrowing_refusal


@dataclass(frozen=True)
class LocalRegrowing(Regrowing):
    """A new row joins only its nearest clusters and the minority. ``clusters`` holds each training row's."""

    router: Router
    clusters: Ints

    def companions(self, row: Rows) -> Ints:
        return self.router.rows_of(self.router.route(row)[0], self.clusters)

    def extend(self, sample: Sample, seed: int, threads: int) -> Self:
        distances, clusters = self.router.distances(sample.rows), np.full(len(sample), EVERYWHERE)
        for label in np.unique(self.labels[self.clusters != EVERYWHERE]):
            own, rows = np.unique(self.clusters[self.labels == label]), sample.labels == label
            clusters[rows] = own[distances[rows][:, own].argmin(axis=1)]
        return replace(super().extend(sample, seed, threads), clusters=np.append(self.clusters, clusters))

    def check(self, layout: Layout) -> None:
        super().check(layout)
        self.router.check(layout)
        expect("clusters", self.clusters - EVERYWHERE, np.int64, self.labels.shape, len(self.router.centroids) + 1)


class Local(Scheme):
    """The procedure of Wang, Chen, Chen and Yang as printed. The pool depends on the new row, so there is no bound."""

    name = "local"
    bounded = False
    regrows = True

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        ours = isinstance(plan.source, BreimanSource | LocalSource)
        return regrowing_refusal(plan, sample) or (
            None if ours else "needs forest=None, LocalClusters or a RandomForest"
        )

    def fit(self, plan: Plan, sample: Sample) -> Calibration:
        source = plan.source
        if isinstance(source, BreimanSource):
            source = replace(LocalClusters().source(plan.scoring.classes, len(sample)), inner=source)
        assert isinstance(source, LocalSource)
        router, clusters = Router.learn(sample, source.clustering, plan.seed)
        schemes, values = (self.name,) * sample.n_classes, sample.rows.values().copy()
        return LocalRegrowing(
            plan.scoring, plan.segments, schemes, source.inner, values, sample.labels, plan.seed, router, clusters
        )

    def bound(self, alpha: float, rows: int, folds: int) -> None:
        return None
