"""Held-out rows under a measure that scores each row alone: a rank is a binary search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import expect, expect_runs, run_starts
from hedgerow.core.pvalues import Ranks
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Floats, Ints
from hedgerow.forests.base import Forest
from hedgerow.measures import VoteMeasure
from hedgerow.pools.base import Pool, Scoring


def vote_scores(shares: Floats, scoring: Scoring) -> Floats:
    scores = np.asarray(cast(VoteMeasure, scoring.measure).score(shares), np.float64)
    if scores.shape != shares.shape or np.isnan(scores).any():
        require(False, f"measure {scoring.measure.title} must give one number, not NaN, for each row and class")
    return scores


def _scores(forest: Forest, rows: Rows, scoring: Scoring) -> Floats:
    return vote_scores(forest.shares(rows, cast(VoteMeasure, scoring.measure).hard), scoring)


@dataclass(frozen=True)
class ScorePool(Pool):
    """Each class's scores, sorted, one class after another."""

    scores: Floats
    class_starts: Ints

    @classmethod
    def of(cls, scores: Floats, labels: Ints, n_classes: int) -> Self:
        by_class = [np.sort(scores[rows]) for rows in members(labels, n_classes)]
        return cls(np.concatenate(by_class), run_starts([len(part) for part in by_class]))

    @classmethod
    def build(cls, forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> Self:
        def own_scores(block: slice) -> Floats:
            part = sample.take(block)
            return _scores(forest, part.rows, scoring)[np.arange(len(part)), part.labels] if len(part) else np.empty(0)

        threads = scoring.threads_for(forest, threads)
        parts = run_each(own_scores, cut_evenly(len(sample), scoring.block, threads), threads, "Calibrating")
        return cls.of(np.concatenate(parts), sample.labels, sample.n_classes)

    def class_sizes(self) -> Ints:
        return np.diff(self.class_starts)

    def rank(self, forest: Forest, rows: Rows, scoring: Scoring) -> Ranks:
        return self.rank_scores(_scores(forest, rows, scoring), scoring.marginal)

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

    def extend(self, forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> Self:
        both = (self, self.build(forest, sample, scoring, threads))
        labels = [np.repeat(np.arange(sample.n_classes), pool.class_sizes()) for pool in both]
        return self.of(np.concatenate([pool.scores for pool in both]), np.concatenate(labels), sample.n_classes)

    def check(self, forest: Forest, scoring: Scoring) -> None:
        require(isinstance(scoring.measure, VoteMeasure), "the pool does not match the measure")
        expect("calibration scores", self.scores, np.float64, (None,))
        expect_runs("calibration classes", self.class_starts, len(scoring.classes), len(self.scores))
        falls = np.flatnonzero(~(self.scores[1:] >= self.scores[:-1])) + 1
        require(np.isin(falls, self.class_starts).all(), "calibration scores are out of order")

    @cached_property
    def _all_scores(self) -> Floats:
        return np.sort(self.scores)
