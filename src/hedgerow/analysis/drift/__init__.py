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
from hedgerow.analysis.drift.streams import ClassTests, ValueTests
from hedgerow.core.errors import RowsWarning, collected_notes, note, require
from hedgerow.core.rows import Rows
from hedgerow.core.settings import check_level
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.encoding.frames import count_rows
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.conformal import as_model
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.tables.atomic import FilePath, whole_file

# The parts of the false-alarm probability: for an unlucky calibration set, for the watches on the classes together,
# and for each of the other three watches.
_FOR_CALIBRATION, _FOR_CLASSES, _FOR_EACH_OTHER = 0.15, 0.4, 0.15
# Columns are named for each class only while classes times terms stay below this.
_MOST_SUMS = 200_000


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

    Labelled rows feed a test for each class and one of the class mix. For a regressor they feed tests of the size
    and the side of the errors. Unlabelled rows feed two of their own. While rows are independent and drawn like the
    calibration rows, the chance that any alarm ever fires is at most ``false_alarm``. An alarm stays on.
    docs/tracking.md has the argument and its limits.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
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
        # The cuts are ranks, so they need plain p-values. The copy also keeps later changes to the model out.
        self._model = model = copy(as_model(model, by_rows=True))
        model.smoothing, model.delta = False, None
        self._tests = ValueTests(model) if isinstance(model, IntervalModel) else ClassTests(model)
        self._columns, classes = Columns(model.schema_), len(model.fitted_.classes)
        martingales = [Martingale.start() for _ in self._tests.findings]
        self._state = State(model.calibration_.digest(), check_level(false_alarm, "false_alarm"), martingales)
        parts = [_FOR_CLASSES / classes] * classes + [_FOR_EACH_OTHER] * (len(martingales) - classes)
        self._limits = [1 / (part * false_alarm) for part in parts]
        sizes = model.calibration_.class_sizes() * self._tests.bounded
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
        state, watches = self._state, []
        for place, (name, said) in enumerate(self._tests.findings):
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
        fresh = self._fresh(sample.rows, None if y is None else sample.labels, sample.targets)
        if y is not None and given:
            self._state.seen.admit(sample.rows, None)  # They feed the unlabelled tests too.
        sample = fitted.unseen(sample.take(fresh))
        rows, labels = sample.rows, sample.labels
        for place, inside, values, _ in self._streams(rows, labels, sample.targets, both=True):
            self._state.martingales[place].remember(values)
            self._describe(place, rows.take(inside), False)
        return self

    def update(self, X: Any, y: Any = None) -> Self:
        """Take the next rows, in their order of arrival. Give ``y`` only if the rows were not picked for labelling."""
        labels, values = (None, None) if y is None else self._model.fitted_.outcomes(y)
        require_same_length(count_rows(X), y=labels)
        return self.update_rows(self._model.fitted_.rows(X), labels, values=values)

    def update_rows(
        self,
        rows: Rows,
        labels: Ints | None,
        table: str = "",
        positions: Ints | None = None,
        values: Floats | None = None,
    ) -> Self:
        """The same for encoded rows, with the results of ``outcomes``, and their ``positions`` in a named ``table``."""
        state, fresh = self._state, self._fresh(rows, labels, values)
        rows, labels = rows.take(fresh), None if labels is None else labels[fresh]
        for place, inside, stream, beyond_cuts in self._streams(
            rows, labels, None if values is None else values[fresh]
        ):
            own = state.martingales[place]
            earlier = own.rows
            own.bet(stream, beyond_cuts, [self._model.fitted_.seed, 4, place], self._limits[place])
            quiet = max(0, own.alarm - earlier) if own.alarm else len(inside)
            if own.alarm > earlier:
                at = int(inside[quiet - 1])
                row = fresh[at] if positions is None else positions[fresh[at]]
                state.origins[place] = Origin(state.rows + at + 1, table, int(row) + 1)
            self._describe(place, rows.take(inside[:quiet]), False)
            self._describe(place, rows.take(inside[quiet:]), True)
        state.rows += len(rows)
        return self

    def _fresh(self, rows: Rows, labels: Ints | None, values: Floats | None) -> Ints:
        """Rows that are counted twice are not independent, and would raise a false alarm in the end."""
        if labels is not None and values is not None:  # The same rows with other values are another batch.
            labels = np.where(labels < 0, -1, (values.view(np.uint64) >> 3).astype(np.int64))
        fresh = np.flatnonzero(self._state.seen.admit(rows, labels) if len(rows) else [])
        if known := len(rows) - len(fresh):
            note(RowsWarning(known, "were skipped, because the monitor has seen them before."))
        return fresh

    def _describe(self, place: int, rows: Rows, alarmed: bool) -> None:
        classes, sums = len(self._model.fitted_.classes), self._state.sums
        if len(rows) and (place > classes or (place < classes and classes * self._columns.width <= _MOST_SUMS)):
            sums.setdefault(place, ColumnSums.start(self._columns)).add(self._columns, rows, alarmed)

    def _streams(
        self, rows: Rows, labels: Ints | None, values: Floats | None, both: bool = False
    ) -> Iterator[tuple[int, Ints, Floats, Bools]]:
        """For each test that these rows feed: its place, its rows, their values, and which are beyond the cuts."""
        labels = np.full(len(rows), -1) if labels is None else labels
        unlabelled = np.arange(len(rows)) if both else np.flatnonzero(labels < 0)
        streams = self._tests.streams(replace(rows, all_amounts=None), labels, values, unlabelled, self._cuts)
        for place, (inside, own, beyond) in enumerate(streams):
            yield place, inside, own, np.zeros((len(inside), len(TAILS)), bool) if beyond is None else beyond
