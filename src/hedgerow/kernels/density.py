"""How unlike the training rows a row is."""

import numpy as np

from hedgerow.kernels.compiling import kernel
from hedgerow.kernels.types import Array, unsigned

# Beyond this many deviations, a value counts by its logarithm, up to a limit.
_LINEAR_REACH, _FURTHEST = 3.0, 1e9


@kernel
def standardise(values: Array, columns: Array, codes: Array, centres: Array, scales: Array, out: Array) -> None:
    """Write each term's standard score. A term is a column's value, with 0 for a gap, if its code is NaN.

    If its code is infinite, it is whether the cell is a gap; and else whether the cell has that code.
    """
    for row in range(len(values)):
        for term in range(unsigned(len(columns))):
            value, code = values[row, columns[term]], codes[term]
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

    ``means[term]`` has every cluster's, and ``axes[cluster, term]`` the cluster's main axes. ``precisions[cluster]``
    has one over the variance along each of them, and last across them all.
    """
    squares, along, clusters, rank = work[0], work[1], unsigned(means.shape[1]), unsigned(axes.shape[2])
    for row in range(len(points)):
        point, found[row] = points[row], np.inf
        for cluster in range(clusters):
            squares[cluster] = 0
        for term in range(unsigned(len(point))):
            for cluster in range(clusters):
                squares[cluster] += (point[term] - means[term, cluster]) ** 2
        for _ in range(min(2, means.shape[1])):
            nearest = unsigned(0)
            for cluster in range(clusters):
                nearest = cluster if squares[cluster] < squares[nearest] else nearest
            for axis in range(rank):
                along[axis] = 0
            for term in range(unsigned(len(point))):
                apart, own = point[term] - means[term, nearest], axes[nearest, term]
                for axis in range(rank):
                    along[axis] += apart * own[axis]
            distance, across = offsets[nearest], np.float64(squares[nearest])
            for axis in range(rank):
                distance, across = distance + along[axis] ** 2 * precisions[nearest, axis], across - along[axis] ** 2
            found[row], squares[nearest] = min(found[row], distance + across * precisions[nearest, rank]), np.inf
