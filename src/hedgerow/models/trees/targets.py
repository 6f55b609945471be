"""Forms of a regression's targets that are safe to compute with, whatever their size and their tails."""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from hedgerow.core.types import Array, Floats, Ints

_NORMAL_SCORES = np.linspace(-2.4, 2.4, 25)
_SHARES = np.array([NormalDist().cdf(score) for score in _NORMAL_SCORES])
_BENDS = 2.0 ** np.arange(5, -5, -1)


def unit_of(targets: Floats) -> float:
    """A power of two near the largest target. Dividing by it keeps sums finite, and changes no digit of any result."""
    return float(np.ldexp(1.0, np.frexp(np.abs(targets).max(initial=0))[1] - 1))


class Transform(NamedTuple):
    """z = (asinh((y - centre) / bend) - mean) / deviation, for targets from ``least`` to ``most`` (Johnson, 1949).

    It is linear within ``bend`` of the centre and logarithmic beyond, so it can straighten one long tail or two.
    """

    centre: float
    bend: float
    mean: float
    deviation: float
    least: float
    most: float

    @classmethod
    def learn(cls, targets: Floats) -> Self:
        """The transform, among a few, that brings the targets' quantiles nearest to a normal distribution's."""
        ordered = np.sort(targets) if len(targets) else np.zeros(1)
        quantiles = ranked(ordered, _SHARES)
        centres = quantiles[[len(quantiles) // 2, 0, -1]]
        distances = np.abs(ordered[ordered != centres[0]] - centres[0])
        bends = _BENDS * max(float(ranked(distances, 0.5)), 1e-280)
        tried = np.arcsinh((quantiles - centres[:, None, None]) / bends[:, None])
        likeness = (tried * _NORMAL_SCORES).sum(axis=2) / np.maximum(tried.std(axis=2), 1e-9)
        # Rounded, so that the straightest is chosen where all are alike, as for two values.
        best = divmod(int(likeness.round(3).argmax()), len(bends))
        centre, bend = float(centres[best[0]]), float(bends[best[1]])
        bent = np.arcsinh((ordered - centre) / bend)
        return cls(centre, bend, bent.mean(), max(bent.std(), 1e-9), ordered[0], ordered[-1])

    def apply(self, targets: Floats) -> Floats:
        return np.asarray((np.arcsinh((targets - self.centre) / self.bend) - self.mean) / self.deviation)


def bands(targets: Floats) -> Ints:
    """Classes for the targets: between and on their quartiles."""
    quartiles = ranked(targets, np.array([0.25, 0.5, 0.75]))
    return quartiles.searchsorted(targets) + quartiles.searchsorted(targets, "right")


def ranked(values: Floats, shares: Floats | float) -> Array:
    """The values that these shares of them lie below, or zeros if there are none."""
    places = (np.asarray(shares) * len(values)).astype(int)
    return np.asarray(np.sort(values)[places] if len(values) else np.zeros(places.shape))
