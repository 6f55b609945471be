"""Held-out rows under a proximity measure, where the new row becomes one of the neighbours."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pools.joining import Neighbourhood
from hedgerow.conformal.pools.leaf_index import SharedLeaves
from hedgerow.conformal.pools.tallies import Tallies, Weighing
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import expect, run_starts
from hedgerow.core.types import Array, Floats, Ints

# Every pair of rows is compared, so a bound on the rows keeps both fitting and scoring linear in the table.
MOST_NEIGHBOURS = 50_000


@dataclass(frozen=True)
class NeighbourPool(Pool):
    """Rows in class order, with their leaves and their tallies of each other."""

    leaves: Array
    class_starts: Ints
    tallies: Tallies
    weights: Floats | None = None

    @classmethod
    def of(cls, examples: Examples, scoring: Scoring, threads: int) -> Self:
        examples = examples.take(np.argsort(examples.labels, kind="stable"))
        leaves = examples.scores if len(examples.labels) else np.empty((0, 1), np.uint32)
        class_starts = run_starts(np.bincount(examples.labels, minlength=len(scoring.classes)))
        weighing = Weighing(scoring, class_starts, leaves.shape[1])
        return cls(leaves, class_starts, weighing.tally_own(SharedLeaves(leaves), leaves, threads), examples.weights)

    def examples(self) -> Examples:
        return Examples(self.leaves, self.labels(), self.weights)

    def prepare(self, scoring: Scoring, weights: Floats) -> tuple[SharedLeaves, Neighbourhood]:
        weighing = Weighing(scoring, self.class_starts, self.leaves.shape[1])
        return SharedLeaves(self.leaves), Neighbourhood(weighing, self.tallies, scoring.marginal, weights)

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        ranks = Ranks.zeros(len(evidence.values), len(scoring.classes))
        if not len(self.leaves):
            return ranks
        index, neighbourhood = self.prepared(scoring, evidence.by_amount)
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
        self.check_rows(scoring, len(self.leaves))
        self.tallies.check(Weighing(scoring, self.class_starts, self.leaves.shape[1]))


def scores_among(leaves: Array, seen_from: Array, labels: Ints, trees: float, scoring: Scoring) -> Floats:
    """Every row's score among the others, when it looks from the leaves ``seen_from``, about ``trees`` of them."""
    order = np.argsort(labels, kind="stable")
    class_starts = run_starts(np.bincount(labels, minlength=len(scoring.classes)))
    weighing = Weighing(scoring, class_starts, leaves.shape[1], trees)
    tallies = weighing.tally_own(SharedLeaves(leaves[order]), seen_from[order], 1)
    scores = np.empty(len(labels))
    scores[order] = Neighbourhood(weighing, tallies, scoring.marginal, np.ones(len(labels))).own_scores()
    return cast(Floats, scores)
