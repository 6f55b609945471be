"""Forms of a regression's targets that are safe to compute with, whatever their size and their tails."""

import numpy as np

from hedgerow.core.types import Floats, Ints


def unit_of(targets: Floats) -> float:
    """A power of two near the largest target. Dividing by it keeps sums finite, and changes no digit of any result."""
    return float(np.ldexp(1.0, np.frexp(np.abs(targets).max(initial=0))[1] - 1))


def centre_and_scale(targets: Floats) -> tuple[float, float]:
    """The median, and the distance from it within which nine in ten of the other targets lie."""
    centre = _ranked(targets, 0.5)
    return centre, _ranked(np.abs(targets[targets != centre] - centre), 0.9)


def tamed(targets: Floats) -> Floats:
    """The targets on a common scale, which is nearly linear for most and logarithmic in the tails."""
    centre, scale = centre_and_scale(targets)
    return np.arcsinh((targets - centre) / max(scale, 1e-290))


def bands(targets: Floats) -> Ints:
    """Classes for the targets: between and on their quartiles."""
    quartiles = np.array([_ranked(targets, share) for share in (0.25, 0.5, 0.75)])
    return quartiles.searchsorted(targets) + quartiles.searchsorted(targets, "right")


def _ranked(values: Floats, share: float) -> float:
    place = int(share * len(values))
    return float(np.partition(values, place)[place]) if len(values) else 0.0
