import numpy as np

from hedgerow.core.types import Array, Floats, Ints
from hedgerow.measures.base import Population, ProximityMeasure


class Outlier(ProximityMeasure):
    """Breiman's outlier score: rows / sum of squared proximities to the label's class (infinite if that is 0).

    It is centred on the class median and divided by the class's median absolute deviation, or by 1 if that is 0. A
    class whose median is infinite is left as it is.
    """

    name = "outlier"
    contrast = False

    def weights(self, shared: Ints, trees: float, classes: Array) -> Array:
        return shared**2

    def standardise(self, population: Population) -> tuple[Floats, Floats]:
        # A ratio is 1 / sum of squared counts, so Breiman's raw score of 1 is a ratio of ``unit``.
        unit = 1 / (population.sizes.sum() * population.trees**2)
        centres, scales = [], []
        for label, size in enumerate(population.sizes):
            ratios = population.ratios(label) if size else np.zeros((1, 1))
            median = _medians(ratios)
            centres.append(np.where(np.isfinite(median), median, 0))
            spread = _medians(np.abs(ratios - centres[-1][:, None]))
            scales.append(np.where(np.isfinite(spread) & (spread > 0), spread, unit))
        return np.column_stack(np.broadcast_arrays(*centres)), np.column_stack(np.broadcast_arrays(*scales))


def _medians(values: Floats) -> Floats:
    """Each row's median. One partition is several times faster than ``np.median``'s three."""
    middle = values.shape[1] // 2
    parted = np.partition(values, middle, axis=1)
    return parted[:, middle] if values.shape[1] % 2 else (parted[:, :middle].max(axis=1) + parted[:, middle]) / 2
