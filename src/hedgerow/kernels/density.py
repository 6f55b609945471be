"""How unlike the training rows a row is."""

import numpy as np

from hedgerow.kernels.columns import cell
from hedgerow.kernels.compiling import kernel
from hedgerow.kernels.types import Array, Cells, unsigned
from hedgerow.kernels.vectors import loader, store

# Beyond this many deviations, a value counts by its logarithm, up to a limit.
_LINEAR_REACH, _FURTHEST = 3.0, 1e9
MOST_CLUSTERS = MOST_AXES = 32
_load = loader(MOST_AXES)


@kernel
def standardise(cells: Cells, columns: Array, codes: Array, centres: Array, scales: Array, out: Array) -> None:
    """Write each term's standard score. A term is a column's value, with 0 for a gap, if its code is NaN.

    If its code is infinite, it is whether the cell is a gap; and else whether the cell has that code.
    """
    for row in range(len(out)):
        for term in range(len(columns)):
            value, code = cell(cells, row, columns[term]), codes[term]
            if code == code:
                value = 1.0 * (value != value if code == np.inf else value == code)
            # Rounding gives a number the same score whichever type of float it came in.
            score = (np.float32(value) - centres[term]) * scales[term]
            if abs(score) > _LINEAR_REACH:
                score = np.sign(score) * _LINEAR_REACH * (1 + np.log(min(abs(score), _FURTHEST) / _LINEAR_REACH))
            out[row, term] = score if score == score else 0


@kernel
def cluster_distances(
    points: Array, means: Array, axes: Array, precisions: Array, offsets: Array, work: Array, found: Array
) -> None:
    """Write minus twice each point's log density, under the likelier of its two nearest clusters.

    ``means[term]`` has every cluster's, and ``axes[cluster, term]`` the cluster's main axes, both padded to a vector.
    ``precisions[cluster]`` has one over the variance along each of them, and last across them all. ``work`` is zero.
    """
    squares, along, rank, zeros = work[0], work[1], precisions.shape[1] - 1, _load(work, 0)
    for row in range(len(points)):
        point, found[row], sums = points[row], np.inf, zeros
        for term in range(len(point)):
            apart = point[term] - _load(means[term], 0)
            sums = sums + apart * apart
        store(squares, 0, sums)
        for _ in range(min(2, len(axes))):
            nearest, least = unsigned(0), squares[0]
            for cluster in range(unsigned(len(axes))):
                nearest, least = (cluster, squares[cluster]) if squares[cluster] < least else (nearest, least)
            own, sums = axes[nearest], zeros
            for term in range(len(point)):
                sums = sums + _load(own[term], 0) * (point[term] - means[term, nearest])
            store(along, 0, sums)
            distance, across = offsets[nearest], np.float64(least)
            for axis in range(rank):
                distance, across = distance + along[axis] ** 2 * precisions[nearest, axis], across - along[axis] ** 2
            found[row], squares[nearest] = min(found[row], distance + across * precisions[nearest, rank]), np.inf
