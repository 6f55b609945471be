"""Held-out rows under a measure that scores each row alone: a rank is a binary search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import require
from hedgerow.core.parts import expect, expect_runs, run_starts
from hedgerow.core.rows import members
from hedgerow.core.types import Floats, Ints


@dataclass(frozen=True)
class ScorePool(Pool):
    """Each class's scores, sorted, one class after another."""

    scores: Floats
    class_starts: Ints

    @classmethod
    def of(cls, examples: Examples, n_classes: int) -> Self:
        by_class = [np.sort(examples.scores[rows]) for rows in members(examples.labels, n_classes)]
        return cls(np.concatenate(by_class), run_starts([len(part) for part in by_class]))

    def examples(self) -> Examples:
        return Examples(self.scores, self.labels())

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        return self.rank_scores(scoring.scores(evidence), scoring.marginal)

    def rank_scores(self, scores: Floats, marginal: bool) -> Ranks:
        greater, equal, size = np.empty((3, *scores.shape), np.int64)
        for label in range(scores.shape[1]):
            pool = (
                self._all_scores if marginal else self.scores[self.class_starts[label] : self.class_starts[label + 1]]
            )
            # Searching in sorted order spares most of the branch and cache misses.
            order = scores[:, label].argsort() if len(scores) > 64 else slice(None)
            wanted = scores[order, label]
            at_most = pool.searchsorted(wanted, "right")
            greater[order, label] = len(pool) - at_most
            equal[order, label] = at_most - pool.searchsorted(wanted)
            size[:, label] = len(pool)
        return Ranks(greater, equal, size, scores)

    def extend(self, examples: Examples, scoring: Scoring, threads: int) -> Self:
        return self.of(self.examples().joined(examples), len(scoring.classes))

    def check(self, scoring: Scoring, leaf_limits: Ints | None, bags: int) -> None:
        require(not scoring.by_leaves, "the pool does not match the measure")
        expect("calibration scores", self.scores, np.float64, (None,))
        expect_runs("calibration classes", self.class_starts, len(scoring.classes), len(self.scores))
        falls = np.flatnonzero(~(self.scores[1:] >= self.scores[:-1])) + 1
        require(np.isin(falls, self.class_starts).all(), "calibration scores are out of order")

    @cached_property
    def _all_scores(self) -> Floats:
        return np.sort(self.scores)
