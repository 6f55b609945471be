"""A model's sets on labelled rows, beside what it promised."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import require
from hedgerow.core.types import Bools, Ints
from hedgerow.estimators.classifier import ConformalForestClassifier
from hedgerow.estimators.prediction import Prediction
from hedgerow.metrics.sets import (
    binomial_interval,
    class_averaged_set_size,
    class_means,
    false_alarms,
    mean_or_nan,
    mean_set_size,
    misses,
    observed_fuzziness,
    set_shares,
)
from hedgerow.metrics.verdicts import Verdict, judge
from hedgerow.tables.labels import group_codes, label_codes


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
    def of(cls, model: ConformalForestClassifier, prediction: Prediction, codes: Ints, groups: Any = None) -> Self:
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
            return ErrorRate(
                rows, count, mean_or_nan(missed[inside]), binomial_interval(count, rows), alpha, bound, verdict
            )

        sizes, present = class_means(codes, sets.sum(axis=1), len(labels)), len(np.unique(codes))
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
    model: ConformalForestClassifier, X: Any, y: Any, alpha: Alpha | None = None, *, groups: Any = None
) -> Evaluation:
    """Evaluate ``model`` on labelled rows that it has not seen. Rows that share a value in ``groups`` may be alike."""
    prediction = model.assess(X, alpha)
    return Evaluation.of(model, prediction, label_codes(model.classes_, y), groups)


def rarest_class(model: ConformalForestClassifier) -> int:
    """The column of the class with the fewest training rows, whose false alarms are the headline."""
    return int(model.class_counts_.argmin())


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, Verdict):
        return value.value
    return None if isinstance(value, float) and math.isnan(value) else value
