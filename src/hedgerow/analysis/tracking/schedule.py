"""When a backtest scores each row, gets its label, and refits."""

import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Self, TypeAlias

import numpy as np

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.settings import check_level, whole_number
from hedgerow.core.types import Floats, Ints

Span: TypeAlias = int | str | timedelta | np.timedelta64

BATCHES, PERIODS = 200, 15
_DAYS = {"s": 1 / 86_400, "min": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0}
_DAYS |= dict(zip(("second", "minute", "hour", "day", "week"), _DAYS.values(), strict=True))
_DURATION = re.compile(rf"([0-9]+(?:\.[0-9]+)?) *({'|'.join(_DAYS)})s?")
# A millisecond, in days: rounding must not move a row across an edge.
_SLACK = 1e-8


@dataclass(frozen=True)
class Schedule:
    """Batch b has the rows from ``edges[b]`` to ``edges[b + 1]``; before it, the first ``known[b]`` labels have come.

    A period starts at each of the batches ``periods`` but the last, with a new model if ``refits``.
    """

    edges: Ints
    known: Ints
    periods: Ints
    refits: bool

    @classmethod
    def of(
        cls, rows: int, days: Floats | None, start: float, batch: Span | None, delay: Span, refit_every: Span | None
    ) -> Self:
        """``days`` has each row's date, in rising order, if there are dates."""
        first = whole_number("start", start) if isinstance(start, Integral) else int(check_level(start, "start") * rows)
        require(0 < first < rows, f"start={start!r} leaves no rows to fit on, or none to replay, of {rows:,}")
        dates = np.zeros(0) if days is None else days
        if batch is None:
            edges = np.unique(np.linspace(first, rows, BATCHES + 1).astype(np.int64))
        elif isinstance(size := _parsed("batch", batch, days, 1), int):
            edges = np.append(np.arange(first, rows, size), rows)
        else:
            # Counted from midnight, so that a batch of "1d" is a calendar day.
            edges = first + _changes((dates[first:] - np.floor(dates[first]) + _SLACK) // size)
        starts, batches = edges[:-1], len(edges) - 1

        if isinstance(wait := _parsed("delay", delay, days, 0), int):
            # The labels of the last rows before the replay are as late as any others.
            back = np.arange(batches) - wait
            known = np.where(back >= 0, edges[np.maximum(back, 0)], first + back * int(np.median(np.diff(edges))))
        else:
            known = np.minimum(dates.searchsorted(dates[starts] - wait + _SLACK, "right"), starts)
        require(known[0] > 0, f"with delay={delay!r}, no label has arrived when the replay starts: raise start")

        every = None if refit_every is None else _parsed("refit_every", refit_every, days, 0)
        if not every:
            periods = np.unique(np.linspace(0, batches, PERIODS + 1).astype(np.int64))
        elif isinstance(every, int):
            periods = np.append(np.arange(0, batches, every), batches)
        else:
            periods = _changes((dates[starts] - np.floor(dates[first]) + _SLACK) // every)
        return cls(edges, known, periods, every != 0)


def _changes(numbers: Floats) -> Ints:
    """Where each run of equal numbers starts, and where the last one ends."""
    return np.concatenate([[0], np.flatnonzero(np.diff(numbers)) + 1, [len(numbers)]])


def _parsed(name: str, span: Any, days: Floats | None, least: int) -> int | float:
    """A count as an int, or a duration as a float number of days."""
    if isinstance(span, str) and span.strip().isdecimal():
        span = int(span)
    if isinstance(span, timedelta | np.timedelta64):
        length = float(np.timedelta64(span, "us") / np.timedelta64(1, "D"))
    elif isinstance(span, Real):
        return whole_number(name, span, least)
    elif match := _DURATION.fullmatch(str(span).strip().lower()):
        length = float(match[1]) * _DAYS[match[2]]
    else:
        raise HedgerowError(f"{name}={span!r} is not allowed: give a count, or a duration such as 12h, 30d or 2w")
    require(days is not None, f"{name}={span!r} is a duration, which needs a column of dates as time (--time)")
    require(length > 0 or length == least, f"{name}={span!r} is not allowed: give a duration above 0")
    return length
