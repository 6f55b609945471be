"""Held-out rows under a proximity measure, where the new row becomes one of the neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pools.joining import Neighbourhood
from hedgerow.conformal.pools.leaf_index import SharedLeaves
from hedgerow.conformal.pools.tallies import Tallies, Weighing
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import expect, expect_runs, run_starts
from hedgerow.core.types import Array, Floats, Ints

# Every pair of rows is compared, so a bound on the rows keeps both fitting and scoring linear in the table.
MOST_NEIGHBOURS = 50_000


@dataclass(frozen=True)
class NeighbourPool(Pool):
    """Rows in class order, with their leaves and their tallies of each other."""

    leaves: Array
    class_starts: Ints
    tallies: Tallies

    @classmethod
    def of(cls, examples: Examples, scoring: Scoring, threads: int) -> Self:
        order = np.argsort(examples.labels, kind="stable")
        leaves = examples.scores[order] if len(order) else np.empty((0, 1), np.uint32)
        class_starts = run_starts(np.bincount(examples.labels, minlength=len(scoring.classes)))
        weighing = Weighing(scoring, class_starts, leaves.shape[1])
        return cls(leaves, class_starts, weighing.tally_own(SharedLeaves(leaves), leaves, threads))

    def examples(self) -> Examples:
        return Examples(self.leaves, self.labels())

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        ranks = Ranks.zeros(len(evidence.values), len(scoring.classes))
        if not len(self.leaves):
            return ranks
        if scoring not in self._ready:
            weighing = Weighing(scoring, self.class_starts, self.leaves.shape[1])
            self._ready[scoring] = SharedLeaves(self.leaves), Neighbourhood(weighing, self.tallies, scoring.marginal)
        index, neighbourhood = self._ready[scoring]
        for block, shared in index.blocks(evidence.values):
            ranks.add(block, neighbourhood.rank(shared))
        return ranks

    def extend(self, examples: Examples, scoring: Scoring, threads: int) -> Self:
        return self.of(self.examples().joined(examples), scoring, threads)

    def check(self, scoring: Scoring, leaf_limits: Ints | None, bags: int) -> None:
        if leaf_limits is None:
            raise HedgerowError("the pool does not match the measure")
        expect("calibration leaves", self.leaves, np.uint32, (None, len(leaf_limits) if len(self.leaves) else 1))
        require((self.leaves < leaf_limits).all(), "a calibration leaf is not in its tree")
        expect_runs("calibration classes", self.class_starts, len(scoring.classes), len(self.leaves))
        self.tallies.check(Weighing(scoring, self.class_starts, self.leaves.shape[1]))

    @cached_property
    def _ready(self) -> dict[Scoring, tuple[SharedLeaves, Neighbourhood]]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_ready"}


def scores_among(leaves: Array, seen_from: Array, labels: Ints, trees: float, scoring: Scoring) -> Floats:
    """Every row's score among the others, when it looks from the leaves ``seen_from``, about ``trees`` of them."""
    order = np.argsort(labels, kind="stable")
    class_starts = run_starts(np.bincount(labels, minlength=len(scoring.classes)))
    weighing = Weighing(scoring, class_starts, leaves.shape[1], trees)
    tallies = weighing.tally_own(SharedLeaves(leaves[order]), seen_from[order], 1)
    scores = np.empty(len(labels))
    scores[order] = Neighbourhood(weighing, tallies, scoring.marginal).own_scores()
    return cast(Floats, scores)
