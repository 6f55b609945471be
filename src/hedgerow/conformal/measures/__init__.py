"""Measures turn a model's evidence into scores, where larger is stranger."""

from copy import deepcopy
from typing import Any

from hedgerow.conformal.measures.base import Measure, Population, ProximityMeasure, VoteMeasure
from hedgerow.conformal.measures.proximity import KProx, NumProx, NumProxShare, Outlier, RelProx
from hedgerow.conformal.measures.votes import APS, RAPS, Margin, Probability, RfP
from hedgerow.core.settings import choice

__all__ = ["MEASURES", "Measure", "Population", "ProximityMeasure", "VoteMeasure", "resolve_measure"]

MEASURES: dict[str, type[Measure]] = {
    kind.name: kind for kind in (Probability, RfP, Margin, APS, RAPS, KProx, RelProx, NumProx, NumProxShare, Outlier)
}


def resolve_measure(measure: Any) -> Measure:
    """A private copy of the measure that a name or an object stands for."""
    if isinstance(measure, VoteMeasure | ProximityMeasure):
        return deepcopy(measure)
    return MEASURES[choice("measure", measure, MEASURES)]()
