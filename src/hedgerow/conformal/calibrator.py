"""The calibrator ranks new scores among those of calibration rows. It sees no model, table or scheme."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pools.neighbours import NeighbourPool
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pools.tallies import Weighing
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.parts import Part
from hedgerow.core.rows import members
from hedgerow.core.types import Ints


@dataclass(frozen=True)
class Calibrator(Part):
    """A pool for each segment."""

    scoring: Scoring
    pools: tuple[Pool, ...]

    @classmethod
    def empty(cls, scoring: Scoring, n_segments: int = 1) -> Self:
        nothing = Examples(np.empty(0), np.empty(0, np.int64))
        pool = NeighbourPool.of(nothing, scoring, 1) if scoring.by_leaves else ScorePool.empty(len(scoring.classes))
        return cls(scoring, (pool,) * n_segments)

    @cached_property
    def needs_bags(self) -> bool:
        """Whether evidence has to come bag by bag."""
        return any(pool.needs_bags for pool in self.pools)

    def extend(self, examples: Examples, segments: Ints, threads: int = 1) -> Self:
        """This calibrator with more rows. Those of an unknown segment calibrate nothing."""
        pools = (
            pool.extend(examples.take(rows), self.scoring, threads) if len(rows) else pool
            for pool, rows in zip(self.pools, members(segments, len(self.pools) + 1), strict=False)
        )
        return replace(self, pools=tuple(pools))

    def rank(self, evidence: Evidence, segments: Ints) -> Ranks:
        if not segments.any():
            return self.pools[0].rank(evidence, self.scoring)
        ranks, unknown = Ranks.zeros(len(segments), len(self.scoring.classes)), len(self.pools)
        for segment, inside in enumerate(members(segments, unknown + 1)):
            if len(inside):
                ranks.add(inside, self.pools[segment % unknown].rank(evidence.take(inside), self.scoring))
        # A row of an unknown segment has no pool. It borrows one only for its scores, which still choose its label.
        for counts in (ranks.greater, ranks.equal, ranks.size):
            counts[segments == unknown] = 0
        return ranks

    def class_sizes(self) -> Ints:
        """The calibration rows of each segment and class."""
        return np.array([pool.class_sizes() for pool in self.pools])


def check_measure(scoring: Scoring) -> None:
    """Refuse a measure's bad settings now, rather than when a forest has been grown or a row is scored."""
    if scoring.by_leaves:
        Weighing(scoring, np.zeros(len(scoring.classes) + 1, np.int64), 100)
    else:
        scoring.check_measure()
