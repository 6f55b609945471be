"""All that a fitted regressor knows, and what it answers for encoded rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from hedgerow.conformal.guarantees import Guarantee, rows_needed
from hedgerow.conformal.intervals import Endpoints, Estimates
from hedgerow.conformal.limits import Limits
from hedgerow.conformal.pools.residuals import ResidualScoring
from hedgerow.conformal.schemes.stages import Staged
from hedgerow.core.errors import RowsWarning, note, require
from hedgerow.core.parts import expect
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Floats, Ints
from hedgerow.encoding.column import BOOLEAN, NUMBER, Column
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.prediction import Intervals
from hedgerow.estimators.samples import note_blanks
from hedgerow.tables.targets import read_targets

TYPICAL_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_COLUMNS = {"both": slice(0, 2), "lower": slice(0, 1), "upper": slice(1, 2)}


@dataclass(frozen=True, kw_only=True)
class FittedRegressor(Fitted):
    """``target`` says how the values were written, and ``typical`` has their quantiles at ``TYPICAL_LEVELS``."""

    target: Column
    limits: Limits
    typical: Floats

    @staticmethod
    def summary(sample: Sample) -> dict[str, Any]:
        """The fields that describe the targets of the rows that a model is first calibrated with."""
        return {"limits": Limits.of(sample), "typical": np.quantile(sample.outcomes, TYPICAL_LEVELS)}

    def targets(self, y: Any) -> Floats:
        """The values of ``y``, with NaN for blanks."""
        return read_targets(y, self.target)

    def outcomes(self, y: Any) -> tuple[Ints, Floats]:
        blank = np.isnan(targets := self.targets(y))
        note_blanks(int(blank.sum()), "target")
        return -blank.astype(np.int64), targets

    def guarantees(self, alphas: Floats, delta: float | None) -> dict[Any, Guarantee]:
        """A row that may be an exception to the limits takes a rank, so a pool with one needs more rows."""
        ((label, whole),) = super().guarantees(alphas, delta).items()
        exceptions = self._endpoints(delta).limits.exceptions(len(self.segments))[:-1, 0]

        def charged(promise: Guarantee, extra: float) -> Guarantee:
            needed = rows_needed(promise.alpha / (1 + extra), delta)
            return replace(promise, min_alpha=min(1.0, promise.min_alpha * (1 + extra)), rows_needed=needed)

        segments = {name: charged(own, float(exceptions[at])) for at, (name, own) in enumerate(whole.segments.items())}
        return {label: replace(charged(whole, float(exceptions.sum())), segments=segments)}

    def estimates(self, rows: Rows, threads: int) -> Floats:
        """Each row's prediction, and its spreads below and above. No limit has been applied."""
        endpoints = self._endpoints(None)
        return self._gathered(lambda block: endpoints.estimates(rows.take(block)).mean, len(rows), 3, threads)

    def assess(self, rows: Rows, alpha: float, side: str, delta: float | None, threads: int) -> Intervals:
        endpoints = self._endpoints(delta)

        def work(block: slice) -> Floats:
            own = endpoints.estimates(rows.take(block))
            found = np.empty((own.by_model.shape[1], 5))
            found[:, 0], found[:, 1], found[:, 2:] = -np.inf, np.inf, own.mean
            found[:, _COLUMNS[side]] = endpoints.bounds(own, alpha, side, delta)
            return found

        found = self._gathered(work, len(rows), 5, threads)
        prediction = self.limits.clipped(found[:, 2])
        lower, upper = self.finished(found[:, :2], prediction, side, delta).T
        if np.isinf(found[:, _COLUMNS[side]]).any():
            self._note_infinite(rows, np.isinf(found[:, _COLUMNS[side]]).any(axis=1), alpha)
        segments = rows.segments if self.segments.features else None
        return Intervals(prediction, lower, upper, found[:, 3:], alpha, side, segments, rows.amounts, days=rows.days)

    def finished(self, bounds: Floats, prediction: Floats, side: str = "both", delta: float | None = None) -> Floats:
        """Two columns of bounds, cut to the target's limits. A two-sided interval always holds its prediction."""
        bounds = self._endpoints(delta).limits.narrowed(bounds)
        if side == "both":
            bounds[:, 0], bounds[:, 1] = np.minimum(bounds[:, 0], prediction), np.maximum(bounds[:, 1], prediction)
        return bounds

    def p_values(self, rows: Rows, values: Floats, side: str, delta: float | None, threads: int) -> Floats:
        """The p-value of each row's value. It is above alpha only for a value inside the interval."""
        endpoints = self._endpoints(delta)

        def work(block: slice) -> Floats:
            return endpoints.p_values(endpoints.estimates(rows.take(block)), values[block], side, delta)[:, None]

        return self._gathered(work, len(rows), 1, threads)[:, 0]

    def quantiles(self, rows: Rows, levels: list[float], threads: int) -> Floats:
        """A column for each level: a lower bound below the median, and an upper bound from it on."""
        endpoints, limits = self._endpoints(None), self.limits
        asked = [(level, "lower") if level < 0.5 else (round(1 - level, 15), "upper") for level in levels]

        def work(block: slice) -> Floats:
            own = self._by_rows(rows.take(block))
            return np.hstack([endpoints.bounds(own, alpha, side) for alpha, side in asked])

        found = self._gathered(work, len(rows), len(levels), threads)
        inside = limits.clipped(np.ceil(found - 0.5) + 0.0 if limits.whole else found)
        return np.where(np.isinf(found), found, inside)

    def cdf(self, rows: Rows, values: Floats, threads: int) -> Floats:
        """The chance that each row's target is at most each of its ``values``, which are (rows, columns)."""
        endpoints, limits = self._endpoints(None), self.limits
        # Each endpoint stands for the nearest value that keeps the limits.
        reach = np.floor(values) + 0.5 if limits.whole else values
        reach = np.where(values < limits.low, -np.inf, np.where(values >= limits.high, np.inf, reach))

        def work(block: slice) -> Floats:
            own = self._by_rows(rows.take(block))
            return np.column_stack([endpoints.shares_below(own, column) for column in reach[block].T])

        self.segments.note_unknown(rows, "nothing is known of their chances")
        return np.where(np.isinf(values), values > 0, self._gathered(work, len(rows), values.shape[1], threads))

    def _by_rows(self, rows: Rows) -> Estimates:
        return self._endpoints(None).estimates(rows)._replace(amounts=None)

    def _gathered(self, work: Callable[[slice], Floats], rows: int, columns: int, threads: int) -> Floats:
        found = np.empty((rows, columns))

        def fill(block: slice) -> None:
            found[block] = work(block)

        self.calibration.in_blocks(fill, rows, threads, "Scoring")
        return found

    def _endpoints(self, delta: float | None) -> Endpoints:
        return self._with_and_without_limits[delta is not None]

    @cached_property
    def _with_and_without_limits(self) -> tuple[Endpoints, Endpoints]:
        """Limits make the scores depend on each other, which the bound of ``delta`` does not allow."""
        staged, none = cast(Staged, self.calibration), Limits(np.empty(0), np.empty(0, np.int64), np.empty((0, 2)))
        return Endpoints(staged, self.limits), Endpoints(staged, none)

    def _note_infinite(self, rows: Rows, infinite: Any, alpha: float) -> None:
        self.segments.note_unknown(rows, "their intervals are infinite")
        if count := int((infinite & (rows.segments < len(self.segments))).sum()):
            why = "too few calibration rows" + (" beside their weight" if self.weight else "")
            note(RowsWarning(count, f"have an infinite interval: there are {why} for alpha={alpha:g}."))

    def predictions(self, rows: Rows, threads: int) -> Floats:
        return self.limits.clipped(self.estimates(rows, threads)[:, 0])

    def answers(self, rows: Rows, wanted: Floats, threads: int) -> Floats:
        return self.predictions(rows, threads)

    def _feed_answers(self, rows: Rows) -> Floats:
        """The bounds, in units in which a move of 0.2 is half a usual error, and costs about 4 points of coverage."""
        found = self.assess(rows, 0.32, "both", None, 1)
        with np.errstate(all="ignore"):
            usual = (found.upper - found.lower).mean() / 2
            return np.asarray(np.nan_to_num(0.4 * found.bounds / usual).clip(-1e15, 1e15))

    def _with_outcomes(self, sample: Sample, afresh: bool) -> Self:
        return replace(self, **self.summary(sample) if afresh else {"limits": self.limits.joined(Limits.of(sample))})

    def check(self) -> None:
        super().check()
        staged = self.calibration
        require(isinstance(staged, Staged) and len(self.classes) == 1, "the calibration is not a regressor's")
        scorings = [staged.scoring, *(stage.calibrator.scoring for stage in cast(Staged, staged).stages)]
        require(all(isinstance(each, ResidualScoring) for each in scorings), "the scores are not a regressor's")
        self.target.check()
        require(self.target.kind in (NUMBER, BOOLEAN), "the target is not a number")
        self.limits.check()
        expect("typical targets", self.typical, np.float64, (len(TYPICAL_LEVELS),))
