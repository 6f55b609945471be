"""Where a tracker's promise stands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hedgerow.analysis.tracking.ledger import Ledger
from hedgerow.core.types import Array, Ints


@dataclass(frozen=True)
class Standing:
    """The running account of one class. Shares are of the amounts for a model with a ``weight``, else of the rows.

    Attributes
    ----------
    labelled : int
        The rows of the class whose label has been counted.
    miss_rate : float or None
        The share of them that was missed, each counting as one over its chance of review. None without any.
    alpha : float
        The share that may be missed in the long run. If it has changed, this is its mean over those rows.
    term : float or None
        How far ``miss_rate`` can be above ``alpha`` by now, whatever the data. It shrinks as labels come.
    sampling_error : float
        If only a sample is labelled, about one standard error of ``miss_rate`` as an estimate for all rows; else 0.
    level : float or None
        The level that stands in for alpha now. At 0 the label is in every set. None where segments have their own.
    no_bound : str or None
        Why there is no bound, if there is none.
    segments : dict of str to Standing
        The same within each segment.

    Examples
    --------
    >>> Standing(labelled=2000, miss_rate=0.052, alpha=0.05, term=0.03).bound
    0.08
    """

    labelled: int
    miss_rate: float | None
    alpha: float
    term: float | None
    sampling_error: float = 0.0
    level: float | None = None
    no_bound: str | None = None
    segments: dict[str, "Standing"] = field(default_factory=dict)

    @property
    def bound(self) -> float | None:
        """The proven limit on ``miss_rate``: alpha plus the term."""
        return None if self.term is None else min(1.0, self.alpha + self.term)

    def to_dict(self) -> dict[str, Any]:
        """The same figures, with the bound, as JSON's own types."""
        return vars(self) | {"bound": self.bound, "segments": {n: own.to_dict() for n, own in self.segments.items()}}


def standings(ledger: Ledger, labels: Array, absent: Ints, segments: Sequence[str]) -> dict[Any, Standing]:
    """Each class's standing, by label. The current model lacks the classes at the places ``absent``."""
    partial = ledger.partial_now()
    totals = np.array([[*vars(own.totals).values(), np.maximum(own.allowance, own.limit)] for own in ledger.tracks])

    def standing(place: int, track: int | None) -> Standing:
        sums = totals[:, :, place].sum(axis=0) if track is None else totals[track, :, place]
        rows, weight, _, amounts, missed, _, allowed, allowance = sums.tolist()
        track = ledger.segments.index("") if track is None and not segments else track
        level = None if track is None else float(ledger.rule(track).levels[place])
        if not rows or not weight:
            why = "its labelled rows have no weight" if rows else "none of its rows has a label yet"
            return Standing(round(rows), None, float(ledger.alphas[place]), None, 0, level, why)
        # A miss of amount a that is labelled by a chance c adds a variance of a^2 (1 / c - 1).
        error = math.sqrt(max(missed, allowed) * amounts / weight * (1 / ledger.lowest_chance - 1)) / weight
        # The bound can be met exactly, and rounding must not put it below.
        term = allowance / weight + 1e-12
        own = Standing(round(rows), missed / weight, allowed / weight, term, error, level)
        if place in absent:
            return replace(own, term=None, level=None, no_bound="the current model does not have it")
        if partial[place]:
            why = "rows whose set lacks it get fewer labels than others, so its misses can go unseen"
            return replace(own, term=None, no_bound=f"{why}; label all rows, or an audit sample")
        return own

    tracks = {name: ledger.segments.index(name) for name in segments}
    return {
        label: replace(standing(place, None), segments={name: standing(place, track) for name, track in tracks.items()})
        for place, label in enumerate(labels.tolist())
    }
