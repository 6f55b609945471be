"""Replay a history through a fixed model, refits and a tracker, using no label before it would have arrived."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline

from hedgerow.analysis.tracking import Tracker
from hedgerow.analysis.tracking.results import Backtest, IntervalBacktest
from hedgerow.analysis.tracking.schedule import Schedule, Span
from hedgerow.core.errors import HedgerowError, RowError, collected_notes, note, require
from hedgerow.core.progress import track
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import column_text, count_rows, take_rows
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.conformal import ConformalModel, as_model
from hedgerow.estimators.ordering import is_dated, times_of
from hedgerow.estimators.prediction import Intervals, Prediction
from hedgerow.estimators.roles import named_columns
from hedgerow.estimators.samples import note_blanks, partial_codes
from hedgerow.tables.labels import known_labels, label_codes, learn_labels
from hedgerow.tables.targets import read_targets


def backtest(
    model: Any,
    X: Any,
    y: Any,
    *,
    start: float = 0.3,
    batch: Span | None = None,
    delay: Span = 1,
    refit_every: Span | None = None,
    time: str | int | None = None,
    groups: Any = None,
) -> Any:
    """Fit on the start of a history, replay the rest, and compare a fixed model, refits, and refits with tracking.

    A duration is a ``timedelta`` or text such as "12h", "30d" or "2w", and needs a column of dates as the time.

    Parameters
    ----------
    model : ConformalForestClassifier, ConformalForestRegressor or Pipeline
        Its settings are used for every fit. It is not changed.
    X, y : table, and labels or values
        The history. A blank label never arrives.
    start : float or int
        The share or the number of rows before the replay.
    batch : int or duration, optional
        The rows that are scored together. By default the replay has 200 batches.
    delay : int or duration
        How long a label takes. At 1, a batch's labels arrive once the next batch has been scored.
    refit_every : int or duration, optional
        The batches between fits on all rows that have a label by then; 0 for never. By default there are 14 refits.
    time : str or int, optional
        The column that orders the rows: by default the model's own, or else their order in the table.
    groups : sequence, optional
        As for ``fit``.

    Returns
    -------
    Backtest or IntervalBacktest

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, backtest, make_waveform
    >>> X, y = make_waveform(900, random_state=0)
    >>> result = backtest(ConformalForestClassifier(random_state=0), X, y, batch=70, refit_every=3)
    >>> result.periods, result.sets["tracked"].shape
    (3, (630, 3))
    """
    last = model[-1] if isinstance(model, Pipeline) else model
    require(hasattr(last, "fit"), f"this needs a conformal classifier or regressor, not {type(last).__name__}")
    if time is None and isinstance(model, ConformalModel) and not isinstance(model.time, bool):
        time = model.time
    elif time is not None and isinstance(model, ConformalModel) and model.time is None:
        model = clone(model).set_params(time=time)
    history = _History.of(X, y, groups, time, is_regressor(last))
    schedule = Schedule.of(len(history.codes), history.days, start, batch, delay, refit_every)
    edges, known, first = schedule.edges.tolist(), schedule.known.tolist(), int(schedule.edges[0])

    current = fixed = history.fit(model, known[0], quiet=False)
    replay, at_start = _Replay(fixed, history, first), history.assess(fixed, first, edges[-1])
    sets = {name: history.laid_out(at_start) for name in ("fixed", "refitted", "tracked")}
    periods = list(pairwise(schedule.periods.tolist()))
    for begin, end in track(periods, len(periods), "Replaying"):
        if schedule.refits and known[begin] > known[0]:
            current = history.fit(model, known[begin], quiet=True)
            replay.replace_model(current, same_scores=True)
        whole = slice(edges[begin] - first, edges[end] - first)
        scored = at_start.take(whole) if current is fixed else history.assess(current, edges[begin], edges[end])
        sets["refitted"][whole] = history.laid_out(scored)
        answers = []
        for at in range(begin, end):
            replay.learn_until(known[at])
            part = scored.take(slice(edges[at] - edges[begin], edges[at + 1] - edges[begin]))
            answers.append(replay.score(part, edges[at + 1] - edges[at]))
        sets["tracked"][whole] = history.laid_out(scored.joined(answers))
    replay.learn_until(edges[-1])
    if not schedule.refits:
        del sets["refitted"]

    cuts, positions = schedule.edges[schedule.periods], history.order[first:]
    ends = history.order[np.concatenate([cuts[:-1], cuts[1:] - 1])]
    names = [f"row {row + 1:,}" for row in ends] if time is None else column_text(X, time, ends)
    spans = list(zip(names[: len(periods)], names[len(periods) :], strict=True))
    shared = positions, at_start.amounts, fixed.fitted_.weight, cuts - first, spans
    if history.values is not None:
        return IntervalBacktest(*shared, history.values[first:], sets, replay.standing)
    return Backtest(*shared, history.classes, history.codes[first:], sets, replay.standing)


@dataclass(frozen=True)
class _History:
    """A table whose rows arrive in this ``order``. ``codes``, ``days`` and ``values`` are in that order too.

    A code of -1 is no label. Only a quantity has ``values``, and its rows are of one class.
    """

    X: Any
    groups: Any
    classes: Array
    order: Ints
    codes: Ints
    days: Floats | None
    values: Floats | None

    @classmethod
    def of(cls, X: Any, y: Any, groups: Any, time: str | int | None, quantity: bool) -> "_History":
        values = read_targets(y) if quantity else None
        known = known_labels(y) if values is None else ~np.isnan(values)
        require_same_length(count_rows(X), y=known, groups=None if isinstance(groups, str) else groups)
        if values is None:
            classes = learn_labels(y if known.all() else take_rows(y, np.flatnonzero(known)))[0]
            codes = partial_codes(classes, y)
        else:
            classes, codes = np.zeros(1, np.int64), np.where(known, 0, -1)
            note_blanks(int((~known).sum()), "target")
        order, days = np.arange(len(codes)), None
        if time is not None:
            (column,) = named_columns("time", time, view(X), most=1)
            order = np.argsort(times := times_of(X, column), kind="stable")
            days = times[order] if is_dated(view(X), column) else None
        return cls(X, groups, classes, order, codes[order], days, None if values is None else values[order])

    def fit(self, model: Any, stop: int, quiet: bool) -> ConformalModel[Any]:
        """A model of the rows before ``stop``. One that is ``quiet`` would only repeat the first one's notes."""
        labelled = np.flatnonzero(self.codes[:stop] >= 0)
        rows, groups = self.order[labelled], self.groups
        y = self.classes[self.codes[labelled]] if self.values is None else self.values[labelled]
        given = {} if groups is None else {"groups": groups if isinstance(groups, str) else take_rows(groups, rows)}
        if isinstance(model, Pipeline):
            given = {f"{model.steps[-1][0]}__{name}": value for name, value in given.items()}
        with _naming(rows, f"Fitting on the first {stop:,} rows"), collected_notes() as notes:
            fitted = clone(model).fit(take_rows(self.X, rows), y, **given)
        for warning in () if quiet else notes.values():
            note(warning)
        return as_model(fitted)

    def assess(self, model: ConformalModel[Any], start: int, stop: int) -> Any:
        rows = self.order[start:stop]
        with _naming(rows, f"Scoring the {len(rows):,} rows after the first {start:,}"), collected_notes():
            return model.assess_rows(model.fitted_.rows(take_rows(self.X, rows)))

    def laid_out(self, prediction: Prediction | Intervals) -> Array:
        """The bounds, or the sets with a column for every class of the history, of which a model may lack some."""
        if isinstance(prediction, Intervals):
            return prediction.bounds
        sets = np.zeros((len(prediction.p), len(self.classes)), bool)
        sets[:, label_codes(self.classes, prediction.classes)] = prediction.sets
        return sets


class _Replay(Tracker):
    """A tracker for rows that are already scored, whose ids are their places in the history."""

    def __init__(self, model: ConformalModel[Any], history: _History, first: int) -> None:
        super().__init__(model, memory=len(history.codes), random_state=0)
        self._expect_labels(history.classes)
        self._places = label_codes(self._labels, history.classes)
        self._history, self._scored, self._learnt = history, first, first

    def score(self, result: Any, rows: int) -> Any:
        start, self._scored = self._scored, self._scored + rows
        return self._answer(result, list(range(start, self._scored)))

    def learn_until(self, stop: int) -> None:
        if stop > self._learnt:
            codes, values = self._history.codes, self._history.values
            rows = self._learnt + np.flatnonzero(codes[self._learnt : stop] >= 0)
            self._learn(rows.tolist(), self._places[codes[rows]], None, None if values is None else values[rows])
            self._learnt = stop


@contextmanager
def _naming(rows: Ints, step: str) -> Iterator[None]:
    """The block works on these rows of the table. Its errors name the table's own row, or else the step."""
    try:
        yield
    except RowError as error:
        raise error.at(int(rows[error.position])) from None
    except HedgerowError as error:
        error.args = (f"{step}: {error}",)
        raise
