"""What differs between tracking label sets and tracking intervals: how an answer is kept, and how a level moves it."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from hedgerow.analysis.tracking.answers import UNLABELLED
from hedgerow.conformal.limits import Limits
from hedgerow.conformal.pools.residuals import signed_scores
from hedgerow.conformal.tracking import Rule
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.estimators.fitted_regressor import FittedRegressor
from hedgerow.estimators.prediction import Intervals, Prediction
from hedgerow.estimators.samples import partial_codes
from hedgerow.metrics.intervals import outside


class Answering(Protocol):
    """``rows`` are a ledger's records."""

    def truth(self, y: Any) -> tuple[Ints, Floats | None]:
        """Each row's class in the ledger, or -1 for a blank; and its value, for a regressor."""

    def expects(self, values: Floats | None) -> bool:
        """Whether the answers can go on as they are, now that these values have come."""

    def write(self, rows: Array, result: Any) -> None:
        """Put the model's own answers in the records."""

    def follow(self, rule: Rule, rows: Array, inside: slice | Bools) -> None:
        """Change the answers of some rows to those at the rule's levels."""

    def sets(self, rows: Array, alphas: Floats) -> Bools | bool:
        """Complete the answers, and say which classes they hold."""

    def read(self, rows: Array, fresh: Bools, result: Any) -> Any:
        """The model's ``result`` with the answers of the records."""


@dataclass(frozen=True)
class WithSets:
    """The ledger has these ``labels``. The model has those at ``columns``, and lacks those that are ``absent``."""

    labels: Array
    columns: Ints
    absent: Ints
    alphas: Floats
    weighted: bool

    def truth(self, y: Any) -> tuple[Ints, None]:
        return partial_codes(self.labels, y), None

    def expects(self, values: Floats | None) -> bool:
        return True

    def write(self, rows: Array, result: Prediction) -> None:
        if len(self.absent):
            rows["scores"] = np.nan
        rows["p"][:, self.columns], rows["scores"][:, self.columns] = result.p, result.scores

    def follow(self, rule: Rule, rows: Array, inside: slice | Bools) -> None:
        amounts = rows["amount"][inside] if self.weighted else None
        rows["p"][inside] = rule.p_values(rows["p"][inside], rows["scores"][inside], amounts)

    def sets(self, rows: Array, alphas: Floats) -> Bools:
        if len(self.absent):
            rows["p"][:, self.absent] = 0
        return np.asarray(rows["p"] > alphas)

    def read(self, rows: Array, fresh: Bools, result: Prediction) -> Prediction:
        p, alphas = rows["p"].take(self.columns, axis=1), self.alphas
        if not fresh.all():  # Alpha may have changed since, and the set must not.
            p = np.where(rows["sets"][:, self.columns], np.maximum(p, np.nextafter(alphas, 1)), p.clip(0, alphas))
        return Prediction(result.classes, p, result.scores, alphas, result.segments, result.amounts)


class WithIntervals:
    """Bounds keep to the model's limits, such as a floor of 0, but for those that a value in ``rows`` has broken."""

    def __init__(self, fitted: FittedRegressor, rows: Array) -> None:
        values = rows["value"][rows["label"] != UNLABELLED]
        broken = values[np.logical_not(fitted.limits.hold(values))]
        lifted = Limits(broken, np.zeros(len(broken), np.int64), np.zeros((len(broken), 2)), 0)
        self._fitted = replace(fitted, limits=fitted.limits.joined(lifted)) if len(broken) else fitted

    def truth(self, y: Any) -> tuple[Ints, Floats]:
        return self._fitted.outcomes(y)

    def expects(self, values: Floats | None) -> bool:
        return values is None or bool(self._fitted.limits.hold(values).all())

    def write(self, rows: Array, result: Intervals) -> None:
        rows["estimates"][:, 0], rows["estimates"][:, 1:] = result.prediction, result.spreads
        rows["bounds"], rows["scores"] = result.bounds, np.nan

    def follow(self, rule: Rule, rows: Array, inside: slice | Bools) -> None:
        if not rule.levels[0]:
            # Not even the range of the training values is assumed, since the bound needs these rows to be safe.
            rows["bounds"][inside] = -np.inf, np.inf
            return
        amounts, estimates, own = rows["amount"][inside], rows["estimates"][inside], rows["bounds"][inside]
        scores, trust = rule.reach(amounts)
        if trust:
            with np.errstate(invalid="ignore", over="ignore"):
                recent = estimates[:, :1] + scores * np.where(scores > 0, estimates[:, 2:], estimates[:, 1:2])
                # Where the model has too few rows for a bound, the recent ones take over once they are enough.
                own = np.where(np.isinf(own) & rule.has_enough(amounts)[:, None], recent, own)
                mixed = recent + (1 - trust) * (own - recent)
            rows["bounds"][inside] = self._fitted.finished(np.where(np.isnan(mixed), own, mixed), estimates[:, 0])

    def sets(self, rows: Array, alphas: Floats) -> bool:
        return True

    def read(self, rows: Array, fresh: Bools, result: Intervals) -> Intervals:
        lower, upper = rows["bounds"].T.copy()
        return replace(result, prediction=rows["estimates"][:, 0].copy(), lower=lower, upper=upper)


def settle(rows: Array, values: Floats) -> None:
    """Judge the intervals in some records by the values that came."""
    rows["value"], rows["scores"][:, 0] = values, signed_scores(rows["estimates"], values)
    rows["sets"][:, 0] = ~np.logical_or(*outside(values, rows["bounds"]))
