"""Paired out-of-bag ranks: a calibration row and the new row are both scored by the bags that left the first out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import require
from hedgerow.core.parts import expect, expect_runs, run_starts
from hedgerow.core.types import Array, Bools, Ints
from hedgerow.models.kernels.pairing import TABLE_SIZE, rank_paired
from hedgerow.models.kernels.vectors import WIDTH


@dataclass(frozen=True)
class PairedPool(Pool):
    """Training rows in class order, each with a bit mask of the bags that left it out and its support from those.

    One bag's support for all classes adds up to ``unit``. A held-out row is out of every bag, so its pair needs no
    mask: such rows are in ``held_out``, and counts add up.
    """

    masks: Array
    support: Array
    unit: float
    class_starts: Ints
    held_out: ScorePool

    @classmethod
    def of(cls, examples: Examples, out_of_bag: Bools, unit: float, held_out: ScorePool) -> Self:
        """A pool of ``examples`` whose scores are their support for each class from the bags that left them out."""
        order = np.argsort(examples.labels, kind="stable")
        masks = np.ascontiguousarray(np.packbits(out_of_bag[:, order], axis=0, bitorder="little"))
        starts = run_starts(np.bincount(examples.labels, minlength=len(held_out.class_sizes())))
        return cls(masks, examples.scores[order, examples.labels[order]], unit, starts, held_out)

    def class_sizes(self) -> Ints:
        return super().class_sizes() + self.held_out.class_sizes()

    def examples(self) -> Examples:
        bags = np.maximum(np.bitwise_count(self.masks).sum(axis=0), 1)
        return Examples(1 - self.support / (bags * self.unit), self.labels()).joined(self.held_out.examples())

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        ranks, sums = self.held_out.rank(evidence, scoring), cast(Array, evidence.by_bag)
        tables, totals = np.empty(TABLE_SIZE, np.int32), np.empty(WIDTH * len(self.support), np.int32)
        for label, (masks, support) in enumerate(self._by_class):
            if scoring.marginal:
                masks, support = self.masks, self.support
            if len(support):
                rank_paired(sums, label, masks, support, tables, totals, ranks.greater, ranks.equal)
                ranks.size[:, label] += len(support)
        return ranks

    def extend(self, examples: Examples, scoring: Scoring, threads: int) -> Self:
        return replace(self, held_out=self.held_out.extend(examples, scoring, threads))

    def check(self, scoring: Scoring, leaf_limits: Ints | None, bags: int) -> None:
        self.held_out.check(scoring, leaf_limits, bags)
        require(bags and self.unit > 0, "the pool does not match the forest")
        expect("out-of-bag support", self.support, np.int32, (None,))
        expect("out-of-bag masks", self.masks, np.uint8, (-(-bags // 8), len(self.support)))
        expect_runs("out-of-bag classes", self.class_starts, len(scoring.classes), len(self.support))

    @cached_property
    def _by_class(self) -> list[tuple[Array, Array]]:
        cuts = self.class_starts[1:-1]
        masks = [part.copy() for part in np.split(self.masks, cuts, axis=1)]
        return list(zip(masks, np.split(self.support, cuts), strict=True))
