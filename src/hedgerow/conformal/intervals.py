"""From pools of signed residuals to the p-values of values, and to the bounds that invert them.

Calibration row i gives a new row an endpoint: the value at which the new row would have i's score, under a model that
never saw i. A value is as strange as few endpoints reach it. So one rule serves held-out rows, folds (CV+) and bags
(jackknife+-after-bootstrap). For two sides the score is the absolute one, and gives an endpoint on either side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hedgerow.conformal.limits import Limits
from hedgerow.conformal.pools.base import Pool
from hedgerow.conformal.pools.paired import PairedPool, bag_shares
from hedgerow.conformal.pvalues import Ranks, allowed_weight, p_values
from hedgerow.conformal.schemes.stages import Staged
from hedgerow.core.parts import run_starts
from hedgerow.core.rows import Rows, members
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.endpoints import select_endpoints, weigh_endpoints

# The directions in which each side has a bound.
SIDES = {"both": np.array([-1, 1]), "lower": np.array([-1]), "upper": np.array([1])}
_NO_BAGS = np.empty((0, 0, 3))


class Estimates(NamedTuple):
    """What the models say about some rows: (models, rows, 3) and, for paired pools, (bags, rows, 3)."""

    by_model: Floats
    by_bag: Floats
    segments: Ints | None
    amounts: Floats | None

    @property
    def mean(self) -> Floats:
        models = len(self.by_model)
        return np.asarray(self.by_model[0] if models == 1 else self.by_model.sum(axis=0) / models)

    def take(self, rows: Ints) -> "Estimates":
        by_bag = self.by_bag.take(rows, axis=1) if len(self.by_bag) else self.by_bag
        amounts = None if self.amounts is None else self.amounts[rows]
        return Estimates(self.by_model.take(rows, axis=1), by_bag, None, amounts)


class _Table(NamedTuple):
    """One segment's pools as the kernels take them, their weight, and that of the exceptions to the limits."""

    held: tuple[Array, Array, Array]
    paired: tuple[Array, Array, Array, Array]
    size: float
    exceptions: float

    def run(self, kernel: Callable[..., None], estimates: Estimates, side: str, given: Floats) -> Floats:
        rows, width = self.paired[2].shape
        windows = np.empty((3, len(estimates.by_model)), np.int64)
        work = np.empty((width, 256, 3)), np.empty((rows, 3)), np.empty((rows + 1, 2)), windows
        found = np.empty((len(given), len(SIDES[side])))
        kernel(estimates.by_model, self.held, estimates.by_bag, self.paired, work, SIDES[side], given, found)
        return found


@dataclass(frozen=True)
class Endpoints:
    """The endpoints of all the stages of a calibration, for a target with these ``limits``."""

    calibration: Staged
    limits: Limits

    def estimates(self, rows: Rows) -> Estimates:
        found = [stage.evidence(rows, stage.calibrator.needs_bags) for stage in self.calibration.stages]
        by_bag, segments = found[0].by_bag, None if rows.all_segments is None else rows.segments
        by_model = np.array([each.values for each in found])
        return Estimates(by_model, _NO_BAGS if by_bag is None else by_bag, segments, rows.amounts)

    def bounds(self, estimates: Estimates, alpha: float, side: str, delta: float | None = None) -> Floats:
        """For each row and direction, the furthest value whose p-value, the limits aside, is above ``alpha``."""

        def select(table: _Table, own: Estimates, _: Any) -> Floats:
            allowed = np.empty(own.by_model.shape[1])
            allowed[:] = allowed_weight(table.size, alpha, delta, own.amounts) - table.exceptions
            return table.run(select_endpoints, own, side, allowed)

        return self._by_segment(select, estimates, side)

    def p_values(self, estimates: Estimates, values: Floats, side: str, delta: float | None = None) -> Floats:
        """Each value's p-value. That for two sides is the smaller of what the upper and the lower endpoints give."""
        possible = self.limits.hold(values)

        def rank(table: _Table, own: Estimates, rows: Any) -> Floats:
            reaching = table.run(weigh_endpoints, own, side, values[rows].copy()).min(axis=1, keepdims=True)
            return p_values(_ranks(reaching * possible[rows, None] + table.exceptions, table), None, delta, own.amounts)

        return self._by_segment(rank, estimates, side)[:, 0]

    def shares_below(self, estimates: Estimates, values: Floats) -> Floats:
        """The conformal predictive distribution at each value. The new row counts half on either side."""

        def rank(table: _Table, own: Estimates, rows: Any) -> Floats:
            reaching = table.run(weigh_endpoints, own, "lower", values[rows].copy())
            return p_values(_ranks(reaching, table), np.full(1, 0.5), None, own.amounts)

        return self._by_segment(rank, estimates, "lower")[:, 0]

    def _by_segment(self, work: Callable[[_Table, Estimates, Any], Floats], estimates: Estimates, side: str) -> Floats:
        by_amount = estimates.amounts is not None
        if estimates.segments is None:
            return work(self._table(0, side, by_amount), estimates, slice(None))
        present, numbers = np.unique(estimates.segments, return_inverse=True)
        parts = members(numbers, len(present))
        found = np.concatenate(
            [
                work(self._table(segment, side, by_amount), estimates.take(rows), rows)
                for segment, rows in zip(present.tolist(), parts, strict=True)
            ]
        )
        found[np.concatenate(parts)] = found.copy()
        return found

    @cached_property
    def _tables(self) -> dict[tuple[int, str, bool], _Table]:
        return {}

    def _table(self, segment: int, side: str, by_amount: bool) -> _Table:
        key, calibration = (segment, side, by_amount), self.calibration
        if key not in self._tables:
            # A row of an unknown segment has no pool.
            known = segment < calibration.n_segments
            pools = [stage.calibrator.pools[segment * known] for stage in calibration.stages]
            exceptions = self.limits.exceptions(calibration.n_segments)[segment, int(by_amount)]
            self._tables[key] = _table_of(pools, side, by_amount, slice(None if known else 0), float(exceptions))
        return self._tables[key]


def _ranks(greater: Floats, table: _Table) -> Ranks:
    return Ranks(greater, np.zeros_like(greater), np.full_like(greater, table.size), greater)


def _table_of(pools: list[Pool], side: str, by_amount: bool, kept: slice, exceptions: float) -> _Table:
    def falling(scores: Floats, weights: Floats | None) -> tuple[Floats, Floats, Ints]:
        scores = np.abs(scores) if side == "both" else SIDES[side] * scores
        order = np.argsort(-scores, kind="stable")[kept]
        return scores[order], np.ones(len(order)) if weights is None else weights[order, int(by_amount)], order

    apart = [(pool.held_out if isinstance(pool, PairedPool) else pool).examples() for pool in pools]
    scores, weights, _ = zip(*(falling(each.scores, each.weights) for each in apart), strict=True)
    held = np.concatenate(scores), np.concatenate([each.cumsum() for each in weights]), run_starts([*map(len, scores)])
    own, own_weights, masks = np.empty(0), np.empty(0), np.empty((0, 0), np.uint8)
    if isinstance(pools[0], PairedPool):
        own, own_weights, order = falling(pools[0].support, pools[0].weights)
        masks = np.ascontiguousarray(pools[0].masks.T[order])
    size = float(sum(each.sum() for each in weights) + own_weights.sum())
    return _Table(held, (own, own_weights, masks, bag_shares(masks)), size, exceptions)
