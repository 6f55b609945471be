"""Watch new rows for drift, with a chance of a false alarm that holds however long and often one looks."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hedgerow.analysis.drift.martingales import TAILS, Martingale, tail_cuts
from hedgerow.analysis.drift.state import SeenBatches, State
from hedgerow.analysis.wanted import has_class_bounds
from hedgerow.core.errors import RowsWarning, note, require
from hedgerow.core.rows import Rows, members
from hedgerow.core.settings import check_level
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.encoding.frames import count_rows
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.classifier import as_classifier
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.labels import label_codes

# The parts of the false-alarm probability: for an unlucky calibration set, for the watches on the classes together,
# and for each of the other three watches.
_FOR_CALIBRATION, _FOR_CLASSES, _FOR_EACH_OTHER = 0.15, 0.4, 0.15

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
    rows : the rows of this stream so far.
    evidence : the log of the martingale's highest value over the log of its limit. The alarm fires at 1.
    alarm_row : which of this stream's rows set off the alarm, counted from 1, or None.
    finding : what had changed at that row, in words, or None.
    """

    name: str
    rows: int
    evidence: float
    alarm_row: int | None
    finding: str | None


class Monitor:
    """Conformal test martingales on a model's new rows.

    Labelled rows feed a watch for each class and one on the class mix. Unlabelled rows feed two of their own. While
    rows are independent and drawn like the calibration rows, the chance that any alarm ever fires is at most
    ``false_alarm``. An alarm stays on. docs/tools.md has the argument and its limits.
    """

    def __init__(self, model: Any, false_alarm: float = 0.01) -> None:
        model = as_classifier(model, by_rows=True)
        bounded, classes = has_class_bounds(model), len(model.classes_)
        # The cuts are ranks, so they need plain p-values. The copy also keeps later changes to the model out.
        self._model = copy(model)
        self._model.smoothing, self._model.delta = False, None
        martingales = [Martingale.start() for _ in range(classes + len(_OTHER_FINDINGS))]
        self._state = State(
            model.calibration_.digest(), check_level(false_alarm, "false_alarm"), martingales, SeenBatches()
        )
        parts = [_FOR_CLASSES / classes] * classes + [_FOR_EACH_OTHER] * len(_OTHER_FINDINGS)
        self._limits = [1 / (part * false_alarm) for part in parts]
        sizes = model.calibration_.class_sizes() * bounded
        risk = _FOR_CALIBRATION * false_alarm / (sizes.size * len(TAILS))
        # The last row serves segments that training did not have, whose cuts nothing is under.
        self._cuts = tail_cuts(np.vstack([sizes, np.zeros(classes, np.int64)]), risk)

    @classmethod
    def load(cls, path: FilePath, model: Any) -> Self:
        """Go on from a state that ``save`` wrote for this very model."""
        state = State.read(path)
        monitor = cls(model, state.false_alarm)
        require(
            state.model == monitor._state.model and len(state.martingales) == len(monitor._limits),
            f"{path} belongs to another model, or to this one before it was updated: start a new state file",
        )
        monitor._state = state
        return monitor

    def save(self, path: FilePath) -> None:
        """Write the state as JSON, whole or not at all. It holds no rows."""
        self._state.write(path)

    @property
    def false_alarm(self) -> float:
        return self._state.false_alarm

    @property
    def watches(self) -> list[Watch]:
        findings = [(f"class {label!r}", _CLASS_FINDINGS) for label in self._model.classes_.tolist()]
        return [
            Watch(
                name,
                bets.rows,
                bets.peak / math.log(limit),
                bets.alarm or None,
                said[bets.kind] if bets.alarm else None,
            )
            for (name, said), bets, limit in zip(
                [*findings, *_OTHER_FINDINGS.items()], self._state.martingales, self._limits, strict=True
            )
        ]

    @property
    def alarms(self) -> list[Watch]:
        return [watch for watch in self.watches if watch.alarm_row]

    def add_reference(self, X: Any, y: Any = None) -> Self:
        """Take rows from before any drift, new to the model, as the past that the first new rows are ranked among."""
        require(
            not any(bets.rows for bets in self._state.martingales),
            "reference rows must come before the first monitored row: start a new state",
        )
        rows, labels = self._unseen(*self._encoded(X, y))
        if labels is not None and len(rows):
            self._state.seen.admit(rows, None)  # They feed the unlabelled watches too.
        for place, values, _ in self._streams(rows, labels, both=True):
            self._state.martingales[place].remember(values)
        return self

    def update(self, X: Any, y: Any = None) -> Self:
        """Take the next rows, in their order of arrival. Give ``y`` only if the rows were not picked for labelling."""
        return self.update_rows(*self._encoded(X, y))

    def update_rows(self, rows: Rows, labels: Ints | None) -> Self:
        """The same for rows that are already encoded, with their class numbers."""
        for place, values, beyond_cuts in self._streams(*self._unseen(rows, labels)):
            self._state.martingales[place].bet(
                values, beyond_cuts, [self._model.fitted_.seed, 4, place], self._limits[place]
            )
        return self

    def _encoded(self, X: Any, y: Any) -> tuple[Rows, Ints | None]:
        labels = None if y is None else label_codes(self._model.classes_, y)
        require_same_length(count_rows(X), y=labels)
        return self._model.fitted_.rows(X), labels

    def _unseen(self, rows: Rows, labels: Ints | None) -> tuple[Rows, Ints | None]:
        """Rows that are counted twice are not independent, and would raise a false alarm in the end."""
        known = self._state.seen.admit(rows, labels) if len(rows) else 0
        if known:
            note(RowsWarning(known, "were skipped, because the monitor has seen them before."))
        return rows.take(slice(known, None)), None if labels is None else labels[known:]

    def _streams(self, rows: Rows, labels: Ints | None, both: bool = False) -> Iterator[tuple[int, Floats, Bools]]:
        """For each watch that these rows feed: its place, its values, and which of those are beyond the cuts."""
        model, classes, rows = self._model, len(self._model.classes_), replace(rows, all_amounts=None)
        p, segments = model.assess_rows(rows).p, rows.segments
        never = np.zeros((len(rows), len(TAILS)), bool)
        if labels is not None:
            for label, inside in enumerate(members(labels, classes)):
                own = p[inside, label]
                yield label, own, own[:, None] <= self._cuts[segments[inside], label]
            rarest_first = np.argsort(np.argsort(model.class_counts_, kind="stable"))
            yield classes, np.square((rarest_first[labels] + 0.5) / classes), never
        if labels is None or both:
            # A row that is beyond every class's cut is beyond that of its own, whichever that is.
            beyond_all = ~never
            for label in range(classes):
                beyond_all &= p[:, label, None] <= self._cuts[segments, label]
            yield classes + 1, p.max(axis=1), beyond_all
            yield classes + 2, p[:, model.class_counts_.argmax()], never
