"""What triage and shortlists share: the classes that are looked for, and the p-values on either side."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.types import Bools, Floats
from hedgerow.encoding.names import listed
from hedgerow.estimators.classes import wanted_columns
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.set_model import SetModel


def assessed(model: SetModel, X: Any, with_novelty: bool = False) -> Prediction:
    """The model's prediction for the table ``X``, or ``X`` itself if it already is one."""
    if not isinstance(X, Prediction):
        return model.assess(X) if with_novelty else model.assess_rows(model.fitted_.rows(X))
    require(np.array_equal(X.classes, model.classes_), "the prediction has other classes than the model")
    same_unit = (X.amounts is None) == (model.fitted_.weight is None)
    require(same_unit, "this counts rows, and the prediction is weighted by amounts: give the table itself")
    return X


def has_class_bounds(model: SetModel) -> bool:
    return all(each.for_class for each in model.guarantees_.values())


@dataclass(frozen=True)
class Wanted:
    """Which classes are looked for, and the effective size of each segment's pool for each class."""

    labels: list[Any]
    columns: Bools
    pool_sizes: Floats
    # What the miss rate is a share of, worded to come before a class's name.
    unit: str

    @classmethod
    def of(cls, model: SetModel, wanted: Any) -> Self:
        require(
            has_class_bounds(model),
            "this needs a bound for each class: fit with conditional='class' and any calibration but 'local'",
        )
        columns = wanted_columns(model.classes_, model.class_ratio_, model.wanted if wanted is None else wanted)
        weight = model.fitted_.weight
        sizes = model.calibration_.effective_sizes(weight is not None)
        unit = "" if weight is None else f"the total {weight!r} of "
        return cls(model.classes_[columns].tolist(), columns, sizes, unit)

    @property
    def name(self) -> str:
        return listed(self.labels)

    def sides(self, prediction: Prediction) -> tuple[Floats, Floats]:
        """Each row's p-values for "it is of a wanted class" and for "it is not".

        The largest of several p-values is at least that of the true class, so it is valid for "one of these".
        """
        p = prediction.p
        return p.max(axis=1, where=self.columns, initial=0), p.max(axis=1, where=~self.columns, initial=0)
