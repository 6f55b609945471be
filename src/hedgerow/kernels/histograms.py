"""A node's sums for each bin of a few columns. Histogram number p has the 256 places from 256 p."""

from hedgerow.kernels.bits import above, lowest_bit
from hedgerow.kernels.compiling import helper
from hedgerow.kernels.types import (
    MISSING,
    Array,
    signed,
    unsigned,
)
from hedgerow.kernels.vectors import (
    LANES,
    WIDTH,
    load_set,
    store,
)
from hedgerow.kernels.workspace import LOW, Entries, Work

_MANY_ROWS = 128


@helper
def fill_histograms(bins: Array, rows: Array, words: Array, columns: Array, histograms: Array) -> None:
    """Histograms of up to four columns in one pass, which reads each row's cache line once.

    In a large node, every other row goes to a spare copy, so that it need not wait for the same bin of the row before.
    """
    count, spare, at = len(columns), unsigned(1024 * (len(rows) >= _MANY_ROWS)), unsigned(0)
    a, b, c, d = columns[0], columns[min(1, count - 1)], columns[min(2, count - 1)], columns[count - 1]
    for i in range(unsigned(len(rows))):
        row, word, at = bins[rows[i]], words[i], at ^ spare
        first, second, third, fourth = row[a], row[b], row[c], row[d]
        histograms[at + first] += word
        if count > 1:
            histograms[at + unsigned(256) + second] += word
        if count > 2:
            histograms[at + unsigned(512) + third] += word
        if count > 3:
            histograms[at + unsigned(768) + fourth] += word
    if spare:
        _add_spare(histograms, 256 * count, 1024)


@helper
def _add_spare(sums: Array, count: int, spare: int) -> None:
    for at in range(0, count, WIDTH):
        store(sums, at, load_set(sums, at) + load_set(sums, spare + at))
        store(sums, spare + at, load_set(sums, at) & 0)


@helper
def fill_class_sums(
    bins: Array, rows: Array, words: Array, columns: Array, classes: int, slots: Array, occupied: Array, sums: Array
) -> None:
    """The same with a sum for each class, and just a mark in the plain histograms."""
    count, spare, copy = len(columns), 1024 * classes * (len(rows) >= _MANY_ROWS * classes), 0
    four = columns[0], columns[min(1, count - 1)], columns[min(2, count - 1)], columns[count - 1]
    for i in range(unsigned(len(rows))):
        row, weight, copy = bins[rows[i]], words[i] & LOW, copy ^ spare
        values, own = (row[four[0]], row[four[1]], row[four[2]], row[four[3]]), copy + slots[unsigned(words[i] >> 32)]
        for place in range(4):
            if place < count:
                occupied[unsigned(256 * place + values[place])] = 1
                sums[unsigned((256 * place + values[place]) * classes + own)] += weight
    if spare:
        _add_spare(sums, 256 * classes * len(columns), spare)


@helper
def fill_from_entries(
    bins: Array, column: int, entries: Entries, place: int, total: int, classes: int, work: Work
) -> None:
    """Histogram number ``place``, from only the column's entries. What they leave of the node is in the bin for 0."""
    histogram, sums, zero = (
        work.histograms[256 * place :],
        work.class_sums[256 * place * classes :],
        entries.zeros[column],
    )
    for slot in range(classes if classes > 2 else 0):
        sums[zero * classes + slot] = work.class_totals[slot]
    total = total & LOW if classes > 2 else total
    for row in entries.rows[entries.starts[column] : entries.starts[column + 1]]:
        word = entries.words[row]
        if word:
            value = bins[row, column]
            if classes > 2:
                slot, word = work.class_slots[word >> 32], word & LOW
                sums[value * classes + slot] += word
                sums[zero * classes + slot] -= word
            histogram[value] += word
            total -= word
    histogram[zero] += total


@helper
def collect(histograms: Array, start: int, edges: int, present: Array, running: Array) -> int:
    """List one histogram's occupied bins with their running sums, and clear it. A column may have few ``edges``."""
    count, total = unsigned(0), 0
    few = 0 < edges < LANES and not histograms[unsigned(start + MISSING)]
    for base in range(0, LANES if few else 256, LANES):
        bits = above(histograms, start + base, 0)
        while bits:
            occupied = base + lowest_bit(bits)
            bits &= bits - 1
            total += histograms[unsigned(start + occupied)]
            histograms[unsigned(start + occupied)] = 0
            present[count] = occupied
            running[count] = total
            count += unsigned(1)
    return int(signed(count))
