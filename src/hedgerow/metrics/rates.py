"""Count misses in the unit of a model's promise, and judge them. Label sets and intervals share this."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hedgerow.conformal.guarantees import Guarantee
from hedgerow.core.errors import require
from hedgerow.core.rows import members
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.samples import label_weights
from hedgerow.metrics.sets import binomial_interval
from hedgerow.metrics.verdicts import Claim, Verdict, effective_rows, judge
from hedgerow.tables.labels import group_codes


@dataclass(frozen=True)
class ErrorRate:
    """How many of some rows were missed, beside what was promised for them.

    Attributes
    ----------
    rows, missed : int
        The number of rows, and of those whose set or interval lacks the truth.
    error : float
        The share missed, in the unit of the promise. It is NaN without rows.
    interval : tuple of float
        Its 95% interval.
    alpha : float
        The level asked for.
    bound : float or None
        The limit that theory gives, if there is one for these rows.
    verdict : Verdict
        Whether the promise was kept, allowing for chance in both the test and the calibration rows.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, evaluate, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> evaluate(model, X[400:], y[400:]).overall.rows
    200
    """

    rows: int
    missed: int
    error: float
    interval: tuple[float, float]
    alpha: float
    bound: float | None
    verdict: Verdict


class Judged:
    """What evaluations have in common."""

    @property
    def verdicts(self) -> set[Verdict]:
        raise NotImplementedError

    @property
    def failed(self) -> bool:
        """Whether more was missed, anywhere, than alpha and chance explain."""
        return bool(self.verdicts & {Verdict.BROKEN, Verdict.ABOVE_ALPHA})

    def to_dict(self) -> dict[str, Any]:
        """The same figures as JSON's own types. Labels become text, and a figure that is not finite becomes None."""
        figures: dict[str, Any] = _jsonable(asdict(self))  # type: ignore[call-overload]
        return figures


def counted_rows(rows: int, known: Bools, groups: Any, review_chance: Any) -> tuple[Ints | None, Floats | None]:
    """The group numbers and the weights of those of some ``rows`` whose truth is ``known``."""
    units = None if groups is None else group_codes(groups)
    require_same_length(rows, y=known, groups=units)
    require(known.any(), "There are no rows with a label to evaluate.")
    weights = label_weights(review_chance, known)
    return None if units is None else units[known], None if weights is None else weights[known]


class Judge:
    """Measures misses in the unit of the promise: rows or amounts, with each group counting once.

    ``codes`` has each row's class, and ``promises`` each class's promise. Verdicts are on the ``surely_missed`` rows.
    """

    def __init__(
        self,
        fitted: Fitted,
        promises: list[Guarantee],
        codes: Ints,
        missed: Bools,
        surely_missed: Bools,
        segments: Ints | None,
        amounts: Floats | None,
        groups: Ints | None,
        weights: Floats | None,
    ) -> None:
        self.promises, self.codes, self.missed, self.surely_missed = promises, codes, missed, surely_missed
        self.amounts, self.groups = amounts, groups
        self.weights = np.ones(len(codes)) if weights is None else weights
        self.pools = fitted.calibration.scoring.pool_numbers
        self.sizes = fitted.calibration.effective_sizes(amounts is not None)
        self.weighted = not np.allclose(self.sizes, fitted.calibration.class_sizes())
        self.checks = len(np.unique(self.pools[codes]))
        self.segments: dict[str, Ints] = {}
        if segments is not None:
            self.checks += len(np.unique(segments * len(promises) + self.pools[codes]))
            names = fitted.segments.names
            self.segments = dict(zip(names, members(segments, len(names) + 1), strict=False))

    def share(self, rows: Ints, marked: Bools) -> float:
        """The share of some rows that is ``marked``."""
        weights = self._weights(rows)[1]
        return min(1.0, float(np.average(marked[rows], weights=weights))) if weights.any() else math.nan

    def rate(self, rows: Ints, classes: list[int], promised: bool, segment: int | None = None) -> ErrorRate:
        promise = max((self.promises[code] for code in classes), key=lambda own: own.alpha)
        units, weights = self._weights(rows)
        # Misses are among the rows least likely to be labelled, so only those rows' share of the evidence counts.
        evidence = float(self.weights[rows].sum())
        worth = min(effective_rows(np.asarray(np.bincount(units, weights), np.float64)), evidence)
        error, surely = self.share(rows, self.missed), self.share(rows, self.surely_missed)
        pools = self.sizes[:, classes].sum(axis=1)[slice(None) if segment is None else [segment]]
        # Each of several pools rounds its own rank down, which their total does not.
        uneven = self.weighted or len(pools) > 1
        claim = Claim(
            promise.alpha,
            (1.0 if promise.estimate else promise.bound) if promised else None,
            pools.sum(),
            promise.delta is not None and not promise.estimate,
            uneven,
        )
        interval = binomial_interval(round(error * worth, 6) if worth else 0, round(worth, 6))
        verdict = judge(surely, worth, claim, self.checks)
        return ErrorRate(
            len(rows),
            int(self.missed[rows].sum()),
            error,
            interval,
            claim.alpha,
            promise.bound if promised else None,
            verdict,
        )

    def _weights(self, rows: Ints) -> tuple[Ints, Floats]:
        """Each row's unit, which is its group or itself, and its weight."""
        weights = self.weights[rows] * (1 if self.amounts is None else self.amounts[rows])
        if self.groups is None:
            return np.arange(len(rows)), weights
        units = np.unique(self.groups[rows], return_inverse=True)[1]
        return units, weights / np.bincount(units, self.weights[rows])[units]


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_jsonable(item) for item in value]
    if isinstance(value, Verdict):
        return value.value
    return None if isinstance(value, float) and not math.isfinite(value) else value
