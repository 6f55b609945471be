"""Look at a table's columns one by one, for its profile and its checks."""

import numpy as np

from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import Array, Cells, unsigned

# The floats in a cache line.
_LINE = 8


@helper
def cell(cells: Cells, row: int, column: int) -> float:
    return float(cells.values[unsigned(cells.row_starts[row] + column * cells.column_step)])


@helper
def copy_tile(cells: Cells, top: int, count: int, columns: Array, out: Array) -> None:
    """Copy ``count`` rows of some columns to ``out[place, row]``, in squares that use whole cache lines."""
    for start in range(0, count - _LINE + 1, _LINE):
        for place in range(len(columns)):
            own, column = out[place, start:], columns[place]
            for row in range(_LINE):
                own[row] = cell(cells, unsigned(top + start + row), column)
    for row in range(count - count % _LINE, count):
        for place in range(len(columns)):
            out[place, row] = cell(cells, top + row, columns[place])


@kernel
def copy_columns(cells: Cells, columns: Array, out: Array) -> None:
    copy_tile(cells, 0, out.shape[1], columns, out)


@kernel
def count_cells(cells: Cells, starts: Array, limits: Array, sizes: Array, counts: Array) -> None:
    """For each run of rows and each column, count the gaps, the zeros, and the sizes above each of ``limits``."""
    for run in range(len(counts)):
        gaps, zeros = counts[run, 0], counts[run, 1]
        for row in range(starts[run], starts[run + 1]):
            for column in range(len(sizes)):
                sizes[column] = abs(cell(cells, row, column))
            for column in range(len(sizes)):
                gaps[column] += np.isnan(sizes[column])
                zeros[column] += sizes[column] == 0
            for place in range(len(limits)):
                own, above = limits[place], counts[run, 2 + place]
                for column in range(len(sizes)):
                    above[column] += sizes[column] > own[column]


@kernel
def order_signs(columns: Array, quartiles: Array, pairs: int, ranks: Array, out: Array) -> None:
    """Write signs of order for each column, which has ``pairs`` cells, then the cells after those, and then far ones.

    A cell counts as its place among the ``quartiles``, standardised. The signs are the first cells' fourth moment;
    their mean product with the next; half their mean squared step to the far ones, less that to the next; and the
    chi-squared between their quarters. Without far cells, the third means nothing.
    """
    here, beside, far = ranks[:pairs], ranks[pairs:], ranks[len(ranks) - pairs :]
    for column in range(len(columns)):
        values, (low, middle, high) = columns[column], quartiles[column]
        total = squares = 0
        for i in range(len(ranks)):
            value = values[i]
            rank = (value > low) + (value > middle) + (value > high) - (value < low) - (value < middle) - (value < high)
            ranks[i] = rank = rank + 4 * np.isnan(value)
            total, squares = total + rank, squares + rank * rank
        mean = total / len(ranks)
        variance = max(squares / len(ranks) - mean * mean, 1e-18)
        first = second = third = fourth = following = products = steps = 0
        for i in range(pairs):
            rank = here[i]
            first, second, third, fourth = first + rank, second + rank**2, third + rank**3, fourth + rank**4
            following, products = following + beside[i], products + rank * beside[i]
            steps += (far[i] - rank) ** 2 - (beside[i] - rank) ** 2
        between, start = 0.0, 0
        for quarter in range(4):
            size, total = (pairs + 3 - quarter) // 4, 0
            for i in range(unsigned(start), unsigned(start + size)):
                total += here[i]
            between, start = between + (total - size * first / pairs) ** 2 / size, start + size
        moment = (fourth - 4 * mean * third + 6 * mean**2 * second - 4 * mean**3 * first) / pairs + mean**4
        out[0, column] = moment / variance**2
        out[1, column] = ((products - mean * (first + following)) / pairs + mean**2) / variance
        out[2, column] = steps / (2 * pairs * variance)
        out[3, column] = between / max(second / pairs - (first / pairs) ** 2, 1e-9 * variance)
