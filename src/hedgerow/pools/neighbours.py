"""Held-out rows under a proximity measure, where the new row becomes one of the neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import expect, expect_runs, run_starts
from hedgerow.core.pvalues import Ranks
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.threads import BLOCK, cut_evenly, run_each
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.forests.base import Forest
from hedgerow.measures import ProximityMeasure
from hedgerow.pools.base import Pool, Scoring
from hedgerow.pools.joining import Neighbourhood
from hedgerow.pools.leaf_index import SharedLeaves
from hedgerow.pools.tallies import Tallies, Weighing

# Every pair of rows is compared, so a bound on the rows keeps both fitting and scoring linear in the table.
MOST_NEIGHBOURS = 50_000


@dataclass(frozen=True)
class NeighbourPool(Pool):
    """Rows in class order, with their leaves and their tallies of each other."""

    leaves: Array
    class_starts: Ints
    tallies: Tallies

    @classmethod
    def of(cls, leaves: Array, labels: Ints, scoring: Scoring, threads: int) -> Self:
        leaves = leaves[np.argsort(labels, kind="stable")]
        class_starts = run_starts(np.bincount(labels, minlength=len(scoring.classes)))
        weighing = Weighing(scoring, class_starts, leaves.shape[1])
        return cls(leaves, class_starts, weighing.tally_own(SharedLeaves(leaves), leaves, threads))

    @classmethod
    def build(cls, forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> Self:
        return cls.of(_leaves(forest, sample.rows, threads), sample.labels, scoring, threads)

    def class_sizes(self) -> Ints:
        return np.diff(self.class_starts)

    def rank(self, forest: Forest, rows: Rows, scoring: Scoring) -> Ranks:
        ranks = Ranks.zeros(len(rows), len(scoring.classes))
        if not len(self.leaves):
            return ranks
        if scoring not in self._ready:
            weighing = Weighing(scoring, self.class_starts, self.leaves.shape[1])
            self._ready[scoring] = SharedLeaves(self.leaves), Neighbourhood(weighing, self.tallies, scoring.marginal)
        index, neighbourhood = self._ready[scoring]
        for block, shared in index.blocks(forest.leaves(rows)):
            ranks.add(block, neighbourhood.rank(shared))
        return ranks

    def extend(self, forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> Self:
        added = _leaves(forest, sample.rows, threads)
        leaves = np.concatenate([self.leaves, added]) if len(self.leaves) else added
        labels = np.concatenate([np.repeat(np.arange(sample.n_classes), self.class_sizes()), sample.labels])
        return self.of(leaves, labels, scoring, threads)

    def check(self, forest: Forest, scoring: Scoring) -> None:
        require(isinstance(scoring.measure, ProximityMeasure), "the pool does not match the measure")
        limits = forest.leaf_limits()
        expect("calibration leaves", self.leaves, np.uint32, (None, len(limits) if len(self.leaves) else 1))
        require((self.leaves < limits).all(), "a calibration leaf is not in its tree")
        expect_runs("calibration classes", self.class_starts, len(scoring.classes), len(self.leaves))
        self.tallies.check(Weighing(scoring, self.class_starts, self.leaves.shape[1]))

    @cached_property
    def _ready(self) -> dict[Scoring, tuple[SharedLeaves, Neighbourhood]]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_ready"}


def _leaves(forest: Forest, rows: Rows, threads: int) -> Array:
    if not len(rows):  # Another library's model tells its number of trees only by routing a row.
        return np.empty((0, 1), np.uint32)
    blocks = cut_evenly(len(rows), BLOCK, threads)
    return np.concatenate(run_each(lambda block: forest.leaves(rows.take(block)), blocks, threads))


def scores_among(leaves: Array, seen_from: Array, labels: Ints, trees: float, scoring: Scoring) -> Floats:
    """Every row's score among the others, when it looks from the leaves ``seen_from``, about ``trees`` of them."""
    order = np.argsort(labels, kind="stable")
    class_starts = run_starts(np.bincount(labels, minlength=len(scoring.classes)))
    weighing = Weighing(scoring, class_starts, leaves.shape[1], trees)
    tallies = weighing.tally_own(SharedLeaves(leaves[order]), seen_from[order], 1)
    scores = np.empty(len(labels))
    scores[order] = Neighbourhood(weighing, tallies, scoring.marginal).own_scores()
    return cast(Floats, scores)
