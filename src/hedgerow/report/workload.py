"""What checking more or fewer rows would have caught, counted on labelled rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hedgerow.analysis.wanted import wanted_columns
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Floats, Ints
from hedgerow.estimators.prediction import Prediction
from hedgerow.metrics.sets import misses


def two_largest(p: Floats) -> Floats:
    """Each row's second-largest and largest p-value, as two arrays, without a copy of all of them."""
    return np.concatenate([np.sort(p[block], axis=1)[:, -2:] for block in cut_evenly(len(p), 8192)]).T


@dataclass(frozen=True)
class Workload:
    """For each cut in the p-value of the ``wanted`` labels: the share of rows above it, and of ``cases`` not above it.

    ``now`` has the same two shares for the prediction's own sets.
    """

    wanted: list[Any]
    cases: int
    checked: Floats
    missed: Floats
    now: tuple[float, float]

    @classmethod
    def of(cls, prediction: Prediction, codes: Ints, wanted: Any = None) -> Self:
        sets = prediction.sets
        misses(codes, sets)  # Refuses codes that do not match.
        columns = wanted_columns(prediction.classes, np.bincount(codes, minlength=1), wanted)
        is_case, suspect = columns[codes], sets.any(axis=1, where=columns)
        cases = int(is_case.sum())
        # Rows with equal p-values are checked together or not at all.
        cuts = np.unique(-prediction.p.max(axis=1, where=columns, initial=0), return_inverse=True)[1]
        checked, caught = (np.append(0, np.cumsum(np.bincount(cuts, weights))) for weights in (None, is_case))
        now = float(suspect.mean()), float((is_case & ~suspect).sum() / max(1, cases))
        return cls(prediction.classes[columns].tolist(), cases, checked / len(codes), 1 - caught / max(1, cases), now)

    def missed_within(self, budget: float) -> float:
        """The share of cases missed when at most a share ``budget`` of the rows is checked."""
        return float(self.missed[self.checked.searchsorted(budget, "right") - 1])
