"""Forests that were grown once, each with its pools. The counts of all stages add up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout
from hedgerow.core.pvalues import Ranks
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.types import Ints
from hedgerow.forests.base import Forest
from hedgerow.pools import Pool, held_out_pool
from hedgerow.schemes.base import Calibration, Plan
from hedgerow.schemes.choosing import calibrating, fold_numbers


@dataclass(frozen=True)
class Stage:
    """A forest, and a pool for each segment."""

    forest: Forest
    pools: tuple[Pool, ...]

    @classmethod
    def build(cls, plan: Plan, training: Sample, held_out: Sample, number: int = 0, stages: int = 1) -> Self:
        forest = plan.source.grow(training, plan.seed + number, plan.threads)
        parts = [held_out.take(rows) for rows in plan.segments.members(held_out.rows)]
        chosen = [part.take(calibrating(part, plan.scoring, plan.random, stages)) for part in parts]
        return cls(forest, tuple(held_out_pool(forest, part, plan.scoring, plan.threads) for part in chosen))


@dataclass(frozen=True)
class Staged(Calibration):
    stages: tuple[Stage, ...]

    @property
    def folds(self) -> int:
        return len(self.stages)

    def threads(self, available: int) -> int:
        return self.scoring.threads_for(self.stages[0].forest, available)

    def rank(self, rows: Rows) -> Ranks:
        if self.segments.feature is None and len(self.stages) == 1:
            return self.stages[0].pools[0].rank(self.stages[0].forest, rows, self.scoring)
        ranks = Ranks.zeros(len(rows), len(self.schemes))
        segments, unknown = self.segments.of(rows), len(self.segments)
        for segment, inside in enumerate(members(segments, unknown + 1)):
            for stage in self.stages if len(inside) else ():
                ranks.add(inside, stage.pools[segment % unknown].rank(stage.forest, rows.take(inside), self.scoring))
        # A row of an unknown segment has no pool. It borrows one only for its scores, which still choose its label.
        for counts in (ranks.greater, ranks.equal, ranks.size):
            counts[segments == unknown] = 0
        return ranks._replace(score=ranks.score / len(self.stages))

    def class_sizes(self) -> Ints:
        return np.asarray(np.sum([[pool.class_sizes() for pool in stage.pools] for stage in self.stages], axis=0))

    def extend(self, sample: Sample, seed: int, threads: int) -> Self:
        random = np.random.default_rng([seed, int(self.class_sizes().sum())])
        # Each new row joins one stage, so that it counts once.
        numbers = random.permutation(self.folds)[fold_numbers(sample, self.folds, self.scoring.marginal, random)]
        stages = []
        for number, stage in enumerate(self.stages):
            share, pools = sample.take(np.flatnonzero(numbers == number)), list(stage.pools)
            for segment, inside in enumerate(self.segments.members(share.rows)):
                if len(inside):
                    part = share.take(inside)
                    part = part.take(calibrating(part, self.scoring, random, self.folds))
                    pools[segment] = pools[segment].extend(stage.forest, part, self.scoring, threads)
            stages.append(Stage(stage.forest, tuple(pools)))
        return replace(self, stages=tuple(stages))

    def check(self, layout: Layout) -> None:
        super().check(layout)
        require(self.stages, "there is no forest")
        for stage in self.stages:
            stage.forest.check(layout)
            require(len(stage.pools) == len(self.segments), "the pools do not match the segments")
            for pool in stage.pools:
                pool.check(stage.forest, self.scoring)
