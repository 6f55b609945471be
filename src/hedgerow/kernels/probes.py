"""Find the rows that lie near a few probes. ``probes[dimension]`` has every probe's, padded to whole vectors."""

from typing import Any

import numpy as np

from hedgerow.kernels.bits import lowest_bit
from hedgerow.kernels.columns import cell
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import Array, Cells
from hedgerow.kernels.vectors import WIDTH, bits_of, higher, load_eight, load_set, lower, store

DIRECTIONS = 8


@kernel
def project_rows(cells: Cells, centre: Array, stand_ins: Array, directions: Array, points: Array) -> None:
    """Write ``(row - centre) @ directions``, within 1,000 of 0. Gaps and huge values have ``stand_ins``."""
    for row in range(len(points)):
        point = load_eight(directions, 0) * 0
        for column in range(len(centre)):
            value = cell(cells, row, column)
            value = value if abs(value) < 1e30 else stand_ins[column]
            point = point + load_eight(directions[column], 0) * (value - centre[column])
        store(points[row], 0, lower(higher(point, -1e3), 1e3))


@helper
def _squares(point: Array, probes: Array, first: int, scales: Array) -> Any:
    """The squared distances from a point to a vector of probes."""
    squares = load_set(probes, 0) * 0
    for dimension in range(len(point)):
        apart = (load_set(probes[dimension], first) - point[dimension]) * scales[dimension]
        squares = squares + apart * apart
    return squares


@kernel
def count_near(
    points: Array, keys: Array, probes: Array, own_keys: Array, scales: Array, limits: Array, held: Array, within: Array
) -> None:
    """Add to ``within[probe, limit]`` the points of another key within each of the rising squared ``limits``."""
    for first in range(0, len(within), WIDTH):
        for row in range(len(points)):
            squares = _squares(points[row], probes, first, scales)
            near = bits_of(limits[-1] > squares) & (1 << min(WIDTH, len(within) - first)) - 1
            store(held, 0, squares)
            while near:
                lane, near = lowest_bit(near), near & near - 1
                counts, square, other = within[first + lane], held[lane], keys[row] != own_keys[first + lane]
                for place in range(len(limits)):
                    counts[place] += other & (square < limits[place])


@kernel
def find_nearest(points: Array, probes: Array, scales: Array, held: Array, distances: Array, nearest: Array) -> None:
    """Write the points ``nearest[probe]`` in order. Their squared ``distances`` start infinite."""
    squares, worst, last = held[0], held[1], nearest.shape[1] - 1
    for first in range(0, len(nearest), WIDTH):
        for lane in range(WIDTH):
            worst[lane] = np.inf if first + lane < len(nearest) else 0
        for row in range(len(points)):
            found = _squares(points[row], probes, first, scales)
            near = bits_of(load_set(worst, 0) > found)
            store(squares, 0, found)
            while near:
                lane, near = lowest_bit(near), near & near - 1
                own, rows, place = distances[first + lane], nearest[first + lane], last
                while place and own[place - 1] > squares[lane]:
                    own[place], rows[place], place = own[place - 1], rows[place - 1], place - 1
                own[place], rows[place] = squares[lane], row
                worst[lane] = own[last]


def as_probes(points: Array) -> Array:
    """Some points in the form that these kernels take."""
    probes = np.zeros((points.shape[1], -(-len(points) // WIDTH) * WIDTH))
    probes[:, : len(points)] = points.T
    return probes
