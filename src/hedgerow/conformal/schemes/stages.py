"""Models that were fitted once, each with its calibrator. The counts of all stages add up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self, cast

import numpy as np

from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.pools.base import Evidence, Examples
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import Ranks, p_values
from hedgerow.conformal.schemes.base import Calibration, Plan, Unseen
from hedgerow.conformal.schemes.choosing import calibrating, fold_numbers
from hedgerow.conformal.units.weights import weights_of
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import Layout, Part
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.threads import BLOCK, Result, cut_evenly, run_each
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.models.base import Effects, Predictor
from hedgerow.models.trees.forest import Trees


@dataclass(frozen=True)
class Stage(Part):
    """A fitted model, and the calibrator of its scores."""

    predictor: Predictor
    calibrator: Calibrator

    @classmethod
    def build(cls, plan: Plan, training: Sample, held_out: Sample, number: int = 0, stages: int = 1) -> Self:
        predictor = plan.learner.grow(training, plan.seed + number, plan.threads)
        plan.unseen.append(Unseen(predictor, held_out))
        empty = cls(predictor, Calibrator.empty(plan.scoring, plan.n_segments))
        return empty.extend(held_out.take(calibrating(held_out, plan.scoring, plan.random, stages)), plan.threads)

    def in_blocks(self, work: Callable[[slice], Result], rows: int, threads: int, task: str | None) -> list[Result]:
        scoring = self.calibrator.scoring
        most = min(BLOCK, 2**20 // len(scoring.classes))
        if self.calibrator.needs_bags:
            most = min(most, cast(Trees, self.predictor).bag_block)
        # OpenMP slows down for good once several threads have called into it.
        threads = 1 if self.predictor.brings_threads and not scoring.by_leaves else threads
        return run_each(work, cut_evenly(rows, most, threads, 128) if rows else [], threads, task)

    def evidence(self, rows: Rows, by_bag: bool = False) -> Evidence:
        scoring, trees = self.calibrator.scoring, cast(Trees, self.predictor)
        values, sums = scoring.read_bags(trees, rows) if by_bag else (scoring.read(self.predictor, rows), None)
        return Evidence(values, sums, scoring.draws(rows), rows.all_amounts is not None)

    def rank(self, rows: Rows) -> Ranks:
        return self.calibrator.rank(self.evidence(rows, self.calibrator.needs_bags), rows.segments)

    def examples(self, sample: Sample, threads: int) -> Examples:
        """Rows that the model has never seen, as the calibrator takes them."""
        scoring = self.calibrator.scoring

        def own_scores(block: slice) -> Array:
            part = sample.take(block)
            return scoring.own_scores(self.evidence(part.rows, self.calibrator.needs_bags), part)

        scores = self.in_blocks(own_scores, len(sample), threads, "Calibrating") or [np.empty(0)]
        return Examples(np.concatenate(scores), sample.labels, weights_of(sample))

    def extend(self, sample: Sample, threads: int) -> Self:
        calibrator = self.calibrator.extend(self.examples(sample, threads), sample.rows.segments, threads)
        return replace(self, calibrator=calibrator)

    def check(self, layout: Layout) -> None:
        scoring = self.calibrator.scoring
        self.predictor.check(layout)
        scoring.check(layout)
        limits = self.predictor.leaf_limits() if scoring.by_leaves else None
        for pool in self.calibrator.pools:
            pool.check(scoring, limits, self.predictor.n_bags if isinstance(self.predictor, Trees) else 0)


@dataclass(frozen=True)
class Staged(Calibration):
    """``trial`` has, in place of scores, the p-values that the last period's rows got from the earlier ones.

    ``anchored`` says that the bags were grown with anchors, and that no rows have been added since.
    """

    stages: tuple[Stage, ...]
    trial: ScorePool | None = None
    anchored: bool = False

    @property
    def folds(self) -> int:
        return len(self.stages)

    @property
    def explains(self) -> bool:
        return self.stages[0].predictor.explains

    def proves(self, label: int) -> bool:
        return self.anchored or self.schemes[label] != "oob"

    def in_blocks(self, work: Callable[[slice], None], rows: int, threads: int, task: str | None = None) -> None:
        self.stages[0].in_blocks(work, rows, threads, task)

    def rank(self, rows: Rows) -> Ranks:
        ranks = self.stages[0].rank(rows)
        for stage in self.stages[1:]:
            ranks.add(slice(None), stage.rank(rows))
        return ranks if self.folds == 1 else ranks._replace(score=ranks.score / self.folds)

    def class_sizes(self) -> Ints:
        return np.asarray(np.sum([stage.calibrator.class_sizes() for stage in self.stages], axis=0))

    def with_trial(self, earlier: Examples, last: Examples) -> Self:
        """Record how the ``last`` period fares when it is calibrated on the ``earlier`` ones."""
        if self.scoring.by_leaves or not len(earlier.labels):
            return self
        earlier, last = (each._replace(scores=self.scoring.strangeness(each.scores)) for each in (earlier, last))
        classes, amounts = len(self.schemes), last.all_weights()[:, 1] / last.all_weights()[:, 0]
        p = np.empty(len(last.labels))
        pool = ScorePool.of(earlier, classes)
        for block in cut_evenly(len(p), 2**20 // classes):
            ranks = pool.rank_scores(np.repeat(last.scores[block, None], classes, axis=1), self.scoring, True)
            p[block] = p_values(ranks, amounts=amounts[block])[np.arange(len(ranks.size)), last.labels[block]]
        return replace(self, trial=ScorePool.of(last._replace(scores=p), classes))

    def last_period(self, alphas: Floats) -> list[tuple[int, float] | None]:
        if self.trial is None:
            return super().last_period(alphas)
        tried = self.trial.examples()
        weights = tried.all_weights()[:, 1]
        missed, totals = (
            np.bincount(tried.labels, each, len(alphas))
            for each in (weights * (tried.scores <= alphas[tried.labels]), weights)
        )
        rows = np.diff(self.trial.class_starts).tolist()
        return [(rows[label], float(missed[label] / total)) if total else None for label, total in enumerate(totals)]

    def effective_sizes(self, by_amount: bool) -> Floats:
        totals, squares = np.zeros((2, self.n_segments, len(self.schemes)))
        for stage in self.stages:
            for segment, pool in enumerate(stage.calibrator.pools):
                examples = pool.examples()
                weights = examples.all_weights()[:, int(by_amount)]
                totals[segment] += np.bincount(examples.labels, weights, len(self.schemes))
                squares[segment] += np.bincount(examples.labels, weights**2, len(self.schemes))
        return np.asarray(np.divide(totals**2, squares, out=np.zeros_like(totals), where=squares > 0))

    def extend(self, sample: Sample, seed: int, threads: int) -> Self:
        random = np.random.default_rng([seed, int(self.class_sizes().sum())])
        # Each new row joins one stage, so that it counts once.
        numbers = random.permutation(self.folds)[fold_numbers(sample, self.folds, self.scoring.mixes_classes, random)]
        parts = [sample.take(rows) for rows in members(numbers, self.folds)]
        stages = (
            stage.extend(part.take(calibrating(part, self.scoring, random, self.folds)), threads)
            for stage, part in zip(self.stages, parts, strict=True)
        )
        return replace(self, stages=tuple(stages), anchored=self.anchored and not len(sample))

    def afresh(self, sample: Sample, seed: int, threads: int) -> Self:
        stage = Stage(self.stages[0].predictor, Calibrator.empty(self.scoring, self.n_segments))
        return replace(self, schemes=("split",) * len(self.schemes), stages=(stage,), trial=None).extend(
            sample, seed, threads
        )

    def shares(self, rows: Rows, threads: int, hard: bool | None = None) -> Floats:
        shares, votes = np.empty((len(rows), len(self.schemes))), self.scoring.hard if hard is None else hard

        def fill(block: slice) -> None:
            shares[block] = np.mean([stage.predictor.shares(rows.take(block), votes) for stage in self.stages], axis=0)

        self.in_blocks(fill, len(rows), threads)
        return shares

    def effects(self, rows: Rows, wanted: Floats) -> Effects:
        by_stage = [stage.predictor.effects(rows, wanted) for stage in self.stages]
        return Effects(*(reduce(np.add, parts) / self.folds for parts in zip(*by_stage, strict=True)))

    def leaves(self, rows: Rows) -> Array:
        try:
            return np.hstack([stage.predictor.leaves(rows) for stage in self.stages])
        except HedgerowError as error:
            raise HedgerowError(
                "this model has no leaves, so it cannot tell which rows are similar: use trees"
            ) from error

    def examples(self) -> Examples:
        return reduce(Examples.joined, [pool.examples() for stage in self.stages for pool in stage.calibrator.pools])

    def check(self, layout: Layout) -> None:
        super().check(layout)
        require(self.stages, "there is no forest")
        if self.trial is not None:
            self.trial.check(self.scoring, None, 0)
        for stage in self.stages:
            require(len(stage.calibrator.pools) == self.n_segments, "the pools do not match the segments")
            stage.check(layout)
