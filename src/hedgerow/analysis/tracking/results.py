"""What a backtest found."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow.analysis.tracking.standing import Standing
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.core.wording import quantity
from hedgerow.encoding.frames import frame_like
from hedgerow.metrics.intervals import Widths, outside
from hedgerow.metrics.sets import false_alarms, misses

_NAMES = ("period", "start", "end", "method", "class")


class Figures(NamedTuple):
    """How one method did for one class. A share of no rows is NaN.

    ``miss_rate`` is a share of the class's rows, or of its amounts for a model with a weight. ``false_alarms`` is the
    share of the other classes' rows whose set holds it, and ``review_load`` that of all rows.
    """

    rows: int
    missed: int
    miss_rate: float
    false_alarms: float
    review_load: float


@dataclass(frozen=True)
class Replayed:
    """What every backtest has: the replayed rows and their periods."""

    positions: Ints
    amounts: Floats | None
    weight: str | None
    cuts: Ints
    spans: list[tuple[str, str]]

    @property
    def periods(self) -> int:
        return len(self.spans)

    @property
    def methods(self) -> list[str]:
        raise NotImplementedError

    def lines(self, method: str, period: int | None) -> list[dict[str, Any]]:
        raise NotImplementedError

    def rows(self, period: int | None) -> Ints:
        """The replayed rows of one period, counted from 0, or all of them."""
        return np.arange(len(self.positions)) if period is None else np.arange(*self.cuts[period : period + 2])

    def columns(self) -> dict[str, Array]:
        """A line for each period, method and class, and then the same for the whole replay as the period "all"."""
        spans = [*enumerate(self.spans), (None, (self.spans[0][0], self.spans[-1][1]))]
        lines = [
            {"period": "all" if period is None else str(period + 1), "start": start, "end": end, "method": method} | own
            for period, (start, end) in spans
            for method in self.methods
            for own in self.lines(method, period)
        ]
        return {name: np.array([own[name] for own in lines], object if name in _NAMES else None) for name in lines[0]}

    def to_frame(self) -> Any:
        """``columns`` as a pandas frame if pandas is installed, else as a polars one."""
        return frame_like(None, self.columns())


@dataclass(frozen=True)
class Backtest(Replayed):
    """The sets of each method: "fixed", "refitted" if there were refits, and "tracked".

    Attributes
    ----------
    classes : ndarray
        The labels, in the order of the sets' columns.
    positions, codes : ndarray of int
        For each replayed row, in order of time: its place in the table, and its class's column, or -1 if blank.
    amounts, weight : ndarray and str, or None
        For a model with a weight, the rows' amounts and their column.
    sets : dict of str to ndarray of bool, (rows, classes)
    cuts : ndarray of int
        Where each period starts among the replayed rows, and where the last one ends.
    spans : list of (str, str)
        The time or the row at which each period starts and ends.
    standing : dict of label to Standing
        The tracker's account once every label has arrived.
    """

    classes: Array
    codes: Ints
    sets: dict[str, Bools]
    standing: dict[Any, Standing]

    @property
    def methods(self) -> list[str]:
        return list(self.sets)

    @property
    def rare_label(self) -> Any:
        """The class with the fewest replayed rows, of those that have any."""
        counts = np.bincount(self.codes + 1, minlength=len(self.classes) + 1)[1:]
        return self.classes.tolist()[np.where(counts > 0, counts, np.inf).argmin()]

    def figures(self, method: str, period: int | None = None) -> dict[Any, Figures]:
        """Each label's figures in one period, counted from 0, or over the whole replay."""
        rows = self.rows(period)
        loads, rows, count = self.sets[method][rows].mean(axis=0), rows[self.codes[rows] >= 0], len(self.classes)
        codes, sets, amounts = self.codes[rows], self.sets[method][rows], np.ones(len(rows))
        missed, amounts = misses(codes, sets), amounts if self.amounts is None else self.amounts[rows]
        sums = [np.bincount(codes, each, count).tolist() for each in (None, missed, amounts, amounts * missed)]
        return {
            label: Figures(size, round(errors), lost / total if total else math.nan, float(alarms), float(load))
            for label, size, errors, total, lost, alarms, load in zip(
                self.classes.tolist(), *sums, false_alarms(codes, sets), loads, strict=True
            )
        }

    def lines(self, method: str, period: int | None) -> list[dict[str, Any]]:
        return [{"class": label} | own._asdict() for label, own in self.figures(method, period).items()]

    def __str__(self) -> str:
        return "\n".join(
            f"{label!r}, {method}: missed {own.miss_rate:.1%}, false alarms {own.false_alarms:.1%}, "
            f"review load {own.review_load:.1%}"
            for method in self.sets
            for label, own in self.figures(method).items()
            if own.rows
        )


class IntervalFigures(NamedTuple):
    """How one method's intervals did on the rows that have a value. A share of no rows is NaN.

    ``miss_rate``, and its parts ``below`` and ``above``, are shares of the rows, or of their amounts for a model with a
    weight. The mean width and the interval score leave out the share of intervals that is ``infinite``.
    """

    rows: int
    missed: int
    miss_rate: float
    below: float
    above: float
    mean_width: float
    median_width: float
    interval_score: float
    infinite: float


@dataclass(frozen=True)
class IntervalBacktest(Replayed):
    """A regressor's intervals by each method: "fixed", "refitted" if there were refits, and "tracked".

    Attributes
    ----------
    values : ndarray
        Each replayed row's true value, in order of time, or NaN if it is blank.
    intervals : dict of str to ndarray, (rows, 2)
    standing : Standing
        The tracker's account once every value has arrived.
    positions, amounts, weight, cuts, spans
        As for ``Backtest``.
    """

    values: Floats
    intervals: dict[str, Floats]
    standing: Standing

    @property
    def methods(self) -> list[str]:
        return list(self.intervals)

    def figures(self, method: str, period: int | None = None) -> IntervalFigures:
        """The figures of one period, counted from 0, or of the whole replay."""
        rows = self.rows(period)
        rows = rows[~np.isnan(self.values[rows])]
        values, bounds = self.values[rows], self.intervals[method][rows]
        amounts, (below, above) = (
            np.ones(len(rows)) if self.amounts is None else self.amounts[rows],
            outside(values, bounds),
        )
        missed, total = below | above, amounts.sum() or math.nan
        rate, under, over = (float(amounts[each].sum() / total) for each in (missed, below, above))
        widths = Widths.of(values, bounds, self.standing.alpha)
        return IntervalFigures(len(rows), int(missed.sum()), rate, under, over, *widths)

    def lines(self, method: str, period: int | None) -> list[dict[str, Any]]:
        return [self.figures(method, period)._asdict()]

    def __str__(self) -> str:
        return "\n".join(
            f"{method}: outside {own.miss_rate:.1%}, mean width {quantity(own.mean_width)}, infinite {own.infinite:.1%}"
            for method, own in zip(self.methods, map(self.figures, self.methods), strict=True)
        )
