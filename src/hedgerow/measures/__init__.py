"""Measures turn a forest's evidence into scores, where larger is stranger. Each has a file of its own."""

from functools import cache
from typing import Any, cast

from sklearn.base import clone

from hedgerow.core.settings import choice, named_classes
from hedgerow.measures.base import Measure, Population, ProximityMeasure, VoteMeasure

__all__ = ["Measure", "Population", "ProximityMeasure", "VoteMeasure", "built_in_measures", "resolve_measure"]


@cache
def built_in_measures() -> dict[str, type[Measure]]:
    return named_classes(__name__)


def resolve_measure(measure: Any) -> Measure:
    """A private copy of the measure that a name or an object stands for."""
    if isinstance(measure, VoteMeasure | ProximityMeasure):
        return cast(Measure, clone(measure))
    return built_in_measures()[choice("measure", measure, built_in_measures())]()
