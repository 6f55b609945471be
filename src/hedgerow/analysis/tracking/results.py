"""What a backtest found."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow.analysis.tracking.standing import Standing
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.encoding.frames import frame_like
from hedgerow.metrics.sets import false_alarms, misses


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
class Backtest:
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
    positions: Ints
    codes: Ints
    amounts: Floats | None
    weight: str | None
    sets: dict[str, Bools]
    cuts: Ints
    spans: list[tuple[str, str]]
    standing: dict[Any, Standing]

    @property
    def periods(self) -> int:
        return len(self.spans)

    @property
    def rare_label(self) -> Any:
        """The class with the fewest replayed rows, of those that have any."""
        counts = np.bincount(self.codes + 1, minlength=len(self.classes) + 1)[1:]
        return self.classes.tolist()[np.where(counts > 0, counts, np.inf).argmin()]

    def figures(self, method: str, period: int | None = None) -> dict[Any, Figures]:
        """Each label's figures in one period, counted from 0, or over the whole replay."""
        rows = np.arange(len(self.codes)) if period is None else np.arange(*self.cuts[period : period + 2])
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

    def columns(self) -> dict[str, Array]:
        """A line for each period, method and class, and then the same for the whole replay as the period "all"."""
        spans = [*enumerate(self.spans), (None, (self.spans[0][0], self.spans[-1][1]))]
        lines = [
            ("all" if period is None else str(period + 1), *span, method, label, *own)
            for period, span in spans
            for method in self.sets
            for label, own in self.figures(method, period).items()
        ]
        names = ("period", "start", "end", "method", "class", *Figures._fields)
        return {
            name: np.array(cells, None if name in Figures._fields else object)
            for name, cells in zip(names, zip(*lines, strict=True), strict=True)
        }

    def to_frame(self) -> Any:
        """``columns`` as a pandas frame if pandas is installed, else as a polars one."""
        return frame_like(None, self.columns())

    def __str__(self) -> str:
        return "\n".join(
            f"{label!r}, {method}: missed {own.miss_rate:.1%}, false alarms {own.false_alarms:.1%}, "
            f"review load {own.review_load:.1%}"
            for method in self.sets
            for label, own in self.figures(method).items()
            if own.rows
        )
