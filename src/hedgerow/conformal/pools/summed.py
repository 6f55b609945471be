"""Out-of-bag ranks with a proof of alpha itself, which docs/proofs.md gives.

Each bag gives a row a vote of at least 0 for each class. A new row's total over all bags is ranked among the
calibration rows' totals over only the bags that left them out. Those lack some votes, so p can only be too large.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from hedgerow.conformal.pools.base import Evidence, Examples, Pool, Scoring
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import require
from hedgerow.core.parts import Part, expect
from hedgerow.core.types import Array, Bools, Floats, Ints

# A vote grows this many times e with each deviation, so that the largest few make the total and few are missed.
_STEEPNESS = 8.0
# Few reference rows say little about a bag's scale, so it is drawn toward a usual one, as if by this many more rows.
_PRIOR_ROWS, _USUAL_DEVIATION = 5, 1.5


@dataclass(frozen=True)
class Voting(Part):
    """A bag's vote for a class is exp(slope * (log-odds - centre)), where its support is a share of ``unit``."""

    centres: Floats
    slopes: Floats
    unit: float
    floor: float = 0.003

    @classmethod
    def learn(cls, sums: Array, counted: Bools, unit: float) -> Self:
        """Put bags on one scale, by their ``sums`` for the reference rows that ``counted[bag, row, class]`` marks."""
        plain = cls(np.empty(0), np.empty(0), unit)
        odds, rows = plain._log_odds(sums), counted.sum(axis=1)
        centres = (odds * counted).sum(axis=1) / np.maximum(rows, 1)
        squares = ((odds - centres[:, None]) ** 2 * counted).sum(axis=1) + _PRIOR_ROWS * _USUAL_DEVIATION**2
        return replace(plain, centres=centres, slopes=_STEEPNESS / np.sqrt(squares / (rows + _PRIOR_ROWS)))

    def totals(self, sums: Array, labels: Ints, counted: Bools | bool = True) -> Floats:
        """Each row's total from the ``counted`` bags, where ``sums[bag, row]`` is support for the row's label."""
        votes = np.exp(np.minimum((self._log_odds(sums) - self.centres[:, labels]) * self.slopes[:, labels], 600))
        # A running sum has one order of addition, whatever the number of rows.
        return np.asarray((votes * counted).cumsum(axis=0)[-1])

    def check(self, bags: int, classes: int) -> None:
        for values in (self.centres, self.slopes):
            expect("bags' scales", values, np.float64, (bags, classes))
        sound = np.isfinite([self.centres, self.slopes]).all() and self.unit >= 1 and 0 < self.floor < 1
        require(sound, "the bags' scales are out of range")

    def _log_odds(self, sums: Array) -> Floats:
        shares = np.clip(sums / self.unit, 0, 1)
        return np.asarray(np.log((shares + self.floor) / (1 + self.floor - shares)))


@dataclass(frozen=True)
class SummedPool(Pool):
    """``totals`` has minus the total of each training row, and ``usual`` its usual score out of bag, for the tools.

    No proof covers ranks among these and ``held_out`` rows together, so each class uses whichever it has more of.
    """

    voting: Voting
    totals: ScorePool
    usual: ScorePool
    held_out: ScorePool

    needs_bags = True

    def class_sizes(self) -> Ints:
        return np.maximum(self.totals.class_sizes(), self.held_out.class_sizes())

    def examples(self) -> Examples:
        usual, apart = self.usual.examples(), self.held_out.examples()
        return usual.take(self._by_bags[usual.labels]).joined(apart.take(~self._by_bags[apart.labels]))

    def rank(self, evidence: Evidence, scoring: Scoring) -> Ranks:
        ranks, sums = self.held_out.rank(evidence, scoring), cast(Array, evidence.by_bag)
        totals = np.zeros_like(ranks.score)
        for label in np.flatnonzero(self._by_bags):
            totals[:, label] = self.voting.totals(sums[:, :, label], np.array([label]))
        own = self.totals.rank_scores(-totals, scoring, evidence.by_amount)
        greater, equal, size = np.where(self._by_bags, own[:3], ranks[:3])
        return Ranks(greater, equal, size, ranks.score)

    def extend(self, examples: Examples, scoring: Scoring, threads: int) -> Self:
        return replace(self, held_out=self.held_out.extend(examples, scoring, threads))

    def check(self, scoring: Scoring, leaf_limits: Ints | None, bags: int) -> None:
        require(bags and not scoring.mixes_classes, "the pool does not match the forest")
        self.voting.check(bags, len(scoring.classes))
        for pool in (self.totals, self.usual, self.held_out):
            pool.check(scoring, leaf_limits, bags)

    @cached_property
    def _by_bags(self) -> Bools:
        return np.asarray(self.totals.class_sizes() > self.held_out.class_sizes())
