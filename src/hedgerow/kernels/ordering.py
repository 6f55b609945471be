"""Turn categories into bins, in an order that each bag learns from its own rows."""

from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.bits import random_bits
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import Array, unsigned
from hedgerow.kernels.vectors import LANES, load_lanes, look_up, store

FEW_LEVELS = 32
_PRIOR_ROWS = 5.0
_GOLDEN_PRIME = 2654435761


@helper
def _as_bin(effect: float, largest: float) -> int:
    return int(min(254.0, max(0.0, 127.5 + 127 * effect / largest)))


@kernel
def order_levels(
    levels: Array,
    starts: Array,
    bags: Bags,
    values: Array,
    seeds: Array,
    targets: Array,
    work: Array,
    ranks: Array,
    out: Array,
    first: int,
) -> None:
    """Write each level's bin to ``ranks[bag]`` and each bag row's bins to ``out``, from column ``first`` on.

    A level's effect is its shrunken mean of the rows' ``values`` or, if that is empty, of a random value for each
    class. A level with fewer than two rows in the bag has no effect, just like one that is never seen, so a row left
    out of a bag is treated exactly as a new row is. Where levels are many, a row's own label would give its level's
    effect away; there its bin comes from only the rows before it in a shuffled order.
    """
    sums, masses, counts, known = work[0], work[1], work[2], work[3]
    for bag in range(len(seeds)):
        span = slice(bags.starts[bag], bags.starts[bag + 1])
        rows, labels, weights, bins = bags.rows[span], bags.labels[span], bags.weights[span], out[span]
        own = values[span]
        for column in range(levels.shape[0]):
            column_levels, start = levels[column], starts[column]
            width = starts[column + 1] - start
            for label in range(len(targets)):
                drawn = random_bits(seeds[bag], column * len(targets) + label) / 2.0**32
                targets[label] = label if len(targets) == 2 else drawn
            for level in range(width):
                sums[level] = masses[level] = counts[level] = 0
            for i in range(unsigned(len(rows))):
                level = unsigned(column_levels[rows[i]] - start)
                sums[level] += weights[i] * (own[i] if len(own) else targets[labels[i]])
                masses[level] += weights[i]
                counts[level] += 1
            total, mass = 0.0, 1.0
            for level in range(width):
                total, mass = total + sums[level], mass + masses[level]
            mean, prior = total / mass, _PRIOR_ROWS * mass / max(1, len(rows))
            counts[width - 1] = 0  # The last level gathers unlisted categories.
            listed, largest = 0, 1e-9
            for level in range(width):
                sums[level] = (sums[level] - mean * masses[level]) / (masses[level] + prior) * (counts[level] > 1)
                largest = max(largest, abs(sums[level]))
                if counts[level] > 1 or level == width - 1:
                    known[listed] = level
                    listed += 1
            place = unsigned(first + column)
            if listed <= FEW_LEVELS:
                for level in range(width - 1, -1, -1):
                    rank = ranks[bag, start + width - 1]
                    if counts[level] > 1 or level == width - 1:
                        rank = 0
                        for other in range(listed):
                            rival = int(known[other])
                            rank += sums[rival] < sums[level] or (sums[rival] == sums[level] and rival < level)
                        rank *= 254 // FEW_LEVELS
                    ranks[bag, start + level] = rank
                for i in range(unsigned(len(rows))):
                    bins[i, place] = ranks[bag, column_levels[rows[i]]]
                continue
            for level in range(width):
                ranks[bag, start + level] = _as_bin(sums[level], largest)
                sums[level] = masses[level] = 0
            stride, at = _GOLDEN_PRIME % len(rows), random_bits(seeds[bag], -1 - column) % len(rows)
            for _ in range(len(rows)):
                at = at + stride - (len(rows) if at + stride >= len(rows) else 0)
                level = unsigned(column_levels[rows[at]] - start)
                bins[at, place] = _as_bin(sums[level] / (masses[level] + prior) * (counts[level] > 1), largest)
                sums[level] += weights[at] * ((own[at] if len(own) else targets[labels[at]]) - mean)
                masses[level] += weights[at]


@kernel
def look_up_levels(levels: Array, starts: Array, ranks: Array, keys: Array, out: Array, first: int) -> None:
    """Write every bag's bin for each category cell, to the columns ``out[first:]``.

    ``ranks[bag]`` has one for each level, and 256 spare places. ``keys`` has room for a column.
    """
    bags, rows = len(ranks), levels.shape[1]
    for column in range(len(levels)):
        own, start, targets = levels[column], starts[column], out[first + column * bags :]
        if rows < LANES or starts[column + 1] - start > 256:
            for bag in range(bags):
                for row in range(rows):
                    targets[bag, row] = ranks[bag, own[row]]
            continue
        for row in range(rows):
            keys[row] = own[row] - start
        for bag in range(bags):
            for top in range(0, rows, LANES):
                row = min(top, rows - LANES)
                store(targets[bag], row, look_up(ranks[bag], start, load_lanes(keys, row)))
