"""How often label sets miss, and how much they say.

The plain functions take ``codes``, each row's true class as a column number, and ``sets`` or ``p``, both (rows,
classes). A share of no rows is NaN.
"""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import betaincinv

from hedgerow.analysis.verdicts import Verdict, judge
from hedgerow.classifier.prediction import Prediction
from hedgerow.core.errors import require
from hedgerow.core.pvalues import Alpha, check_level
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.tables.labels import group_codes, label_codes

if TYPE_CHECKING:
    from hedgerow.classifier.estimator import ConformalForestClassifier


def misses(codes: Ints, sets: Bools) -> Bools:
    """For each row, whether its set lacks its true label."""
    _check(codes, sets)
    return ~np.asarray(sets, bool)[np.arange(len(codes)), codes]


def class_errors(codes: Ints, sets: Bools) -> Floats:
    """For each class, the share of its rows whose set lacks it."""
    return _class_means(codes, misses(codes, sets), np.shape(sets)[1])


def binomial_interval(count: int, rows: int, confidence: float = 0.95) -> tuple[float, float]:
    """The exact interval of Clopper and Pearson for a share of ``count`` in ``rows``."""
    tail = (1 - check_level(confidence, "confidence")) / 2
    require(0 <= count <= rows, f"a count of {count} in {rows} rows is impossible")
    low = betaincinv(count, rows - count + 1, tail) if count else 0
    high = betaincinv(count + 1, rows - count, 1 - tail) if count < rows else 1
    return float(low), float(high)


def false_alarms(codes: Ints, sets: Bools) -> Floats:
    """For each label, the share of the other classes' rows whose set holds it."""
    hits, n_classes = ~misses(codes, sets), np.shape(sets)[1]
    alarms = np.sum(sets, axis=0) - np.bincount(codes, hits, n_classes)
    return _shares(alarms, len(codes) - np.bincount(codes, minlength=n_classes))


def set_shares(sets: Bools) -> tuple[float, float, float]:
    """The shares of sets with one label, with none, and with several."""
    sizes = np.sum(sets, axis=1)
    return _mean(sizes == 1), _mean(sizes == 0), _mean(sizes > 1)


def mean_set_size(sets: Bools) -> float:
    """The mean number of labels in a set."""
    return _mean(np.sum(sets, axis=1))


def class_averaged_set_size(codes: Ints, sets: Bools) -> float:
    """The mean over the classes present of their rows' mean set size, so that a rare class counts in full."""
    _check(codes, sets)
    means = _class_means(codes, np.sum(sets, axis=1), np.shape(sets)[1])
    return _mean(means[~np.isnan(means)])


def observed_fuzziness(codes: Ints, p: Floats) -> float:
    """The mean sum of a row's p-values for its false labels. Smaller is better, whatever alpha is."""
    _check(codes, p)
    return _mean(np.sum(p, axis=1) - np.asarray(p)[np.arange(len(codes)), codes])


@dataclass(frozen=True)
class ErrorRate:
    """How many of some rows were missed, beside what was promised for them.

    Attributes
    ----------
    error, interval : the share missed (NaN without rows), and its exact 95% interval.
    alpha, bound : the level asked for, and the proven limit; None if nothing is promised for these rows.
    verdict : whether the promise was kept, allowing for chance in both the test and the calibration rows.
    """

    rows: int
    missed: int
    error: float
    interval: tuple[float, float]
    alpha: float
    bound: float | None
    verdict: Verdict


@dataclass(frozen=True)
class ClassResult(ErrorRate):
    """One class's error, the share of other classes' rows whose set holds it, and its own rows' mean set size."""

    false_alarms: float
    mean_set_size: float


@dataclass(frozen=True)
class Evaluation:
    """A model's sets on labelled rows. ``rare_label`` is the class with the fewest training rows."""

    classes: dict[Any, ClassResult]
    overall: ErrorRate
    rare_label: Any
    false_alarms: float
    single: float
    empty: float
    multiple: float
    mean_set_size: float
    class_averaged_set_size: float
    observed_fuzziness: float

    @classmethod
    def of(cls, model: "ConformalForestClassifier", prediction: Prediction, codes: Ints, groups: Any = None) -> Self:
        """Evaluate a prediction that ``model`` has already made. ``codes`` holds each row's true class number."""
        sets, labels, codes = prediction.sets, prediction.classes.tolist(), np.asarray(codes)
        require(len(codes), "There are no rows to evaluate.")
        missed, alarms = misses(codes, sets), false_alarms(codes, sets)
        units = None if groups is None else group_codes(groups)
        require(units is None or len(units) == len(codes), f"groups needs one value for each of the {len(codes)} rows")
        promises = list(model.guarantees(dict(zip(labels, prediction.alphas.tolist(), strict=True))).values())
        marginal = promises[0].conditional == "marginal"

        def rate(inside: Bools, alpha: float, bound: float | None, pool: int, checks: int) -> ErrorRate:
            rows, count = int(inside.sum()), int(missed[inside].sum())
            own = None if units is None else units[inside]
            verdict = judge(missed[inside], alpha, bound, pool, smoothed=model.smoothing, checks=checks, groups=own)
            return ErrorRate(rows, count, _mean(missed[inside]), binomial_interval(count, rows), alpha, bound, verdict)

        sizes, present = _class_means(codes, sets.sum(axis=1), len(labels)), len(np.unique(codes))
        classes = {}
        for code, (label, promise) in enumerate(zip(labels, promises, strict=True)):
            bound = None if marginal else promise.bound
            own = rate(codes == code, promise.alpha, bound, promise.calibration_rows, present)
            classes[label] = ClassResult(
                **vars(own), false_alarms=float(alarms[code]), mean_set_size=float(sizes[code])
            )
        # With class pools the promises are the classes' own, and none is judged again over all rows.
        loosest = max(promises, key=lambda promise: promise.alpha)
        everywhere = np.ones(len(codes), bool)
        overall = rate(everywhere, loosest.alpha, loosest.bound if marginal else None, loosest.calibration_rows, 1)
        rare = rarest_class(model)
        return cls(
            classes,
            overall,
            labels[rare],
            float(alarms[rare]),
            *set_shares(sets),
            mean_set_size(sets),
            class_averaged_set_size(codes, sets),
            observed_fuzziness(codes, prediction.p),
        )

    def to_dict(self) -> dict[str, Any]:
        """The same figures as JSON's own types. Labels become text, and a share of no rows becomes None."""
        figures: dict[str, Any] = _jsonable(asdict(self) | {"rare_label": str(self.rare_label)})
        return figures


def evaluate(
    model: "ConformalForestClassifier", X: Any, y: Any, alpha: Alpha | None = None, *, groups: Any = None
) -> Evaluation:
    """Evaluate ``model`` on labelled rows that it has not seen. Rows that share a value in ``groups`` may be alike."""
    prediction = model.assess(X, alpha)
    return Evaluation.of(model, prediction, label_codes(model.classes_, y), groups)


def rarest_class(model: "ConformalForestClassifier") -> int:
    """The column of the class with the fewest training rows, whose false alarms are the headline."""
    return int(model.class_counts_.argmin())


def _check(codes: Ints, table: Array) -> None:
    shape, numbers = np.shape(table), np.asarray(codes)
    require(len(shape) == 2 and numbers.shape == shape[:1], f"{len(numbers)} labels do not match results of {shape}")
    valid = numbers.dtype.kind in "iu" and ((numbers >= 0) & (numbers < shape[1])).all()
    require(valid, f"codes must be class numbers from 0 to {shape[1] - 1}: use label_codes(model.classes_, y)")


def _class_means(codes: Ints, values: Array, n_classes: int) -> Floats:
    return _shares(np.bincount(codes, values, n_classes), np.bincount(codes, minlength=n_classes))


def _shares(counts: Array, totals: Array) -> Floats:
    return np.asarray(np.divide(counts, totals, out=np.full(len(totals), np.nan), where=totals > 0))


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else math.nan


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, Verdict):
        return value.value
    return None if isinstance(value, float) and math.isnan(value) else value
