"""Whether a count of misses is more than a promise and chance can explain."""

import math
from enum import StrEnum

import numpy as np
from scipy.stats import betabinom

from hedgerow.core.types import Bools, Ints

# How often a model that keeps its promises may be said not to, over all its classes together.
FALSE_VERDICTS = 0.01


class Verdict(StrEnum):
    KEPT = "kept"
    # More misses than alpha explains, but not more than the scheme's looser, proven bound does.
    ABOVE_ALPHA = "above alpha"
    BROKEN = "broken"
    NO_PROMISE = "no promise"
    NO_ROWS = "no rows"


def judge(
    missed: Bools,
    alpha: float,
    bound: float | None,
    calibration_rows: int,
    *,
    smoothed: bool = False,
    checks: int = 1,
    groups: Ints | None = None,
) -> Verdict:
    """The verdict on one pool's test rows, as one of ``checks`` verdicts that are given together."""
    if not len(missed):
        return Verdict.NO_ROWS
    if bound is None:
        return Verdict.NO_PROMISE
    worth = 1 if groups is None else 1 / _design_effect(missed, groups)
    count, rows = int(missed.sum() * worth), math.ceil(len(missed) * worth)
    for level, verdict in ((alpha, Verdict.KEPT), (bound, Verdict.ABOVE_ALPHA)):
        if chance_of_misses(count, rows, level, calibration_rows, smoothed) > FALSE_VERDICTS / checks:
            return verdict
    return Verdict.BROKEN


def chance_of_misses(count: int, rows: int, alpha: float, calibration_rows: int, smoothed: bool = False) -> float:
    """The chance that a valid pool misses ``count`` or more of ``rows`` new rows.

    A row is missed when it is stranger than the k-th strangest of the n calibration rows, k = floor(alpha (n + 1)).
    The share of all rows beyond that one is Beta(k, n + 1 - k), so the count is beta-binomial. Ties only lower it,
    and smoothing moves k up by less than one.
    """
    places = calibration_rows + 1
    # The slack keeps rounding from losing a whole rank.
    rank = math.ceil(alpha * places - 1e-9) if smoothed else math.floor(alpha * places + 1e-9)
    if count == 0 or rank >= places:
        return 1.0
    if rank == 0:
        return 0.0
    return float(betabinom.pmf(np.arange(count, rows + 1), rows, rank, places - rank).sum())


def _design_effect(missed: Bools, groups: Ints) -> float:
    """How many rows are worth one independent row: the variance of the count between groups over that between rows."""
    share = missed.mean()
    if share == 0:
        return 1.0
    if share == 1:
        return float(np.square(np.bincount(groups)).sum() / len(groups))
    between_groups = np.square(np.bincount(groups, missed - share)).sum()
    return max(1.0, float(between_groups / (len(missed) * share * (1 - share))))
