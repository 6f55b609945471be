"""Grow a forest again for each new row and label, and rank the row among all the rows that grew it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Scoring
from hedgerow.conformal.pools.leaf_index import NO_LEAF
from hedgerow.conformal.pools.neighbours import MOST_NEIGHBOURS, scores_among
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import Ranks
from hedgerow.conformal.schemes.base import Calibration, Plan, Scheme
from hedgerow.core.errors import require
from hedgerow.core.hashing import row_hashes
from hedgerow.core.parts import Layout, expect
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.threads import run_each
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.models.clustering import EVERYWHERE, Clustering, Router
from hedgerow.models.features import dense_values
from hedgerow.models.local_clusters import LocalLearner
from hedgerow.models.trees.forest import Trees
from hedgerow.models.trees.learners import BreimanLearner


def regrowing_refusal(plan: Plan, sample: Sample) -> str | None:
    if sample.targets is not None:
        return "tries each label in turn, so it serves only classes"
    if sample.groups is not None:
        return "ranks a row among the rows that it trains with, so it cannot keep groups apart"
    if sample.rows.all_amounts is not None or sample.growing_weights is not None:
        return "takes no weights"
    if sample.rows.is_sparse:
        return "needs a dense table"
    if len(sample) > MOST_NEIGHBOURS:
        return f"regrows forests for every row and takes at most {MOST_NEIGHBOURS:,} rows, not {len(sample):,}"
    return plan.needs_split()


@dataclass(frozen=True)
class Regrowing(Calibration):
    """The encoded training rows, and how to grow on them."""

    learner: BreimanLearner
    values: Floats
    labels: Ints
    segments: Ints
    seed: int

    keeps_rows = True

    @classmethod
    def of(cls, plan: Plan, scheme: str, learner: BreimanLearner, sample: Sample, **more: Any) -> Self:
        rows, schemes = sample.rows, (scheme,) * sample.n_classes
        kept = rows.values().copy(), sample.labels, rows.segments
        return cls(plan.scoring, plan.n_segments, schemes, learner, *kept, plan.seed, **more)

    def in_blocks(self, work: Callable[[slice], None], rows: int, threads: int, task: str | None = None) -> None:
        run_each(work, [slice(row, row + 1) for row in range(rows)], threads, task)

    def companions(self, row: Rows) -> Ints:
        """The training rows that a new row joins."""
        return np.arange(len(self.labels))

    def rank(self, rows: Rows) -> Ranks:
        classes = len(self.schemes)
        ranks = Ranks.zeros(len(rows), classes)
        for place in range(len(rows)):
            row = rows.take(slice(place, place + 1))
            chosen = self.companions(row)
            together, labels = (
                Rows(np.vstack([self.values[chosen], dense_values(row)]), rows.categorical),
                self.labels[chosen],
            )
            hashes, segment = row_hashes(together), row.segments[0]
            alike = (self.segments[chosen] == segment) & (segment < self.n_segments)
            for label in range(classes):
                scores = self._scores(Sample(together, np.append(labels, label), classes), hashes)
                pool = ScorePool.of(Examples(scores[:-1], labels).take(alike), classes)
                found = pool.rank_scores(np.full((1, classes), scores[-1]), self.scoring)
                for total, part in zip(ranks, found, strict=True):
                    total[place, label] = part[0, label]
        return ranks

    def class_sizes(self) -> Ints:
        sizes = np.zeros((self.n_segments + 1, len(self.schemes)), np.int64)
        np.add.at(sizes, (self.segments, self.labels), 1)
        return sizes[:-1]

    def extend(self, sample: Sample, seed: int, threads: int) -> Self:
        require(sample.groups is None, "this model trains on added rows too, so it cannot keep groups apart")
        values = np.vstack([self.values, dense_values(sample.rows)])
        labels, segments = np.append(self.labels, sample.labels), np.append(self.segments, sample.rows.segments)
        return replace(self, values=values, labels=labels, segments=segments)

    def check(self, layout: Layout) -> None:
        super().check(layout)
        expect("training rows", self.values, np.float64, (None, len(layout.categorical)))
        expect("training labels", self.labels, np.int64, (len(self.values),), layout.n_classes)
        expect("training segments", self.segments, np.int64, self.labels.shape, self.n_segments + 1)
        require(self.seed >= 0, "the seed is negative")

    def _scores(self, sample: Sample, hashes: Ints) -> Floats:
        """Every row's score. It depends on the rows as a bag, and not on which of them is the new one."""
        order = np.lexsort((sample.labels, hashes))
        ordered, hashes = sample.take(order), hashes[order]
        forest, out_of_bag = self.learner.grow_with_masks(ordered, np.arange(len(ordered)), self.seed, 1)
        found = _out_of_bag_scores(forest, ordered, out_of_bag, self.scoring)
        # Identical rows fall into different bags, so they share their middle score.
        new_run = np.append(True, (hashes[1:] != hashes[:-1]) | (np.diff(ordered.labels) != 0))
        runs, starts = np.cumsum(new_run) - 1, np.flatnonzero(new_run)
        middles = starts + np.diff(starts, append=len(runs)) // 2
        scores = np.empty(len(sample))
        scores[order] = found[np.lexsort((found, runs))][middles][runs]
        return scores


def _out_of_bag_scores(forest: Trees, sample: Sample, out_of_bag: Bools, scoring: Scoring) -> Floats:
    """Score each row by the bags that left it out; the others have its label by heart."""
    if scoring.by_leaves:
        leaves, unseen = forest.leaves(sample.rows), out_of_bag[forest.tree_bags[: forest.voters]].T
        seen_from = np.where(unseen, leaves, NO_LEAF)
        return scores_among(leaves, seen_from, sample.labels, max(1, unseen.sum(axis=1).mean()), scoring)
    support = forest.masked_sums(sample.rows, out_of_bag, scoring.hard, 1).astype(np.float64)
    totals = support.sum(axis=1, keepdims=True)
    shares = np.divide(support, totals, out=np.full_like(support, 1 / sample.n_classes), where=totals > 0)
    return np.asarray(
        scoring.scores(Evidence(shares, draws=scoring.draws(sample.rows)))[np.arange(len(sample)), sample.labels]
    )


class Transductive(Scheme):
    """Full conformal prediction: regrow on all rows plus the new one. The error is at most alpha.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Transductive, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(calibration=Transductive()).fit(X, y).guarantees_[0].bound
    0.05
    """

    name = "transductive"
    regrows = True

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        ours = isinstance(plan.learner, BreimanLearner)
        return regrowing_refusal(plan, sample) or (None if ours else "needs forest=None or a RandomForest")

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        return Regrowing.of(plan, self.name, cast(BreimanLearner, plan.learner), sample)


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
    """The procedure of Wang, Chen, Chen and Yang as printed. The pool depends on the new row, so there is no bound.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Local, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(calibration=Local()).fit(X, y == 0).guarantees_[0].bound is None
    True
    """

    name = "local"
    bounded = False
    regrows = True

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        ours = isinstance(plan.learner, BreimanLearner | LocalLearner)
        return regrowing_refusal(plan, sample) or (
            None if ours else "needs forest=None, LocalClusters or a RandomForest"
        )

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        learner = plan.learner
        if isinstance(learner, BreimanLearner):
            learner = LocalLearner(Clustering(), learner)
        assert isinstance(learner, LocalLearner)
        router, clusters = Router.learn(sample, learner.clustering, plan.seed)
        return LocalRegrowing.of(plan, self.name, learner.inner, sample, router=router, clusters=clusters)

    def bound(self, alpha: float, rows: int, folds: int) -> None:
        return None
