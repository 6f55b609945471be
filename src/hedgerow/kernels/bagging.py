"""Draw bags, and copy their rows side by side."""

from typing import NamedTuple

from hedgerow.kernels.bits import random_bits
from hedgerow.kernels.compiling import kernel
from hedgerow.kernels.types import BAG_WEIGHT, Array, unsigned
from hedgerow.kernels.vectors import LANES, load_lanes, store


class BagSampler(NamedTuple):
    """What bags are drawn from. A unit is a row or a group; ``strata`` lists the units of one stratum after another.

    A fraction in ``draws`` is the chance of one more draw. A class's weight in a bag is its number of drawn rows to the
    power ``1 - balance``. Unless it is empty, ``kept`` has each class's chance that a row of a drawn group is used.
    """

    units: Array
    labels: Array
    strata: Array
    stratum_starts: Array
    draws: Array
    replace: bool
    balance: float
    kept: Array


class Bags(NamedTuple):
    """Some bags' rows, one bag after another, each in row order."""

    starts: Array
    rows: Array
    labels: Array
    weights: Array


@kernel
def draw_bags(
    sampler: BagSampler, seeds: Array, counts: Array, class_weights: Array, masked: Array, out_of_bag: Array, bags: Bags
) -> None:
    """Fill ``bags``, whose arrays need one spare place, and mark which of the ``masked`` rows each bag leaves out."""
    used = unsigned(0)
    for bag in range(len(seeds)):
        for unit in range(len(counts)):
            counts[unit] = 0
        tick = 0
        for stratum in range(len(sampler.draws)):
            pool = sampler.strata[sampler.stratum_starts[stratum] : sampler.stratum_starts[stratum + 1]]
            wanted = int(sampler.draws[stratum] + random_bits(seeds[bag], -1 - stratum) / 2.0**32)
            while wanted:
                tick += 1
                place = unsigned(random_bits(seeds[bag], tick) * len(pool) >> 32)
                drawn = pool[place] if len(sampler.draws) > 1 else place
                taken = int(sampler.replace or counts[drawn] == 0)
                counts[drawn] += taken
                wanted -= taken
        first = used
        for row in range(unsigned(len(sampler.units))):
            count = counts[sampler.units[row]]
            bags.rows[used], bags.labels[used], bags.weights[used] = row, sampler.labels[row], count
            used += unsigned(count > 0)
        if len(sampler.kept):
            drawn_end, used = used, first
            for i in range(first, drawn_end):
                bags.rows[used], bags.labels[used], bags.weights[used] = bags.rows[i], bags.labels[i], bags.weights[i]
                tick += 1
                used += unsigned(i == first or random_bits(seeds[bag], tick) < sampler.kept[bags.labels[i]] * 2.0**32)
        bags.starts[bag], bags.starts[bag + 1] = first, used
        for i in range(len(masked)):
            out_of_bag[bag, i] = counts[sampler.units[masked[i]]] == 0
        for label in range(len(class_weights)):
            class_weights[label] = 0
        if sampler.balance:
            for i in range(first, used):
                class_weights[bags.labels[i]] += bags.weights[i]
        else:  # All rows weigh alike, and a sum in a register is several times faster.
            drawn_rows = 0
            for i in range(first, used):
                drawn_rows += bags.weights[i]
            class_weights[0] = drawn_rows
        total = 0.0
        for label in range(len(class_weights)):
            each = max(class_weights[label], 1) ** -sampler.balance
            total += class_weights[label] * each
            class_weights[label] = each
        for label in range(len(class_weights)):
            class_weights[label] = max(1, int(class_weights[label] * BAG_WEIGHT / max(total, 1)))
        for i in range(first, used):
            bags.weights[i] *= class_weights[bags.labels[i]]


@kernel
def gather_rows(bins: Array, rows: Array, out: Array) -> None:
    """Copy ``bins[rows]`` into the leading columns of ``out``, and spoil the others. Both have a vector to spare."""
    for i in range(len(rows)):
        for column in range(0, bins.shape[1], LANES):
            store(out[i], column, load_lanes(bins[rows[i]], column))


@kernel
def gather_columns(bins: Array, rows: Array, out: Array) -> None:
    """The same for ``bins[:, rows]``, where both are stored column by column."""
    for column in range(len(bins)):
        source, target = bins[column], out[column]
        for i in range(len(rows)):
            target[i] = source[rows[i]]
