"""Watch new rows for drift, with a chance of a false alarm that holds however long and often one looks."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hedgerow.analysis.drift.columns import Columns, ColumnSums
from hedgerow.analysis.drift.martingales import TAILS, Martingale, tail_cuts
from hedgerow.analysis.drift.state import Origin, State
from hedgerow.analysis.wanted import has_class_bounds
from hedgerow.core.errors import RowsWarning, collected_notes, note, require
from hedgerow.core.rows import Rows, members
from hedgerow.core.settings import check_level
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.encoding.frames import count_rows
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.classifier import as_classifier
from hedgerow.estimators.samples import partial_codes
from hedgerow.tables.atomic import FilePath, whole_file

# The parts of the false-alarm probability: for an unlucky calibration set, for the watches on the classes together,
# and for each of the other three watches.
_FOR_CALIBRATION, _FOR_CLASSES, _FOR_EACH_OTHER = 0.15, 0.4, 0.15
# Columns are named for each class only while classes times terms stay below this.
_MOST_SUMS = 200_000

# What it means when the bets of each kind win: lower ranks, higher ranks, and beyond the cuts.
_CLASS_FINDINGS = (
    "its rows fit it worse than earlier ones did, so more are missed",
    "its rows fit it better than earlier ones did",
    "its rows fit it worse than the calibration rows, so more are missed",
)
_OTHER_FINDINGS = {
    "class mix": ("rare classes have become more frequent", "rare classes have become less frequent", ""),
    "unlabelled: credibility": (
        "more rows fit no class than earlier",
        "more rows are typical of a class than earlier",
        "more rows fit no class than calibration allows",
    ),
    "unlabelled: commonest class": (
        "rows look less like the commonest class than earlier",
        "rows look more like the commonest class than earlier",
        "",
    ),
}


@dataclass(frozen=True)
class Watch:
    """Where one stream stands.

    Attributes
    ----------
    rows : int
        The rows of this stream so far.
    evidence : float
        The log of the martingale's highest value over the log of its limit. The alarm fires at 1.
    alarm_row : int or None
        The row that set off the alarm, counted from 1 among all rows that the monitor has taken.
    finding : str or None
        What had changed at that row, in words.
    columns : tuple of str
        The columns that clearly moved about then, and how; the clearest first.
    """

    name: str
    rows: int
    evidence: float
    alarm_row: int | None
    finding: str | None
    columns: tuple[str, ...] = ()


class Monitor:
    """Conformal test martingales on a model's new rows.

    Labelled rows feed a test for each class and one of the class mix. Unlabelled rows feed two of their own. While
    rows are independent and drawn like the calibration rows, the chance that any alarm ever fires is at most
    ``false_alarm``. An alarm stays on. docs/tracking.md has the argument and its limits.

    Parameters
    ----------
    model : ConformalForestClassifier
    false_alarm : float

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Monitor, make_waveform
    >>> X, y = make_waveform(1500, random_state=0)
    >>> monitor = Monitor(ConformalForestClassifier(random_state=0).fit(X[:500], y[:500]))
    >>> monitor.update(X[500:1000]).alarms
    []
    >>> X[:, 10] += 5
    >>> monitor.update(X[1000:]).alarms[0].columns
    ("'x10' (higher)",)
    """

    def __init__(self, model: Any, false_alarm: float = 0.01) -> None:
        model = as_classifier(model, by_rows=True)
        bounded, classes = has_class_bounds(model), len(model.classes_)
        # The cuts are ranks, so they need plain p-values. The copy also keeps later changes to the model out.
        self._model, self._columns = copy(model), Columns(model.schema_)
        self._model.smoothing, self._model.delta = False, None
        martingales = [Martingale.start() for _ in range(classes + len(_OTHER_FINDINGS))]
        self._state = State(model.calibration_.digest(), check_level(false_alarm, "false_alarm"), martingales)
        parts = [_FOR_CLASSES / classes] * classes + [_FOR_EACH_OTHER] * len(_OTHER_FINDINGS)
        self._limits = [1 / (part * false_alarm) for part in parts]
        sizes = model.calibration_.class_sizes() * bounded
        risk = _FOR_CALIBRATION * false_alarm / (sizes.size * len(TAILS))
        # The last row serves segments that training did not have, whose cuts nothing is under.
        self._cuts = tail_cuts(np.vstack([sizes, np.zeros(classes, np.int64)]), risk)

    @classmethod
    def load(cls, path: FilePath, model: Any) -> Self:
        """Go on from a state that ``save`` wrote for this very model."""
        return cls.resume(State.read(path), model, path)

    @classmethod
    def resume(cls, state: State, model: Any, path: FilePath) -> Self:
        """The same for a state that has been read from ``path``."""
        monitor = cls(model, state.false_alarm)
        fits = len(state.martingales) == len(monitor._limits) and state.model in (None, monitor._state.model)
        require(
            fits and all(own.totals.shape[1] == monitor._columns.width for own in state.sums.values()),
            f"{path} belongs to another model, or to this one before it was updated: start a new state file",
        )
        if state.model is None:
            note(f"An earlier release wrote {path}, so it cannot be checked against the model. It now belongs to it.")
        monitor._state = replace(state, model=monitor._state.model)
        return monitor

    def save(self, path: FilePath) -> None:
        """Write the state as JSON, whole or not at all. It holds no rows."""
        with whole_file(path) as file:
            file.write(self._state.text().encode())

    @property
    def state(self) -> State:
        return self._state

    @property
    def false_alarm(self) -> float:
        return self._state.false_alarm

    @property
    def watches(self) -> list[Watch]:
        findings = [(f"class {label!r}", _CLASS_FINDINGS) for label in self._model.classes_.tolist()]
        state, watches = self._state, []
        for place, (name, said) in enumerate([*findings, *_OTHER_FINDINGS.items()]):
            own = state.martingales[place]
            watch = Watch(name, own.rows, own.peak / math.log(self._limits[place]), None, None)
            if own.alarm:
                row = state.origins[place].monitored_row if place in state.origins else own.alarm
                columns = self._columns.moved(state.sums[place]) if place in state.sums else ()
                watch = replace(watch, alarm_row=row, finding=said[own.kind], columns=columns)
            watches.append(watch)
        return watches

    @property
    def alarms(self) -> list[Watch]:
        return [watch for watch in self.watches if watch.alarm_row]

    def add_reference(self, X: Any, y: Any = None) -> Self:
        """Take rows from before any drift as the past that the first new rows are ranked among.

        Rows that the model was trained or calibrated on are skipped, since they fit it better than new ones do.
        """
        require(not self._state.rows, "reference rows must come before the first monitored row: start a new state")
        fitted, given = self._model.fitted_, count_rows(X)
        with collected_notes() if y is None else nullcontext():  # Labels that were not given are not blanks to note.
            sample = fitted.whole_sample(X, np.full(given, np.nan) if y is None else y)
        fresh = self._fresh(sample.rows, None if y is None else sample.labels)
        if y is not None and given:
            self._state.seen.admit(sample.rows, None)  # They feed the unlabelled tests too.
        sample = fitted.unseen(sample.take(fresh))
        rows, labels = sample.rows, sample.labels
        for place, inside, values, _ in self._streams(rows, labels, both=True):
            self._state.martingales[place].remember(values)
            self._describe(place, rows.take(inside), False)
        return self

    def update(self, X: Any, y: Any = None) -> Self:
        """Take the next rows, in their order of arrival. Give ``y`` only if the rows were not picked for labelling."""
        return self.update_rows(*self._encoded(X, y))

    def update_rows(self, rows: Rows, labels: Ints | None, table: str = "", positions: Ints | None = None) -> Self:
        """The same for encoded rows, with their class numbers or -1, and their ``positions`` in a named ``table``."""
        state, fresh = self._state, self._fresh(rows, labels)
        rows, labels = rows.take(fresh), None if labels is None else labels[fresh]
        for place, inside, values, beyond_cuts in self._streams(rows, labels):
            own = state.martingales[place]
            earlier = own.rows
            own.bet(values, beyond_cuts, [self._model.fitted_.seed, 4, place], self._limits[place])
            quiet = max(0, own.alarm - earlier) if own.alarm else len(inside)
            if own.alarm > earlier:
                at = int(inside[quiet - 1])
                row = fresh[at] if positions is None else positions[fresh[at]]
                state.origins[place] = Origin(state.rows + at + 1, table, int(row) + 1)
            self._describe(place, rows.take(inside[:quiet]), False)
            self._describe(place, rows.take(inside[quiet:]), True)
        state.rows += len(rows)
        return self

    def _encoded(self, X: Any, y: Any) -> tuple[Rows, Ints | None]:
        labels = None if y is None else partial_codes(self._model.classes_, y)
        require_same_length(count_rows(X), y=labels)
        return self._model.fitted_.rows(X), labels

    def _fresh(self, rows: Rows, labels: Ints | None) -> Ints:
        """Rows that are counted twice are not independent, and would raise a false alarm in the end."""
        fresh = np.flatnonzero(self._state.seen.admit(rows, labels) if len(rows) else [])
        if known := len(rows) - len(fresh):
            note(RowsWarning(known, "were skipped, because the monitor has seen them before."))
        return fresh

    def _describe(self, place: int, rows: Rows, alarmed: bool) -> None:
        classes, sums = len(self._model.classes_), self._state.sums
        if len(rows) and (place > classes or (place < classes and classes * self._columns.width <= _MOST_SUMS)):
            sums.setdefault(place, ColumnSums.start(self._columns)).add(self._columns, rows, alarmed)

    def _streams(
        self, rows: Rows, labels: Ints | None, both: bool = False
    ) -> Iterator[tuple[int, Ints, Floats, Bools]]:
        """For each test that these rows feed: its place, its rows, their values, and which are beyond the cuts."""
        model, classes, rows = self._model, len(self._model.classes_), replace(rows, all_amounts=None)
        p, segments = model.assess_rows(rows).p, rows.segments
        labels = np.full(len(rows), -1) if labels is None else labels
        never, (blank, *by_class) = np.zeros((len(rows), len(TAILS)), bool), members(labels + 1, classes + 1)
        for label, inside in enumerate(by_class):
            own = p[inside, label]
            yield label, inside, own, own[:, None] <= self._cuts[segments[inside], label]
        known, rarest_first = np.flatnonzero(labels >= 0), np.argsort(np.argsort(model.class_ratio_, kind="stable"))
        yield classes, known, np.square((rarest_first[labels[known]] + 0.5) / classes), never[known]
        inside = np.arange(len(rows)) if both else blank
        # A row that is beyond every class's cut is beyond that of its own, whichever that is.
        beyond_all = ~never[inside]
        for label in range(classes):
            beyond_all &= p[inside, label, None] <= self._cuts[segments[inside], label]
        yield classes + 1, inside, p[inside].max(axis=1), beyond_all
        yield classes + 2, inside, p[inside, model.class_ratio_.argmax()], never[inside]
