"""What a monitor tests. Each class has a stream; then comes one for all labelled rows, and two for the unlabelled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hedgerow.analysis.drift.martingales import TAILS
from hedgerow.analysis.wanted import has_class_bounds
from hedgerow.core.errors import collected_notes
from hedgerow.core.rows import Rows, members
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.estimators.set_model import SetModel

# The rows that feed a test, their values from 0 to 1, and which of them are beyond the cuts, if it has any.
Stream: TypeAlias = tuple[Ints, Floats, Bools | None]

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
_VALUE_FINDINGS = {
    "size of the errors": (
        "values lie further from their predictions than earlier ones did, so more are missed",
        "values lie nearer to their predictions than earlier ones did",
        "values lie further from their predictions than in the calibration rows, so more are missed",
    ),
    "side of the errors": (
        "values lie lower beside their predictions than earlier ones did",
        "values lie higher beside their predictions than earlier ones did",
        "",
    ),
    "unlabelled: width": ("intervals have become narrower", "intervals have become wider", ""),
    "unlabelled: prediction": ("predictions have become lower", "predictions have become higher", ""),
}


@dataclass(frozen=True)
class ClassTests:
    model: SetModel

    @property
    def findings(self) -> list[tuple[str, tuple[str, str, str]]]:
        own = [(f"class {label!r}", _CLASS_FINDINGS) for label in self.model.classes_.tolist()]
        return [*own, *_OTHER_FINDINGS.items()]

    @property
    def bounded(self) -> bool:
        return has_class_bounds(self.model)

    def streams(self, rows: Rows, labels: Ints, _: Floats | None, unlabelled: Ints, cuts: Floats) -> Iterator[Stream]:
        model, classes = self.model, len(self.model.classes_)
        p, segments = model.assess_rows(rows).p, rows.segments
        for label, inside in enumerate(members(labels + 1, classes + 1)[1:]):
            own = p[inside, label]
            yield inside, own, own[:, None] <= cuts[segments[inside], label]
        known, rarest_first = np.flatnonzero(labels >= 0), np.argsort(np.argsort(model.class_ratio_, kind="stable"))
        yield known, np.square((rarest_first[labels[known]] + 0.5) / classes), None
        # A row that is beyond every class's cut is beyond that of its own, whichever that is.
        beyond_all = np.ones((len(unlabelled), len(TAILS)), bool)
        for label in range(classes):
            beyond_all &= p[unlabelled, label, None] <= cuts[segments[unlabelled], label]
        yield unlabelled, p[unlabelled].max(axis=1), beyond_all
        yield unlabelled, p[unlabelled, model.class_ratio_.argmax()], None


@dataclass(frozen=True)
class ValueTests:
    """Values that have no reason to crowd near 0 are squared, which spreads them evenly over a martingale's cells."""

    model: IntervalModel
    bounded = True

    @property
    def findings(self) -> list[tuple[str, tuple[str, str, str]]]:
        return list(_VALUE_FINDINGS.items())

    def streams(
        self, rows: Rows, labels: Ints, values: Floats | None, unlabelled: Ints, cuts: Floats
    ) -> Iterator[Stream]:
        fitted, threads, known = self.model.fitted_, count_threads(self.model.n_jobs), np.flatnonzero(labels >= 0)
        labelled, values = rows.take(known), np.zeros(0) if values is None else values[known]
        fitted.segments.note_unknown(rows, "their intervals are infinite")
        with collected_notes():
            p = fitted.p_values(labelled, values, "both", None, threads)
            below = fitted.cdf(labelled, values[:, None], threads)[:, 0]
            intervals = self.model.assess_rows(rows.take(unlabelled), 0.5)
        yield known, p, p[:, None] <= cuts[labelled.segments, 0]
        yield known, np.square(below), None
        middle, unit = np.median(fitted.typical), np.ptp(fitted.typical) / 4 or 1
        yield unlabelled, np.square(np.arctan2(intervals.upper - intervals.lower, unit / 2) * 2 / np.pi), None
        yield unlabelled, np.square(0.5 + np.arctan2(intervals.prediction - middle, unit) / np.pi), None
