"""Replay a history through a fixed model, refits and a tracker, using no label before it would have arrived."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from hedgerow.analysis.tracking import Tracker
from hedgerow.analysis.tracking.results import Backtest
from hedgerow.analysis.tracking.schedule import Schedule, Span
from hedgerow.core.errors import HedgerowError, RowError, collected_notes, note, require
from hedgerow.core.progress import track
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import column_text, count_rows, take_rows
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.classifier import ConformalForestClassifier, as_classifier
from hedgerow.estimators.ordering import is_dated, times_of
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.roles import named_columns
from hedgerow.estimators.samples import partial_codes
from hedgerow.tables.labels import known_labels, label_codes, learn_labels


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
) -> Backtest:
    """Fit on the start of a history, replay the rest, and compare a fixed model, refits, and refits with tracking.

    A duration is a ``timedelta`` or text such as "12h", "30d" or "2w", and needs a column of dates as the time.

    Parameters
    ----------
    model : ConformalForestClassifier or Pipeline
        Its settings are used for every fit. It is not changed.
    X, y : table and labels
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
    Backtest

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, backtest, make_waveform
    >>> X, y = make_waveform(900, random_state=0)
    >>> result = backtest(ConformalForestClassifier(random_state=0), X, y, batch=70, refit_every=3)
    >>> result.periods, result.sets["tracked"].shape
    (3, (630, 3))
    """
    last = model[-1] if isinstance(model, Pipeline) else model
    require(hasattr(last, "fit"), f"this needs a ConformalForestClassifier, not {type(last).__name__}")
    if time is None and isinstance(model, ConformalForestClassifier) and not isinstance(model.time, bool):
        time = model.time
    elif time is not None and isinstance(model, ConformalForestClassifier) and model.time is None:
        model = clone(model).set_params(time=time)
    history = _History.of(X, y, groups, time)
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
            answers.append(replay.score(scored.take(slice(edges[at] - edges[begin], edges[at + 1] - edges[begin]))))
        sets["tracked"][whole] = history.laid_out(replace(scored, p=np.concatenate(answers)))
    replay.learn_until(edges[-1])
    if not schedule.refits:
        del sets["refitted"]

    cuts, positions = schedule.edges[schedule.periods], history.order[first:]
    ends = history.order[np.concatenate([cuts[:-1], cuts[1:] - 1])]
    names = [f"row {row + 1:,}" for row in ends] if time is None else column_text(X, time, ends)
    spans = list(zip(names[: len(periods)], names[len(periods) :], strict=True))
    labels, amounts, weight = history.codes[first:], at_start.amounts, fixed.fitted_.weight
    return Backtest(history.classes, positions, labels, amounts, weight, sets, cuts - first, spans, replay.standing)


@dataclass(frozen=True)
class _History:
    """A table whose rows arrive in this ``order``. ``codes`` and ``days`` are in that order too; -1 is no label."""

    X: Any
    groups: Any
    classes: Array
    order: Ints
    codes: Ints
    days: Floats | None

    @classmethod
    def of(cls, X: Any, y: Any, groups: Any, time: str | int | None) -> "_History":
        known = known_labels(y)
        require_same_length(count_rows(X), y=known, groups=None if isinstance(groups, str) else groups)
        classes = learn_labels(y if known.all() else take_rows(y, np.flatnonzero(known)))[0]
        codes = partial_codes(classes, y)
        if time is None:
            return cls(X, groups, classes, np.arange(len(codes)), codes, None)
        (column,) = named_columns("time", time, view(X), most=1)
        order = np.argsort(times := times_of(X, column), kind="stable")
        return cls(X, groups, classes, order, codes[order], times[order] if is_dated(view(X), column) else None)

    def fit(self, model: Any, stop: int, quiet: bool) -> ConformalForestClassifier:
        """A model of the rows before ``stop``. One that is ``quiet`` would only repeat the first one's notes."""
        labelled = np.flatnonzero(self.codes[:stop] >= 0)
        rows, groups = self.order[labelled], self.groups
        given = {} if groups is None else {"groups": groups if isinstance(groups, str) else take_rows(groups, rows)}
        if isinstance(model, Pipeline):
            given = {f"{model.steps[-1][0]}__{name}": value for name, value in given.items()}
        with _naming(rows, f"Fitting on the first {stop:,} rows"), collected_notes() as notes:
            fitted = clone(model).fit(take_rows(self.X, rows), self.classes[self.codes[labelled]], **given)
        for warning in () if quiet else notes.values():
            note(warning)
        return as_classifier(fitted)

    def assess(self, model: ConformalForestClassifier, start: int, stop: int) -> Prediction:
        rows = self.order[start:stop]
        with _naming(rows, f"Scoring the {len(rows):,} rows after the first {start:,}"), collected_notes():
            return model.assess(take_rows(self.X, rows))

    def laid_out(self, prediction: Prediction) -> Bools:
        """The sets, with a column for every class of the history. A model leaves out those that it has not met."""
        sets = np.zeros((len(prediction.p), len(self.classes)), bool)
        sets[:, label_codes(self.classes, prediction.classes)] = prediction.sets
        return sets


class _Replay(Tracker):
    """A tracker for rows that are already scored, whose ids are their places in the history."""

    def __init__(self, model: ConformalForestClassifier, history: _History, first: int) -> None:
        super().__init__(model, memory=len(history.codes), random_state=0)
        self._expect_labels(history.classes)
        self._places = label_codes(self._labels, history.classes)
        self._codes, self._scored, self._learnt = history.codes, first, first

    def score(self, prediction: Prediction) -> Floats:
        start, self._scored = self._scored, self._scored + len(prediction.p)
        return self._answer(prediction, list(range(start, self._scored))).p

    def learn_until(self, stop: int) -> None:
        if stop > self._learnt:
            rows = self._learnt + np.flatnonzero(self._codes[self._learnt : stop] >= 0)
            self._state.ledger.learn(rows.tolist(), self._places[self._codes[rows]], None)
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
