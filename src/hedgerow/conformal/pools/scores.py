"""Held-out rows under a measure that scores each row alone: a rank is a binary search."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import require
from hedgerow.core.parts import expect, run_starts
from hedgerow.core.rows import members
from hedgerow.core.types import Floats, Ints


@dataclass(frozen=True)
class ScorePool(Pool):
    """Each class's scores, sorted, one class after another."""

    scores: Floats
    class_starts: Ints
    weights: Floats | None = None

    @classmethod
    def of(cls, examples: Examples, n_classes: int) -> Self:
        by_class = [rows[np.argsort(examples.scores[rows])] for rows in members(examples.labels, n_classes)]
        ordered = examples.take(np.concatenate(by_class))
        return cls(ordered.scores, run_starts([len(rows) for rows in by_class]), ordered.weights)

    @classmethod
    def empty(cls, n_classes: int) -> Self:
        return cls(np.empty(0), np.zeros(n_classes + 1, np.int64))

    def examples(self) -> Examples:
        return Examples(self.scores, self.labels(), self.weights)

    def prepare(self, scoring: Scoring, weights: Floats) -> list[tuple[Floats, Floats]]:
        """For each label, the sorted scores of its pool, and the weight from each of them to the end."""

        def table(rows: Ints) -> tuple[Floats, Floats]:
            rows = rows[np.argsort(self.scores[rows], kind="stable")]
            return self.scores[rows], np.append(weights[rows][::-1].cumsum()[::-1], 0)

        return self.rows_by_label(scoring, table)

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        return self.rank_scores(scoring.scores(evidence), scoring, evidence.by_amount)

    def rank_scores(self, scores: Floats, scoring: Scoring, by_amount: bool = False) -> Ranks:
        greater, reaching, size = np.empty((3, *scores.shape))
        for label, (pool, tails) in enumerate(self.prepared(scoring, by_amount)):
            # Searching in sorted order spares most of the branch and cache misses.
            order = scores[:, label].argsort() if len(scores) > 64 else slice(None)
            wanted = scores[order, label]
            greater[order, label] = tails[pool.searchsorted(wanted, "right")]
            reaching[order, label] = tails[pool.searchsorted(wanted)]
            size[:, label] = tails[0]
        return Ranks(greater, reaching - greater, size, scores)

    def extend(self, examples: Examples, scoring: Scoring, threads: int) -> Self:
        return self.of(self.examples().joined(examples), len(scoring.classes))

    def check(self, scoring: Scoring, leaf_limits: Ints | None, bags: int) -> None:
        require(not scoring.by_leaves, "the pool does not match the measure")
        expect("calibration scores", self.scores, np.float64, (None,))
        self.check_rows(scoring, len(self.scores))
        falls = np.flatnonzero(~(self.scores[1:] >= self.scores[:-1])) + 1
        require(np.isin(falls, self.class_starts).all(), "calibration scores are out of order")
