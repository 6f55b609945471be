"""Count the trees in which a row shares a leaf with each calibration row, and use those counts.

Calibration rows are in class order. ``shared`` has one row of counts for each query, with 64 spare counts at its end,
so that the vector operations may run over.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.kernels.bits import above, add_bits, lowest_bit, prefetch
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import Array, signed, unsigned
from hedgerow.kernels.vectors import LANES


class LeafIndex(NamedTuple):
    """The rows of each leaf: a run of ``rows``, or for a crowded leaf also row ``crowds[leaf]`` of ``crowd_bits``.

    Each tree ends with a leaf that has no rows.
    """

    tree_starts: Array
    leaf_starts: Array
    rows: Array
    crowds: Array
    crowd_bits: Array


@kernel
def fill_index(leaves: Array, index: LeafIndex, cursors: Array) -> None:
    """List each leaf's rows. ``cursors`` starts as a copy of ``leaf_starts``."""
    for tree in range(leaves.shape[1]):
        for row in range(len(leaves)):
            leaf = index.tree_starts[tree] + leaves[row, tree]
            index.rows[cursors[leaf]] = row
            cursors[leaf] += 1
            if index.crowds[leaf] >= 0:
                index.crowd_bits[index.crowds[leaf], row >> 6] |= 1 << (row & 63)


@helper
def _add_crowds(counts: Array, crowd_bits: Array, crowds: Array) -> None:
    """Set ``counts`` to the sum of some bit sets, four at a time. The last set is empty, and fills up the last four."""
    for i in range(len(counts)):
        counts[i] = 0
    empty = len(crowd_bits) - 1
    for first in range(0, len(crowds), 4):
        left = len(crowds) - first
        a, b = crowd_bits[crowds[first]], crowd_bits[crowds[first + 1] if left > 1 else empty]
        c, d = (
            crowd_bits[crowds[first + 2] if left > 2 else empty],
            crowd_bits[crowds[first + 3] if left > 3 else empty],
        )
        for word in range(unsigned(len(a))):
            for bits in (a[word], b[word], c[word], d[word]):
                add_bits(counts, signed(word) * LANES, bits)


@kernel
def count_shared(leaves: Array, index: LeafIndex, work: Array, shared: Array) -> None:
    """Fill ``shared``. A leaf id past a tree's last one matches no row.

    Finding a leaf's rows misses the cache, so all of a query's leaves are found first, and the misses overlap.
    """
    starts, ends, crowds, rows = work[0], work[1], work[2], index.rows
    for query in range(len(leaves)):
        crowded = 0
        for tree in range(leaves.shape[1]):
            leaf = unsigned(min(index.tree_starts[tree] + leaves[query, tree], index.tree_starts[tree + 1] - 1))
            crowd, start = index.crowds[leaf], index.leaf_starts[leaf]
            starts[tree], ends[tree] = start, start + (index.leaf_starts[leaf + unsigned(1)] - start) * (crowd < 0)
            crowds[unsigned(crowded)] = crowd
            crowded += crowd >= 0
            prefetch(rows, start)
        counts = shared[query]
        _add_crowds(counts, index.crowd_bits, crowds[:crowded])
        for tree in range(leaves.shape[1]):
            coming = min(tree + 3, leaves.shape[1] - 1)
            for line in range(4):
                prefetch(rows, starts[coming] + 32 * (line + 1))
            for entry in range(unsigned(starts[tree]), unsigned(ends[tree])):
                counts[rows[entry]] += 1


@helper
def _before(bits: int, left: int) -> int:
    return bits if left >= LANES else bits & (1 << left) - 1


@kernel
def tally_all(shared: Array, class_starts: Array, weights: Array, floors: Array, tallies: Array) -> None:
    """For each query and class, the total weight of the class's rows. Counts up to ``floors`` weigh nothing."""
    for query in range(len(shared)):
        counts = shared[query]
        for label in range(len(class_starts) - 1):
            weight, end, total = weights[label], class_starts[label + 1], 0.0
            for base in range(class_starts[label], end, LANES):
                bits = _before(above(counts, base, floors), end - base)
                while bits:
                    total += weight[counts[unsigned(base + lowest_bit(bits))]]
                    bits &= bits - 1
            tallies[query, label] = total


@helper
def _top_total(histogram: Array, weight: Array, k: int) -> tuple[float, int]:
    """The total weight of the k largest counts in a histogram, and the k-th of them (0 if there are fewer)."""
    total = 0.0
    for count in range(len(histogram) - 1, 0, -1):
        taken = min(k, histogram[count])
        total += taken * weight[count]
        k -= taken
        if k == 0:
            return total, count
    return total, 0


@kernel
def tally_nearest(
    shared: Array, class_starts: Array, weight: Array, k: int, work: Array, totals: Array, kth: Array
) -> None:
    """For each query and label, the weight of the k nearest rows of that label ([0]) and of the others ([1]).

    ``work`` holds a histogram of the counts that may be among the k largest: one for each class, then their sum.
    """
    classes = len(class_starts) - 1
    for query in range(len(shared)):
        counts, together = shared[query], work[classes]
        for count in range(len(together)):
            together[count] = 0
        for label in range(classes):
            histogram, end = work[label], class_starts[label + 1]
            for count in range(len(histogram)):
                histogram[count] = 0
            floor = held = 0
            for base in range(class_starts[label], end, LANES):
                bits = _before(above(counts, base, floor), end - base)
                while bits:
                    histogram[counts[unsigned(base + lowest_bit(bits))]] += 1
                    held += 1
                    bits &= bits - 1
                while held >= k:  # ``held`` rows lie above the floor, so it can rise.
                    floor += 1
                    held -= histogram[floor]
            totals[0, query, label], kth[0, query, label] = _top_total(histogram, weight, k)
            for count in range(len(histogram)):
                together[count] += histogram[count]
        for label in range(classes):
            for count in range(len(together)):
                work[label, count] = together[count] - work[label, count]
            totals[1, query, label], kth[1, query, label] = _top_total(work[label], weight, k)


@kernel
def add_gains(shared: Array, start: int, end: int, floors: Array, weight: Array, totals: Array, tallies: Array) -> None:
    """What each query adds to the tallies of rows ``start`` to ``end``: in all, and row by row unless that is empty."""
    for query in range(len(shared)):
        counts = shared[query]
        for base in range(start, end, LANES):
            bits = _before(above(counts, base, floors), end - base)
            while bits:
                row = base + lowest_bit(bits)
                bits &= bits - 1
                gain = weight[counts[unsigned(row)]] - weight[floors[unsigned(row)]]
                totals[query] += gain
                if len(tallies):
                    tallies[query, unsigned(row - start)] += gain


@kernel
def correct_ranks(
    shared: Array,
    start: int,
    end: int,
    floors: Array,
    weight: Array,
    same_class: bool,
    other: Array,
    same: Array,
    ratios: Array,
    worths: Array,
    limits: Array,
    passed: Array,
) -> None:
    """Correct, for the rows whose tally a query changes, how many ratios lie past the query's two ``limits``.

    ``passed[0]`` counts the ratios above ``limits[0]`` and ``passed[1]`` those at or above ``limits[1]``. The query
    takes the place of a row's k-th neighbour, whose count is the row's floor. The ratio arrays begin at ``start``.
    Each row counts for its entry in ``worths``.
    """
    for query in range(len(shared)):
        counts, high, low = shared[query], limits[0, query], limits[1, query]
        over = reached = 0.0
        for base in range(start, end, LANES):
            bits = _before(above(counts, base, floors), end - base)
            while bits:
                row = unsigned(base + lowest_bit(bits))
                bits &= bits - 1
                place = row - unsigned(start)
                gain = weight[counts[row]] - weight[floors[row]]
                top, bottom = (other[place], same[place] + gain) if same_class else (other[place] + gain, same[place])
                ratio = top / bottom if bottom > 0 else np.inf
                over += worths[row] * (int(ratio > high) - int(ratios[place] > high))
                reached += worths[row] * (int(ratio >= low) - int(ratios[place] >= low))
        passed[0, query] += over
        passed[1, query] += reached
