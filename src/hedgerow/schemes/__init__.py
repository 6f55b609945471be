"""Calibration schemes: which rows grow a forest, and among which a new row is ranked. Each has a file of its own."""

from functools import cache

from hedgerow.core.errors import HedgerowError
from hedgerow.core.rows import Sample
from hedgerow.core.settings import choice, named_classes
from hedgerow.pools import check_measure
from hedgerow.schemes.base import Calibration, Plan, Scheme

__all__ = ["Calibration", "Plan", "calibrate", "find_scheme", "schemes"]


@cache
def schemes() -> dict[str, type[Scheme]]:
    return named_classes(__name__)


def find_scheme(name: str) -> Scheme:
    return schemes()[choice("calibration", name, schemes())]()


def calibrate(scheme: Scheme, plan: Plan, sample: Sample) -> Calibration:
    """Fit a scheme, or refuse a combination that cannot work and name those that can."""
    check_measure(plan.scoring)
    if reason := scheme.refusal(plan, sample):
        others = [
            repr(name) for name, other in schemes().items() if other.bounded and not other().refusal(plan, sample)
        ]
        raise HedgerowError(f"calibration={scheme.name!r} {reason}; use calibration={' or '.join(others)}")
    return scheme.fit(plan, sample)
