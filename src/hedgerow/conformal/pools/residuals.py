"""Pools of signed residuals. One pool serves both bounds, either one alone, and the whole distribution."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from hedgerow.conformal.measures.residuals import Scaled
from hedgerow.conformal.pools.base import Evidence, Scoring
from hedgerow.core.errors import require
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Floats
from hedgerow.models.base import Predictor
from hedgerow.models.trees.forest import Trees


def signed_scores(estimates: Floats, values: Floats) -> Floats:
    """How far each value lies above its row's prediction, in units of the spread on its side."""
    with np.errstate(over="ignore"):
        residuals = values - estimates[:, 0]
        return np.asarray(residuals / np.where(residuals > 0, estimates[:, 2], estimates[:, 1]))


@dataclass(frozen=True, eq=False)
class ResidualScoring(Scoring):
    """All rows are of one class, and a row's evidence is its prediction and its two spreads."""

    @property
    def conditional(self) -> str:
        return "marginal"

    def read(self, predictor: Predictor, rows: Rows) -> Array:
        return cast(Scaled, self.measure).estimates(predictor.estimates(rows))

    def read_bags(self, trees: Trees, rows: Rows) -> tuple[Array, Array]:
        by_bag = np.ascontiguousarray(cast(Scaled, self.measure).estimates(trees.bag_estimates(rows)))
        return by_bag.sum(axis=0) / len(by_bag), by_bag

    def own_scores(self, evidence: Evidence, sample: Sample) -> Array:
        return signed_scores(evidence.values, sample.outcomes)

    def strangeness(self, scores: Floats) -> Floats:
        return np.abs(scores)

    def check_measure(self) -> None:
        require(isinstance(self.measure, Scaled) and not self.marginal, "the measure is not one for a quantity")
