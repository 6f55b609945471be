"""What checking more or fewer rows would have caught, counted on labelled rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Floats, Ints
from hedgerow.estimators.classes import wanted_columns
from hedgerow.estimators.prediction import Prediction
from hedgerow.metrics.sets import misses


def two_largest(p: Floats) -> Floats:
    """Each row's second-largest and largest p-value, as two arrays, without a copy of all of them."""
    return np.concatenate([np.sort(p[block], axis=1)[:, -2:] for block in cut_evenly(len(p), 8192)]).T


@dataclass(frozen=True)
class Workload:
    """For each cut in the p-value of the ``wanted`` labels: the share of rows above it, and of ``cases`` not above it.

    ``now`` has the same two shares for the prediction's own sets. Cases count by their amounts, if they have any.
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
        worth = is_case * (1.0 if prediction.amounts is None else prediction.amounts)
        checked, caught = (np.append(0, np.cumsum(np.bincount(cuts, weights))) for weights in (None, worth))
        total = worth.sum() or 1
        now = float(suspect.mean()), float(worth[~suspect].sum() / total)
        return cls(
            prediction.classes[columns].tolist(), cases, checked / len(codes), np.maximum(1 - caught / total, 0), now
        )

    def missed_within(self, budget: float) -> float:
        """The share of cases missed when at most a share ``budget`` of the rows is checked."""
        return float(self.missed[self.checked.searchsorted(budget, "right") - 1])
