"""Venn-Abers calibration of one class against the rest, as a table over fixed cells of the score."""

import numpy as np

from hedgerow.core.types import Array, Floats, Ints

# Cells are equally wide in log-odds, so the ends keep their resolution. They are fixed before any row is seen, which
# makes the cell just another score, and costs no validity.
_REACH, _STEP = 12.0, 0.05
CELLS = 2 * round(_REACH / _STEP) + 1


def cells_of(shares: Floats) -> Ints:
    inside = np.clip(shares, 1e-9, 1 - 1e-9)
    log_odds = np.clip(np.log(inside / (1 - inside)), -_REACH, _REACH)
    return np.asarray(np.rint(log_odds / _STEP).astype(np.int64) + CELLS // 2)


def fit_with_one_more(ones: Array, totals: Array, label: int, weight: float) -> Floats:
    """For each cell, the isotonic fit there if a row with this ``label`` and ``weight`` joined it.

    ``ones`` and ``totals`` are the weights, in each cell, of the class's rows and of all rows. The isotonic fit in cell
    i is the largest, over starts a <= i, of the smallest, over ends b >= i, of the mean label in cells a to b. Every
    such span holds the new row, so one table of means serves all cells.
    """
    spans = np.triu(np.ones((len(ones), len(ones)), bool))

    def span_sums(weights: Array) -> Floats:
        return np.cumsum(spans * weights, axis=1)

    means = (span_sums(ones) + label * weight) / (span_sums(totals) + weight)
    smallest_from = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(smallest_from.max(axis=0, where=spans, initial=0))


def merged(low: Floats, high: Floats) -> Floats:
    """The one probability whose regret in log loss is the same whichever of the two was right."""
    return high / (1 - low + high)
