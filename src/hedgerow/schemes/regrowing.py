"""Grow a forest again for each new row and label, and rank the row among all the rows that grew it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, expect
from hedgerow.core.pvalues import Ranks
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.smoothing import row_hashes
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.forests.breiman import BreimanSource
from hedgerow.forests.features import dense_values
from hedgerow.forests.trees import Trees
from hedgerow.measures import VoteMeasure
from hedgerow.pools import Scoring
from hedgerow.pools.leaf_index import NO_LEAF
from hedgerow.pools.neighbours import MOST_NEIGHBOURS, scores_among
from hedgerow.pools.scores import ScorePool, vote_scores
from hedgerow.schemes.base import Calibration, Plan


def regrowing_refusal(plan: Plan, sample: Sample) -> str | None:
    if sample.groups is not None:
        return "ranks a row among the rows that it trains with, so it cannot keep groups apart"
    if sample.rows.is_sparse:
        return "needs a dense table"
    if len(sample) > MOST_NEIGHBOURS:
        return f"regrows forests for every row and takes at most {MOST_NEIGHBOURS:,} rows, not {len(sample):,}"
    return plan.needs_split()


@dataclass(frozen=True)
class Regrowing(Calibration):
    """The encoded training rows, and how to grow on them."""

    source: BreimanSource
    values: Floats
    labels: Ints
    seed: int

    keeps_rows = True

    @property
    def block(self) -> int:
        return 1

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
            segments, hashes = self.segments.of(together), row_hashes(together)
            alike = (segments[:-1] == segments[-1]) & (segments[-1] < len(self.segments))
            for label in range(classes):
                scores = self._scores(Sample(together, np.append(labels, label), classes), hashes)
                pool = ScorePool.of(scores[:-1][alike], labels[alike], classes)
                found = pool.rank_scores(np.full((1, classes), scores[-1]), self.scoring.marginal)
                for total, part in zip(ranks, found, strict=True):
                    total[place, label] = part[0, label]
        return ranks

    def class_sizes(self) -> Ints:
        sizes = np.zeros((len(self.segments) + 1, len(self.schemes)), np.int64)
        np.add.at(sizes, (self.segments.of(Rows(self.values, np.empty(0, bool))), self.labels), 1)
        return sizes[:-1]

    def extend(self, sample: Sample, seed: int, threads: int) -> Self:
        require(sample.groups is None, "this model trains on added rows too, so it cannot keep groups apart")
        values = np.vstack([self.values, dense_values(sample.rows)])
        return replace(self, values=values, labels=np.append(self.labels, sample.labels))

    def check(self, layout: Layout) -> None:
        super().check(layout)
        expect("training rows", self.values, np.float64, (None, len(layout.categorical)))
        expect("training labels", self.labels, np.int64, (len(self.values),), layout.n_classes)
        require(self.seed >= 0, "the seed is negative")

    def _scores(self, sample: Sample, hashes: Ints) -> Floats:
        """Every row's score. It depends on the rows as a bag, and not on which of them is the new one."""
        order = np.lexsort((sample.labels, hashes))
        ordered, hashes = sample.take(order), hashes[order]
        forest, left_out = self.source.grow_watching(ordered, np.arange(len(ordered)), self.seed, 1)
        found = _out_of_bag_scores(forest, ordered, left_out, self.scoring)
        # Identical rows fall into different bags, so they share their middle score.
        new_run = np.append(True, (hashes[1:] != hashes[:-1]) | (np.diff(ordered.labels) != 0))
        runs, starts = np.cumsum(new_run) - 1, np.flatnonzero(new_run)
        middles = starts + np.diff(starts, append=len(runs)) // 2
        scores = np.empty(len(sample))
        scores[order] = found[np.lexsort((found, runs))][middles][runs]
        return scores


def _out_of_bag_scores(forest: Trees, sample: Sample, left_out: Bools, scoring: Scoring) -> Floats:
    """Score each row by the bags that left it out; the others have its label by heart."""
    if not isinstance(scoring.measure, VoteMeasure):
        leaves, unseen = forest.leaves(sample.rows), left_out[forest.tree_bags[: forest.voters]].T
        seen_from = np.where(unseen, leaves, NO_LEAF)
        return scores_among(leaves, seen_from, sample.labels, max(1, unseen.sum(axis=1).mean()), scoring)
    support = np.empty((len(sample), sample.n_classes))
    for block in cut_evenly(len(sample), forest.bag_block):
        sums = forest.bag_sums(sample.rows.take(block), scoring.measure.hard)
        support[block] = (sums * left_out[:, block, None]).sum(axis=0, dtype=np.int32)
    totals = support.sum(axis=1, keepdims=True)
    shares = np.divide(support, totals, out=np.full_like(support, 1 / sample.n_classes), where=totals > 0)
    return np.asarray(vote_scores(shares, scoring)[np.arange(len(sample)), sample.labels])
