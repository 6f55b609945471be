"""Whether a count of misses is more than a promise and chance can explain."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import scipy

from hedgerow.core.types import Floats

# How often a model that keeps its promises may be said not to, over all its classes together.
FALSE_VERDICTS = 0.01
# Keeps rounding from losing a whole row or rank.
_SLACK = 1e-9


class Verdict(StrEnum):
    """Whether some misses are more than a promise and chance can explain.

    Examples
    --------
    >>> from hedgerow.metrics import Verdict
    >>> [str(verdict) for verdict in Verdict]
    ['kept', 'above alpha', 'broken', 'no promise', 'no rows']
    """

    KEPT = "kept"
    # More misses than alpha explains, but not more than the scheme's looser bound does.
    ABOVE_ALPHA = "above alpha"
    BROKEN = "broken"
    NO_PROMISE = "no promise"
    NO_ROWS = "no rows"


@dataclass(frozen=True)
class Claim:
    """What one pool promises. ``calibration_rows`` is its effective size, which unequal weights make smaller."""

    alpha: float
    bound: float | None
    calibration_rows: float
    # True if the promise is about this very model, so that luck in calibration excuses nothing.
    for_this_model: bool = False
    weighted: bool = False


def judge(share: float, rows: float, claim: Claim, checks: int = 1) -> Verdict:
    """The verdict on missing a ``share`` of test rows that are worth ``rows`` independent ones of equal weight.

    It is one of ``checks`` verdicts that are given together.
    """
    if not rows:
        return Verdict.NO_ROWS
    if claim.bound is None:
        return Verdict.NO_PROMISE
    count, rows = math.floor(share * rows + _SLACK), math.ceil(rows - _SLACK)
    for level, verdict in ((claim.alpha, Verdict.KEPT), (claim.bound, Verdict.ABOVE_ALPHA)):
        if chance_of_misses(count, rows, level, claim) > FALSE_VERDICTS / checks:
            return verdict
    return Verdict.BROKEN


def chance_of_misses(count: int, rows: int, level: float, claim: Claim) -> float:
    """The chance that a valid pool misses ``count`` or more of ``rows`` new rows.

    A row is missed when it is stranger than the k-th strangest of the n calibration rows, k = floor(level (n + 1)).
    The share of all rows beyond that one is Beta(k, n + 1 - k), so the count is beta-binomial. Ties only lower it.
    With weights the cut can fall anywhere, so k is not rounded down.
    """
    if claim.for_this_model:
        return float(scipy.stats.binom.sf(count - 1, rows, level))
    places = claim.calibration_rows + 1
    rank = level * places if claim.weighted else math.floor(level * places + _SLACK)
    if count == 0 or rank >= places:
        return 1.0
    if rank == 0:
        return 0.0
    return float(scipy.stats.betabinom.pmf(np.arange(count, rows + 1), rows, rank, places - rank).sum())


def effective_rows(weights: Floats) -> float:
    """How many rows of equal weight would pin down a share as well as these (Kish's effective size)."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0
