from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.pvalues import per_class
from hedgerow.core.types import Array, Ints
from hedgerow.measures.base import ProximityMeasure


class NumProx(ProximityMeasure):
    """1 minus the number of rows of the label whose proximity is above ``theta`` (Bhattacharyya, section 3.2).

    ``theta`` is one number, a mapping from label to number, or a list in the order of ``classes_``.
    """

    name = "numProx"
    contrast = False

    def __init__(self, theta: float | Mapping[Any, float] | Sequence[float] = 0.1) -> None:
        self.theta = theta

    def weights(self, shared: Ints, trees: float, classes: Array) -> Array:
        listed = isinstance(self.theta, list | tuple | np.ndarray)
        thetas = np.asarray(self.theta).tolist() if listed else per_class(self.theta, classes, 0.1)
        valid = len(thetas) == len(classes) and all(isinstance(t, Real) and 0 <= float(t) < 1 for t in thetas)
        require(valid, f"theta={self.theta!r} is not allowed: give a number from 0 to below 1, or one for each class")
        return np.asarray(shared / trees > np.array(thetas)[:, None])
