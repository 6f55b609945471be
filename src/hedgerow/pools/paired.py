"""Paired out-of-bag ranks: a calibration row and the new row are both scored by the bags that left the first out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import expect, expect_runs, run_starts
from hedgerow.core.pvalues import Ranks
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Bools, Ints
from hedgerow.forests.base import Forest
from hedgerow.forests.trees import Trees
from hedgerow.kernels.pairing import TABLE_SIZE, rank_paired
from hedgerow.kernels.vectors import WIDTH
from hedgerow.measures import VoteMeasure
from hedgerow.pools.base import Pool, Scoring
from hedgerow.pools.scores import ScorePool


@dataclass(frozen=True)
class PairedPool(Pool):
    """Training rows in class order, each with a bit mask of the bags that left it out and its support from those.

    A held-out row is out of every bag, so its pair needs no mask: such rows are in ``held_out``, and counts add up.
    """

    masks: Array
    support: Array
    class_starts: Ints
    held_out: ScorePool

    @classmethod
    def build(
        cls, forest: Trees, paired: Sample, out_of_bag: Bools, held_out: Sample, scoring: Scoring, threads: int
    ) -> Self:
        order = np.argsort(paired.labels, kind="stable")
        paired, out_of_bag = paired.take(order), out_of_bag[:, order]

        def own_support(block: slice) -> Array:
            part = paired.take(block)
            sums = forest.bag_sums(part.rows, cast(VoteMeasure, scoring.measure).hard)
            own = sums[:, np.arange(len(part)), part.labels]
            return np.asarray((own * out_of_bag[:, block]).sum(axis=0), np.int32)

        support = run_each(own_support, cut_evenly(len(paired), forest.bag_block, threads, 64), threads)
        return cls(
            np.ascontiguousarray(np.packbits(out_of_bag, axis=0, bitorder="little")),
            np.concatenate(support),
            run_starts(paired.class_sizes()),
            ScorePool.build(forest, held_out, scoring, threads),
        )

    def class_sizes(self) -> Ints:
        return np.diff(self.class_starts) + self.held_out.class_sizes()

    def rank(self, forest: Forest, rows: Rows, scoring: Scoring) -> Ranks:
        trees, hard = cast(Trees, forest), cast(VoteMeasure, scoring.measure).hard
        if len(rows) > trees.bag_block:
            blocks = cut_evenly(len(rows), trees.bag_block)
            return Ranks(
                *map(np.concatenate, zip(*(self.rank(forest, rows.take(b), scoring) for b in blocks), strict=True))
            )
        sums = trees.bag_sums(rows, hard)
        ranks = self.held_out.rank_scores(1 - trees.as_shares(sums.sum(axis=0), hard), scoring.marginal)
        tables, totals = np.empty(TABLE_SIZE, np.int32), np.empty(WIDTH * len(self.support), np.int32)
        for label, (masks, support) in enumerate(self._by_class):
            if scoring.marginal:
                masks, support = self.masks, self.support
            if len(support):
                rank_paired(sums, label, masks, support, tables, totals, ranks.greater, ranks.equal)
                ranks.size[:, label] += len(support)
        return ranks

    def extend(self, forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> Self:
        return replace(self, held_out=self.held_out.extend(forest, sample, scoring, threads))

    def check(self, forest: Forest, scoring: Scoring) -> None:
        self.held_out.check(forest, scoring)
        require(isinstance(forest, Trees), "the pool does not match the forest")
        expect("out-of-bag support", self.support, np.int32, (None,))
        expect("out-of-bag masks", self.masks, np.uint8, (-(-cast(Trees, forest).n_bags // 8), len(self.support)))
        expect_runs("out-of-bag classes", self.class_starts, len(scoring.classes), len(self.support))

    @cached_property
    def _by_class(self) -> list[tuple[Array, Array]]:
        cuts = self.class_starts[1:-1]
        masks = [part.copy() for part in np.split(self.masks, cuts, axis=1)]
        return list(zip(masks, np.split(self.support, cuts), strict=True))
