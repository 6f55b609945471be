"""One method's answers on some test rows, beside the true labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hedgerow.analysis.metrics import misses
from hedgerow.classifier.prediction import Prediction
from hedgerow.core.errors import require
from hedgerow.core.pvalues import Alpha, class_alphas, class_position
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.tables.labels import label_codes


@dataclass(frozen=True)
class Trial:
    """``truth`` holds class numbers. A row's weight is the number of test rows that it stands for."""

    prediction: Prediction
    truth: Ints
    weights: Floats

    @classmethod
    def of(cls, prediction: Prediction, y: Any) -> Self:
        """The result of ``model.assess(X)`` beside the labels of ``X``."""
        truth = label_codes(prediction.classes, y)
        require(len(truth) == len(prediction.p), f"there are {len(prediction.p)} predictions and {len(truth)} labels")
        return cls(prediction, truth, np.ones(len(truth)))

    def at(self, alpha: Alpha) -> Self:
        """The same p-values, cut into sets at another level."""
        return replace(self, prediction=replace(self.prediction, alphas=class_alphas(alpha, self.prediction.classes)))

    @property
    def missed(self) -> Bools:
        """The rows whose set lacks their label."""
        return misses(self.truth, self.prediction.sets)

    def cumulative_errors(self) -> Ints:
        """For each row, the misses up to and including it. A valid method's count rises with a slope of alpha."""
        return np.cumsum(self.missed)

    def column(self, label: Any) -> int:
        return class_position(label, self.prediction.classes)

    def share(self, event: Bools, among: Bools | None = None) -> float:
        """The weighted share of ``event`` among some rows, by default all. It is NaN if there are none."""
        weights = self.weights if among is None else self.weights * among
        return float(weights[event].sum() / weights.sum()) if weights.any() else np.nan

    def error_figures(self) -> dict[str, float]:
        """The share of sets that lack the true label: ``error`` over all rows, and ``error_<label>`` in each class."""
        missed, classes = self.missed, self.prediction.classes
        each = {f"error_{label}": self.share(missed, self.truth == place) for place, label in enumerate(classes)}
        return {"error": self.share(missed)} | each
