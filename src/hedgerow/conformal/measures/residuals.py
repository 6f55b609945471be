"""Measures for a quantity: how far a value lies from the prediction, over the row's spread on that side."""

import numpy as np

from hedgerow.conformal.measures.base import Measure
from hedgerow.core.types import Floats
from hedgerow.models.base import Learner
from hedgerow.models.similar import SimilarRowsLearner


class Scaled(Measure):
    """The spreads are the model's own. One that has no idea of them gives all rows the same."""

    name = "scaled"

    def learner(self, learner: Learner) -> Learner:
        """What fits the models whose estimates this measure reads."""
        return learner

    def estimates(self, estimates: Floats) -> Floats:
        """A model's estimates as they are scored. A spread of 0 would leave a perfect prediction without a score."""
        least = np.abs(estimates[..., :1]) * 1e-300 + 1e-305
        np.maximum(estimates[..., 1:], least, out=estimates[..., 1:])
        return estimates


class Absolute(Scaled):
    """All spreads are 1, so that all intervals are about as wide."""

    name = "absolute"

    def estimates(self, estimates: Floats) -> Floats:
        estimates[..., 1:] = 1
        return estimates


class Proximity(Scaled):
    """The spreads are those of the training rows that share the row's leaves."""

    name = "proximity"

    def learner(self, learner: Learner) -> Learner:
        return SimilarRowsLearner.around(learner)


RESIDUALS: dict[str, type[Scaled]] = {kind.name: kind for kind in (Scaled, Absolute, Proximity)}
