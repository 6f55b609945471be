"""Paired out-of-bag ranks: a calibration row and the new row are both scored by the bags that left the first out."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from hedgerow.conformal.measures.base import VoteMeasure
from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pools.residuals import ResidualScoring, signed_scores
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import require
from hedgerow.core.parts import expect, run_starts
from hedgerow.core.rows import Sample, members
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.kernels.endpoints import own_estimates
from hedgerow.kernels.pairing import TABLE_SIZE, rank_paired
from hedgerow.kernels.vectors import WIDTH, aligned
from hedgerow.models.trees.forest import Trees

# The pairs of rows, times classes, that are rescored at once: few enough to stay in cache.
_RESCORED_CELLS = 2**17


@dataclass(frozen=True)
class PairedPool(Pool):
    """Training rows in class order, each with a bit mask of the bags that left it out and its ``support`` from those.

    One bag's support for all classes adds up to ``unit``. A held-out row is out of every bag, so its pair needs no
    mask: such rows are in ``held_out``, and counts add up.
    """

    masks: Array
    support: Array
    unit: float
    class_starts: Ints
    held_out: ScorePool
    weights: Floats | None = None

    needs_bags = True

    @classmethod
    def of(cls, examples: Examples, out_of_bag: Bools, unit: float, held_out: ScorePool) -> Self:
        order = np.argsort(examples.labels, kind="stable")
        masks = np.ascontiguousarray(np.packbits(out_of_bag[:, order], axis=0, bitorder="little"))
        starts, ordered = (
            run_starts(np.bincount(examples.labels, None, len(held_out.class_sizes()))),
            examples.take(order),
        )
        return cls(masks, ordered.scores, unit, starts, held_out, ordered.weights)

    @classmethod
    def measured(
        cls, forest: Trees, sample: Sample, out_of_bag: Bools, scoring: Scoring, threads: int
    ) -> tuple[Array, float]:
        """The ``support`` of training rows from the bags that left them out, and the ``unit``."""
        unit, sums = forest.bag_unit(scoring.hard), forest.masked_sums(sample.rows, out_of_bag, scoring.hard, threads)
        return cls.own(sums, sample.labels, out_of_bag.sum(axis=0) * unit, scoring, scoring.draws(sample.rows)), unit

    @staticmethod
    def own(sums: Array, labels: Ints, totals: Floats, scoring: Scoring, draws: Floats | None) -> Array:
        """The ``support`` of rows whose bags gave the classes these ``sums``, which add up to ``totals``."""
        return np.asarray(sums[np.arange(len(labels)), labels])

    def class_sizes(self) -> Ints:
        return super().class_sizes() + self.held_out.class_sizes()

    def examples(self) -> Examples:
        return Examples(self._scores(), self.labels(), self.weights).joined(self.held_out.examples())

    def prepare(self, scoring: Scoring, weights: Floats) -> list[tuple[Any, ...]]:
        def table(rows: Ints) -> tuple[Any, ...]:
            rows = rows[np.argsort(self.support[rows], kind="stable")]
            # The kernel adds whole numbers. A power of two as their unit leaves whole weights exact.
            step = 2.0 ** (math.frexp(weights[rows].sum())[1] - 30)
            steps = np.rint(weights[rows] / step).astype(np.int32)
            return self.masks.take(rows, axis=1), self.support[rows], steps, step, step * int(steps.sum())

        return self.rows_by_label(scoring, table)

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        ranks, sums = self.held_out.rank(evidence, scoring), cast(Array, evidence.by_bag)
        room = aligned(TABLE_SIZE + WIDTH * len(self.support), np.int32)
        tables, totals = room[:TABLE_SIZE], room[TABLE_SIZE:]
        most = np.ascontiguousarray(sums.sum(axis=0, dtype=np.int32).T)
        for label, (masks, support, steps, step, size) in enumerate(self.prepared(scoring, evidence.by_amount)):
            if len(support):
                order = (own := most[label]).argsort()
                rank_paired(
                    sums, label, order, own, masks, support, steps, step, tables, totals, ranks.greater, ranks.equal
                )
                ranks.size[:, label] += size
        return ranks

    def extend(self, examples: Examples, scoring: Scoring, threads: int) -> Self:
        return replace(self, held_out=self.held_out.extend(examples, scoring, threads))

    def check(self, scoring: Scoring, leaf_limits: Ints | None, bags: int) -> None:
        self.held_out.check(scoring, leaf_limits, bags)
        require(bags and self.unit >= 1 and type(self) is paired_kind(scoring), "the pool does not match the forest")
        expect("out-of-bag support", self.support, np.int32 if type(self) is PairedPool else np.float64, (None,))
        expect("out-of-bag masks", self.masks, np.uint8, (-(-bags // 8), len(self.support)))
        self.check_rows(scoring, len(self.support))

    def _scores(self) -> Floats:
        return np.asarray(1 - self.support / (np.maximum(np.bitwise_count(self.masks).sum(axis=0), 1) * self.unit))


@dataclass(frozen=True)
class RescoredPool(PairedPool):
    """The same for a measure that reads every class's share. ``support`` holds scores, and each pair is scored anew."""

    @staticmethod
    def own(sums: Array, labels: Ints, totals: Floats, scoring: Scoring, draws: Floats | None) -> Array:
        evidence, scores = Evidence(sums / np.maximum(totals, 1)[:, None], draws=draws), np.empty(len(labels))
        for label, rows in enumerate(members(labels, sums.shape[1])):
            scores[rows] = scoring.scores(evidence.take(rows), label)[:, 0]
        return scores

    def prepare(self, scoring: Scoring, weights: Floats) -> list[tuple[Any, ...]]:
        def table(rows: Ints) -> tuple[Any, ...]:
            masks = np.unpackbits(self.masks[:, rows], axis=0, bitorder="little").astype(np.float64)
            return masks, np.maximum(masks.sum(axis=0) * self.unit, 1), self.support[rows], weights[rows]

        return self.rows_by_label(scoring, table)

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        ranks, sums = self.held_out.rank(evidence, scoring), cast(Array, evidence.by_bag).T.astype(np.float64, "C")
        classes, rows, bags = sums.shape
        for label, (masks, totals, theirs, weights) in enumerate(self.prepared(scoring, evidence.by_amount)):
            for block in cut_evenly(rows, _RESCORED_CELLS // (classes * len(theirs))) if len(theirs) else ():
                # Sums of whole numbers are exact, so equal rows get equal shares.
                shares = (sums[:, block].reshape(-1, bags) @ masks[:bags] / totals).reshape(classes, -1).T
                draws = None if evidence.draws is None else evidence.draws[block].repeat(len(theirs), axis=0)
                scores = scoring.scores(Evidence(shares, draws=draws), label).reshape(-1, len(theirs))
                ranks.greater[block, label] += ((theirs > scores) * weights).sum(axis=1)
                ranks.equal[block, label] += ((theirs == scores) * weights).sum(axis=1)
            ranks.size[:, label] += weights.sum()
        return ranks

    def _scores(self) -> Floats:
        return self.support


@dataclass(frozen=True)
class PairedResiduals(PairedPool):
    """The same for a quantity. ``support`` holds signed scores, which ``conformal.intervals`` ranks."""

    @classmethod
    def measured(
        cls, forest: Trees, sample: Sample, out_of_bag: Bools, scoring: Scoring, threads: int
    ) -> tuple[Array, float]:
        masks = np.ascontiguousarray(np.packbits(out_of_bag.T, axis=1, bitorder="little"))
        shares, means = bag_shares(masks), np.empty((len(sample), 3))

        def fill(block: slice) -> None:
            by_bag = scoring.read_bags(forest, sample.rows.take(block))[1]
            own_estimates(by_bag, masks[block], shares[block], np.empty((masks.shape[1], 256, 3)), means[block])

        run_each(fill, cut_evenly(len(sample), forest.bag_block, threads) if len(sample) else [], threads)
        return signed_scores(means, sample.outcomes), 1.0

    def _scores(self) -> Floats:
        return self.support


def bag_shares(masks: Array) -> Floats:
    """For each row of ``masks``, what one of its bags counts for in their mean."""
    bags = np.bitwise_count(masks).sum(axis=1)
    return np.asarray((bags > 0) / np.maximum(bags, 1))


def paired_kind(scoring: Scoring) -> type[PairedPool]:
    if isinstance(scoring, ResidualScoring):
        return PairedResiduals
    return PairedPool if cast(VoteMeasure, scoring.measure).follows_share else RescoredPool
