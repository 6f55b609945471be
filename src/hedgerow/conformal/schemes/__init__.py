"""Calibration schemes: which rows fit a model, and among which a new row is ranked."""

from hedgerow.conformal.calibrator import check_measure
from hedgerow.conformal.schemes.auto import Auto
from hedgerow.conformal.schemes.base import Calibration, Plan, Scheme
from hedgerow.conformal.schemes.held_out import Blocks, Cross, Split
from hedgerow.conformal.schemes.oob import OutOfBag
from hedgerow.conformal.schemes.proven import Proven
from hedgerow.conformal.schemes.regrowing import Local, Transductive
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.rows import Sample
from hedgerow.core.settings import choice

__all__ = ["SCHEMES", "Calibration", "Plan", "Scheme", "calibrate", "find_scheme"]

SCHEMES: dict[str, type[Scheme]] = {
    kind.name: kind for kind in (Auto, Blocks, Cross, Local, OutOfBag, Proven, Split, Transductive)
}


def find_scheme(scheme: str | Scheme) -> Scheme:
    """The scheme that a name or an object stands for."""
    return scheme if isinstance(scheme, Scheme) else SCHEMES[choice("calibration", scheme, SCHEMES)]()


def calibrate(scheme: Scheme, plan: Plan, sample: Sample) -> Calibration:
    """Fit a scheme, or refuse a combination that cannot work and name those that can."""
    check_measure(plan.scoring)
    clustered = plan.scoring.clusters is not None and plan.scoring.by_leaves
    require(not clustered, "clustered classes need a measure that scores each row alone; use measure='probability'")
    if reason := scheme.refusal(plan, sample):
        others = [repr(name) for name, other in SCHEMES.items() if other.bounded and not other().refusal(plan, sample)]
        raise HedgerowError(f"calibration={scheme.name!r} {reason}; use calibration={' or '.join(others)}")
    # Random folds and bags would score a row by its neighbours in time, and a few groups leave most bags empty.
    in_blocks = (sample.times is not None or plan.few_groups) and isinstance(scheme, Auto | Cross | OutOfBag)
    return (Blocks() if in_blocks and not Blocks().refusal(plan, sample) else scheme).calibrate(plan, sample)
