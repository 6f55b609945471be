"""Look at a table's columns one by one, for its profile and its checks."""

import numpy as np

from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import Array, Cells, unsigned

# The floats in a cache line.
_LINE = 8
# A profile takes values of this size for gaps.
HUGE = 1e300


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


@helper
def _place(level: float, count: int) -> int:
    """Where a quantile of ``count`` sorted values stands. It is never the single most extreme."""
    return min(max(int(np.rint(level * (count - 1))), 1), count - 2)


@helper
def _count_less(ordered: Array, value: float) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@kernel
def find_quantiles(columns: Array, levels: Array, size_levels: Array, values: Array, sizes: Array) -> None:
    """For each sorted column, write quantiles of its values, and of its absolute values other than 0.

    Gaps and values beyond ``HUGE`` are ignored. With fewer than five values, nothing is written.
    """
    for column in range(len(columns)):
        own = columns[column]
        own = own[_count_less(own, np.nextafter(-HUGE, 0)) : _count_less(own, HUGE)]
        for level in range(len(levels) if len(own) >= 5 else 0):
            values[level, column] = own[_place(levels[level], len(own))]
        negative, first = _count_less(own, 0.0), _count_less(own, 5e-324)
        positive = len(own) - first
        for level in range(len(size_levels) if negative + positive >= 5 else 0):
            # Search for how many of the ``wanted`` least sizes are those of negative values.
            wanted = _place(size_levels[level], negative + positive) + 1
            low, high = max(0, wanted - positive), min(wanted, negative)
            while low < high:
                middle = (low + high) // 2
                more = -own[negative - 1 - middle] < own[first + wanted - middle - 1]
                low, high = (middle + 1, high) if more else (low, middle)
            sizes[level, column] = max(
                -own[negative - low] if low else 0, own[first + wanted - low - 1] if low < wanted else 0
            )


@helper
def _change(first: float, second: float, categorical: bool) -> float:
    change = abs(first - second) if (abs(first) < HUGE) & (abs(second) < HUGE) else 0.0
    return 1.0 * (change > 0) if categorical else change


@kernel
def mean_changes(columns: Array, following: Array, categorical: Array, near: Array, far: Array) -> None:
    """For the first cells of each column, write the mean change to those ``following``, and to the cell before."""
    count = following.shape[1]
    for column in range(len(columns)):
        own, to_following, to_other, before = columns[column], 0.0, 0.0, columns[column, count - 1]
        for row in range(count):
            to_following += _change(own[row], following[column, row], categorical[column])
            to_other, before = to_other + _change(own[row], before, categorical[column]), own[row]
        near[column], far[column] = to_following / count, to_other / count
